// Runs CUDA kernel source on the host, for tests. Each CUDA thread is a real thread and barriers
// really block, so ThreadSanitizer and AddressSanitizer see the kernel's races and bad accesses.
//
// Grids and blocks have one dimension, shared memory is dynamic, warp operations take all 32
// lanes, and a launch on the null stream returns when its kernel has ended.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "cuda/emulated_runtime.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)

// ThreadSanitizer defines these; without it they are null.
#define RFOLD_ANNOTATION(name) extern "C" __attribute__((weak)) void name(const char*, int)
RFOLD_ANNOTATION(AnnotateIgnoreSyncBegin);
RFOLD_ANNOTATION(AnnotateIgnoreSyncEnd);
RFOLD_ANNOTATION(AnnotateIgnoreWritesBegin);
RFOLD_ANNOTATION(AnnotateIgnoreWritesEnd);

struct dim3 {
  unsigned x;
};
inline thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace rfold::cuda::emulation {

inline void require(bool condition, const char* problem) {
  if (condition) return;
  std::fprintf(stderr, "CUDA emulation: %s\n", problem);
  std::abort();
}

// std::barrier's shared pool of waiters would order unrelated warps, and hide their races.
class Barrier {
 public:
  explicit Barrier(int threads) : threads_(threads) {}

  void wait() {
    std::unique_lock lock(mutex_);
    require(!someone_left_, "a barrier was reached after one of its threads had returned");
    const int round = round_;
    if (++waiting_ < threads_) return released_.wait(lock, [&] { return round_ != round; });
    waiting_ = 0;
    ++round_;
    lock.unlock();
    released_.notify_all();
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    require(waiting_ == 0, "a thread returned while others waited for it at a barrier");
    someone_left_ = true;
  }

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  const int threads_;
  int waiting_ = 0, round_ = 0;
  bool someone_left_ = false;
};

// Hides its scope from ThreadSanitizer: a shuffle or a vote orders no memory on a device.
struct Unordered {
  Unordered() {
    if (!AnnotateIgnoreSyncBegin) return;
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  }
  ~Unordered() {
    if (!AnnotateIgnoreSyncBegin) return;
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  }
};

using Offer = std::array<std::byte, 24>;

struct Warp {
  Barrier barrier{32}, exchange_barrier{32};
  Offer offers[2][32];  // used in turn, so that one barrier serves each exchange
};

struct Block {
  Barrier barrier;
  std::deque<Warp> warps;
  std::vector<std::byte> shared;  // starts as NaN, so that reading it unwritten shows

  Block(int threads, std::size_t bytes)
      : barrier(threads), warps(threads / 32), shared(bytes, std::byte{0xff}) {}
};

inline thread_local Block* this_block;
inline thread_local unsigned exchanges;

inline Warp& this_warp(unsigned mask = ~0u) {
  require(mask == ~0u, "only whole warps are emulated");
  return this_block->warps[threadIdx.x / 32];
}

// Every lane's value.
template <class T>
std::array<T, 32> exchange(unsigned mask, T value) {
  static_assert(sizeof(T) <= sizeof(Offer));
  const Unordered unordered;
  Offer* offers = this_warp(mask).offers[exchanges++ % 2];
  std::memcpy(&offers[threadIdx.x % 32], &value, sizeof(T));
  this_warp().exchange_barrier.wait();
  std::array<T, 32> values;
  for (int lane = 0; lane < 32; ++lane) std::memcpy(&values[lane], &offers[lane], sizeof(T));
  return values;
}

// Several blocks run at once, with nothing to order them.
template <class Kernel>
void run_grid(unsigned blocks, unsigned threads, std::size_t shared_bytes, Kernel kernel) {
  constexpr unsigned kBlocksAtOnce = 2;
  require(blocks > 0 && threads > 0 && threads <= 1024 && threads % 32 == 0, "bad launch shape");
  require(shared_bytes <= 48 << 10, "more shared memory than a block gets by default");
  std::deque<Block> grid;
  while (grid.size() < blocks) grid.emplace_back(threads, shared_bytes);
  const auto run_thread = [&](unsigned first_block, unsigned thread) {
    gridDim.x = blocks, blockDim.x = threads, threadIdx.x = thread;
    for (blockIdx.x = first_block; blockIdx.x < blocks; blockIdx.x += kBlocksAtOnce) {
      this_block = &grid[blockIdx.x];
      exchanges = 0;
      kernel();
      const Unordered unordered;
      this_block->barrier.leave();
      this_warp().barrier.leave();
      this_warp().exchange_barrier.leave();
    }
  };
  std::vector<std::thread> running;
  for (unsigned block = 0; block < blocks && block < kBlocksAtOnce; ++block) {
    for (unsigned thread = 0; thread < threads; ++thread) {
      running.emplace_back(run_thread, block, thread);
    }
  }
  for (std::thread& thread : running) thread.join();
}

}  // namespace rfold::cuda::emulation

inline void __syncthreads() { rfold::cuda::emulation::this_block->barrier.wait(); }
inline void __syncwarp(unsigned mask = ~0u) {
  rfold::cuda::emulation::this_warp(mask).barrier.wait();
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  return rfold::cuda::emulation::exchange(mask, value)[lane & 31];
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return __shfl_sync(mask, value, threadIdx.x ^ bits);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  unsigned votes = 0;
  for (unsigned bit : rfold::cuda::emulation::exchange(mask, unsigned{vote} << threadIdx.x % 32)) {
    votes |= bit;
  }
  return votes;
}

template <class T>
T atomicMax(T* address, T value) {
  T old = __atomic_load_n(address, __ATOMIC_RELAXED);
  while (old < value && !__atomic_compare_exchange_n(address, &old, value, true, __ATOMIC_RELAXED,
                                                     __ATOMIC_RELAXED)) {
  }
  return old;
}

template <class T>
T __ldg(const T* address) {
  return *address;
}

inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

struct __half {
  _Float16 value;
};
inline float __half2float(__half half) { return half.value; }
inline __half __float2half_rn(float value) { return {static_cast<_Float16>(value)}; }

struct __nv_bfloat16 {
  std::uint16_t bits;
};
inline float __bfloat162float(__nv_bfloat16 value) {
  return std::bit_cast<float>(std::uint32_t{value.bits} << 16);
}
inline __nv_bfloat16 __ushort_as_bfloat16(std::uint16_t bits) { return {bits}; }
