// The vector type that kernels are written over. Everything here lives in the namespace of the
// level being compiled, so the linker never lends one level's code to another.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#define RFOLD_INLINE inline __attribute__((always_inline))

namespace rfold::RFOLD_LEVEL {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(kVectorBytes)));
  typedef T unaligned __attribute__((vector_size(kVectorBytes), aligned(alignof(T))));
};

template <class T>
using Vec = typename VectorOf<T>::type;
template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);
// The integer as wide as T: what a comparison of two Vec<T> holds in each lane.
template <class T>
using IntFor = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

// GCC 11, which Ubuntu 22.04 and RHEL 9 have, takes the lanes as a vector.
#if !__has_builtin(__builtin_shufflevector)
#define __builtin_shufflevector(a, b, ...) \
  __builtin_shuffle(a, b, Vec<IntFor<decltype((a)[0])>>{__VA_ARGS__})
#endif

template <class T>
RFOLD_INLINE Vec<T> load(const T* from) {
  return *reinterpret_cast<const typename VectorOf<T>::unaligned*>(from);
}

template <class T>
RFOLD_INLINE void store(T* to, Vec<T> value) {
  *reinterpret_cast<typename VectorOf<T>::unaligned*>(to) = value;
}

template <class T>
RFOLD_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// {0, 1, 2, ...}
template <class T>
RFOLD_INLINE Vec<T> iota() {
  return []<int... lane>(std::integer_sequence<int, lane...>) {
    return Vec<T>{static_cast<T>(lane)...};
  }(std::make_integer_sequence<int, kLanes<T>>{});
}

// Both return `b` where either is NaN, as the x86 instructions do.
template <class V>
RFOLD_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
RFOLD_INLINE V min(V a, V b) {
  return a < b ? a : b;
}

// Folds the lanes into one value by halves, in a fixed order.
template <int distance = 0, class V, class Combine>
RFOLD_INLINE auto reduce(V value, Combine combine) {
  constexpr int lanes = sizeof(V) / sizeof(value[0]);
  constexpr int step = distance ? distance : lanes / 2;
  const V swapped = [&]<int... lane>(std::integer_sequence<int, lane...>) {
    return __builtin_shufflevector(value, value, (lane ^ step)...);
  }(std::make_integer_sequence<int, lanes>{});
  const V folded = combine(value, swapped);
  if constexpr (step == 1) {
    return folded[0];
  } else {
    return reduce<step / 2>(folded, combine);
  }
}

template <class V>
RFOLD_INLINE auto reduce_sum(V value) {
  return reduce(value, [](V a, V b) { return a + b; });
}

template <class V>
RFOLD_INLINE auto reduce_max(V value) {
  return reduce(value, [](V a, V b) { return max(a, b); });
}

template <class V>
RFOLD_INLINE auto reduce_min(V value) {
  return reduce(value, [](V a, V b) { return min(a, b); });
}

}  // namespace rfold::RFOLD_LEVEL
