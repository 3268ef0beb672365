// For arithmetic that is written once and compiled both for the CPU and for CUDA.
#pragma once

// RFOLD_PORTABLE always inlines, so no copy of a function is shared between instruction sets.
// RFOLD_KERNEL_CODE is for what nvcc needs only on the device.
#if defined(__CUDACC__)
#define RFOLD_PORTABLE __host__ __device__ __forceinline__
#define RFOLD_KERNEL_CODE __device__ __forceinline__
#define RFOLD_UNROLL _Pragma("unroll")
#else
#define RFOLD_PORTABLE inline __attribute__((always_inline))
#define RFOLD_KERNEL_CODE RFOLD_PORTABLE
#if defined(RFOLD_EMULATE_CUDA)
#define RFOLD_UNROLL
#else
#define RFOLD_UNROLL _Pragma("GCC unroll 16")
#endif
#endif

// Follows a lambda's parameters.
#define RFOLD_INLINE_LAMBDA __attribute__((always_inline))
