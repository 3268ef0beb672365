// The vector type as a GPU thread has it: one lane, which is a plain number.
#pragma once

#include "cuda/kernel.h"

#define RFOLD_LEVEL gpu

namespace rfold::gpu {

template <class T>
using Vec = T;
template <class T>
inline constexpr int kLanes = 1;
template <class T>
using IntFor = int;
template <class T>
using Indices = int;

template <class T>
RFOLD_KERNEL_CODE T load(const T* from) {
  return *from;
}

template <class T>
RFOLD_KERNEL_CODE void store(T* to, T value) {
  *to = value;
}

template <class T>
RFOLD_KERNEL_CODE T splat(T value) {
  return value;
}

template <class T>
RFOLD_KERNEL_CODE T iota() {
  return 0;
}

RFOLD_KERNEL_CODE int min(int a, int b) { return a < b ? a : b; }

template <class T>
struct Choices {
  const T* table;
  T factor;

  RFOLD_KERNEL_CODE void set(const T* values, T times) { table = values, factor = times; }
  RFOLD_KERNEL_CODE T operator[](int index) const { return __ldg(table + index) * factor; }
};

}  // namespace rfold::gpu
