// For arithmetic that is written once and compiled both for the CPU and for CUDA.
//
// RFOLD_PORTABLE marks a function for both host and device, and RFOLD_KERNEL_CODE one that nvcc
// needs only on the device. Both always inline, so that no copy is shared between instruction sets.
// RFOLD_INLINE_LAMBDA does the same after a lambda's parameters.
#pragma once

#if defined(__CUDACC__)
#define RFOLD_PORTABLE __host__ __device__ __forceinline__
#define RFOLD_KERNEL_CODE __device__ __forceinline__
#define RFOLD_INLINE_LAMBDA __attribute__((always_inline))
#define RFOLD_UNROLL _Pragma("unroll")
#define RFOLD_ROLLED _Pragma("unroll 1")
#elif defined(RFOLD_EMULATE_CUDA)  // which only has to compile quickly
#define RFOLD_PORTABLE inline
#define RFOLD_KERNEL_CODE inline
#define RFOLD_INLINE_LAMBDA
#define RFOLD_UNROLL
#define RFOLD_ROLLED
#else
#define RFOLD_PORTABLE inline __attribute__((always_inline))
#define RFOLD_KERNEL_CODE RFOLD_PORTABLE
#define RFOLD_INLINE_LAMBDA __attribute__((always_inline))
#define RFOLD_UNROLL _Pragma("GCC unroll 16")
#endif
