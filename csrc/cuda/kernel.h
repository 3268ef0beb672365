// What a .cu file includes. With RFOLD_EMULATE_CUDA, a plain C++ compiler builds it for the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "cuda/portable.h"

#if defined(RFOLD_EMULATE_CUDA)
#include "cuda/emulation.h"
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/errors.h"
#endif

namespace rfold::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = ~0u;
inline constexpr std::size_t kMostShared = 48 << 10;  // that a block gets without asking

struct Grid {
  std::int64_t blocks;
  int threads;
  std::size_t shared_bytes;
};

// Queues a kernel on a stream of the current device, and throws if it cannot start.
template <class... Arguments>
void launch(void (*kernel)(Arguments...), Grid grid, cudaStream_t stream,
            const Arguments&... arguments) {
  if (grid.blocks == 0) return;
  if (grid.blocks > INT32_MAX) throw std::length_error("the batch is too large for one launch");
#if defined(RFOLD_EMULATE_CUDA)
  const auto run = [=] {
    emulation::run_grid(grid.blocks, grid.threads, grid.shared_bytes,
                        [&] { kernel(arguments...); });
  };
  stream ? stream->waiting.push_back(run) : run();
#else
  void* addresses[] = {const_cast<Arguments*>(&arguments)...};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(grid.blocks),
                         dim3(grid.threads), addresses, grid.shared_bytes, stream));
#endif
}

// The block's Grid::shared_bytes, aligned to 16.
template <class T>
RFOLD_KERNEL_CODE T* shared_memory() {
#if defined(RFOLD_EMULATE_CUDA)
  return reinterpret_cast<T*>(emulation::this_block->shared.data());
#else
  extern __shared__ __align__(16) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
#endif
}

// Replaces the values with those of another lane. The whole warp must call it.
template <class... T>
RFOLD_KERNEL_CODE void shuffle_all(int lane, T&... values) {
#if defined(RFOLD_EMULATE_CUDA)  // where each shuffle costs a barrier
  const std::array all = __shfl_sync(kWholeWarp, std::array{values...}, lane);
  const auto* next = all.data();
  ((values = *next++), ...);
#else
  ((values = __shfl_sync(kWholeWarp, values, lane)), ...);
#endif
}

// Hides how a pointer was worked out, or nvcc works it out again for each index added to it.
template <class T>
RFOLD_KERNEL_CODE T* settled(T* pointer) {
#if defined(__CUDA_ARCH__)
  asm("" : "+l"(pointer));
#endif
  return pointer;
}

// One 16-byte access. Left to itself, nvcc splits a structure of halves into many.
template <class T>
RFOLD_KERNEL_CODE void copy_wide(T* to, const T* from) {
  static_assert(sizeof(T) == 16 && alignof(T) == 16);
#if defined(RFOLD_EMULATE_CUDA)
  *to = *from;
#else
  *reinterpret_cast<uint4*>(to) = *reinterpret_cast<const uint4*>(from);
#endif
}

// Two instructions. Subnormal results are 0.
RFOLD_KERNEL_CODE float fast_exp(float x) {
  float power = x * 1.4426950408889634f;
#if defined(RFOLD_EMULATE_CUDA)
  return power < -126 ? 0 : std::exp2(power);
#else
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
  return power;
#endif
}

RFOLD_KERNEL_CODE float widen(float value) { return value; }
RFOLD_KERNEL_CODE float widen(__half value) { return __half2float(value); }
RFOLD_KERNEL_CODE float widen(__nv_bfloat16 value) { return __bfloat162float(value); }

RFOLD_KERNEL_CODE void store_rounded(float* to, float value) { *to = value; }
RFOLD_KERNEL_CODE void store_rounded(__half* to, float value) { *to = __float2half_rn(value); }
RFOLD_KERNEL_CODE void store_rounded(__nv_bfloat16* to, float value) {
#if __CUDA_ARCH__ >= 800
  *to = __float2bfloat16_rn(value);
#else
  // The library's version for older cards takes enough registers to cause spills.
  const unsigned bits = __float_as_uint(value);
  *to = __ushort_as_bfloat16(value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
}

}  // namespace rfold::cuda
