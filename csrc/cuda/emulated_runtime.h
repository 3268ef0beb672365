// The part of CUDA's runtime that cuda/resources.h calls, for host emulation. A stream does its
// work only when it is waited for, so a missing wait shows as a wrong result.
#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "cuda/failure.h"

namespace rfold::cuda::emulation {

// Tests set this to play a small card.
inline std::atomic<std::size_t> free_bytes{std::size_t{1} << 30};
inline constexpr std::size_t kHeader = 256;  // holds an allocation's size

}  // namespace rfold::cuda::emulation

struct CUstream_st {
  std::vector<std::function<void()>> waiting;
};
struct CUevent_st {
  CUstream_st* stream;
};
using cudaStream_t = CUstream_st*;
using cudaEvent_t = CUevent_st*;
enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum { cudaStreamNonBlocking, cudaEventBlockingSync, cudaEventDisableTiming };

namespace rfold::cuda {

inline void check(cudaError_t code) {
  if (code != cudaSuccess) throw Failure("the GPU is out of memory", true);
}

}  // namespace rfold::cuda

inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = rfold::cuda::emulation::free_bytes;
  return cudaSuccess;
}

// New memory holds NaN, so that reading it unwritten shows.
inline cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  *memory = std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0xff, bytes);
  return cudaSuccess;
}
inline cudaError_t cudaFreeHost(void* memory) { return std::free(memory), cudaSuccess; }

inline cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  using namespace rfold::cuda::emulation;
  if (bytes > free_bytes) return cudaErrorMemoryAllocation;
  free_bytes -= bytes;
  cudaMallocHost(memory, kHeader + bytes);
  *static_cast<std::size_t*>(*memory) = bytes;
  *memory = static_cast<char*>(*memory) + kHeader;
  return cudaSuccess;
}
inline cudaError_t cudaFree(void* memory) {
  using namespace rfold::cuda::emulation;
  memory = static_cast<char*>(memory) - kHeader;
  free_bytes += *static_cast<std::size_t*>(memory);
  return cudaFreeHost(memory);
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return *stream = new CUstream_st, cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  for (const auto& work : std::exchange(stream->waiting, {})) work();
  return cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind,
                                   cudaStream_t stream) {
  stream->waiting.push_back([=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return *event = new CUevent_st, cudaSuccess;
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return event->stream = stream, cudaSuccess;
}
inline cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return cudaStreamSynchronize(event->stream);
}
