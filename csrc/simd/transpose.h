// Transposes a square of vectors in registers.
#pragma once

#include "simd/vec.h"

namespace rfold::RFOLD_LEVEL {
namespace transposing {

// Interleaves the low or the high halves of each 16 bytes of two vectors.
template <int half, class T, int... lane>
RFOLD_INLINE Vec<T> zip(Vec<T> a, Vec<T> b, std::integer_sequence<int, lane...>) {
  constexpr int group = 16 / sizeof(T);
  return __builtin_shufflevector(
      a, b, (lane % 2 * kLanes<T> + lane / group * group + half * group / 2 + lane % group / 2)...);
}

// The even or the odd 16-byte groups of `a`, then those of `b`.
template <int odd, class T, int... lane>
RFOLD_INLINE Vec<T> unzip(Vec<T> a, Vec<T> b, std::integer_sequence<int, lane...>) {
  constexpr int group = 16 / sizeof(T);
  return __builtin_shufflevector(a, b, ((lane / group * 2 + odd) * group + lane % group)...);
}

}  // namespace transposing

// Each shuffle is one instruction: first within the 16-byte groups, then of whole groups.
template <class T>
RFOLD_INLINE void transpose(Vec<T> (&rows)[kLanes<T>]) {
  constexpr int size = kLanes<T>, group = 16 / sizeof(T);
  constexpr auto lanes = std::make_integer_sequence<int, size>{};
  Vec<T> next[size];
#pragma GCC unroll 4
  for (int round = 1; round < size; round *= 2) {
#pragma GCC unroll 8
    for (int k = 0; k < size / 2; ++k) {
      if (round < group) {
        const int first = k / (group / 2) * group, at = k % (group / 2);
        const Vec<T> a = rows[first + at], b = rows[first + at + group / 2];
        next[2 * k] = transposing::zip<0, T>(a, b, lanes);
        next[2 * k + 1] = transposing::zip<1, T>(a, b, lanes);
      } else {
        const int at = k / group * 2 * group + k % group;
        next[k] = transposing::unzip<0, T>(rows[at], rows[at + group], lanes);
        next[k + size / 2] = transposing::unzip<1, T>(rows[at], rows[at + group], lanes);
      }
    }
#pragma GCC unroll 16
    for (int k = 0; k < size; ++k) rows[k] = next[k];
  }
}

}  // namespace rfold::RFOLD_LEVEL
