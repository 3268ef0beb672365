// Owners of CUDA's memory and streams. Giving one back cannot fail in a way that matters.
#pragma once

#include <memory>

#include "cuda/device_scope.h"
#include "cuda/kernel.h"

namespace rfold::cuda {

inline std::size_t free_memory() {
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

// Uninitialised, aligned to 256: on the device, or pinned on the host.
template <bool on_device>
class Memory {
 public:
  // What it held before is lost.
  void resize(std::size_t bytes) {
    *this = {};
    if (bytes == 0) return;
    void* memory = nullptr;
    check(on_device ? cudaMalloc(&memory, bytes) : cudaMallocHost(&memory, bytes));
    memory_.reset(static_cast<std::byte*>(memory));
    size_ = bytes;
  }
  std::byte* data() const { return memory_.get(); }
  std::size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(std::byte* memory) const {
      on_device ? cudaFree(memory) : cudaFreeHost(memory);
    }
  };
  std::unique_ptr<std::byte, Free> memory_;
  std::size_t size_ = 0;
};

using DeviceMemory = Memory<true>;
using PinnedMemory = Memory<false>;

// It runs beside every other stream, the default one included.
class Stream {
 public:
  Stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    stream_.reset(stream);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming));
    event_.reset(event);
  }
  cudaStream_t get() const { return stream_.get(); }

  void upload(void* to, const void* from, std::size_t bytes) const {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, get()));
  }
  void download(void* to, const void* from, std::size_t bytes) const {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, get()));
  }
  // Sleeps, to leave the core to other threads, and throws what any of the work caused.
  void wait() const {
    check(cudaEventRecord(event_.get(), get()));
    check(cudaEventSynchronize(event_.get()));
  }
  // For work whose results are no longer wanted.
  void drain() const noexcept { cudaStreamSynchronize(get()); }

 private:
  struct Destroy {
    void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
  };
  std::unique_ptr<CUstream_st, Destroy> stream_;
  std::unique_ptr<CUevent_st, Destroy> event_;
};

}  // namespace rfold::cuda
