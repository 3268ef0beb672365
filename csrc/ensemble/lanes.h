// Moves between vector lanes, for recurrences that run along a row.
#pragma once

#include <bit>

#include "ensemble/parameters.h"
#include "ensemble/unroll.h"
#include "simd/vec.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace rfold::RFOLD_LEVEL {

// Inside runs along a row to the right, and outside to the left.
enum Direction { kRight, kLeft };

template <class T>
using Indices = Vec<IntFor<T>>;

// Moves `value` by `count` lanes, filling from `earlier`, the vector that the run has just left.
template <Direction direction, int count, class V>
RFOLD_INLINE V shift(V earlier, V value) {
  constexpr int lanes = sizeof(V) / sizeof(value[0]);
#if defined(__AVX512F__)
  // Left to itself, GCC takes a permute that spends a register on indices and destroys an input.
  constexpr int words = (direction == kRight ? lanes - count : count) * 16 / lanes;
  const auto high = reinterpret_cast<__m512i>(direction == kRight ? value : earlier);
  const auto low = reinterpret_cast<__m512i>(direction == kRight ? earlier : value);
  return reinterpret_cast<V>(_mm512_maskz_alignr_epi32(0xffff, high, low, words));
#else
  return [&]<int... lane>(std::integer_sequence<int, lane...>) {
    if constexpr (direction == kRight) {
      return __builtin_shufflevector(earlier, value, (lane + lanes - count)...);
    } else {
      return __builtin_shufflevector(value, earlier, (lane + count)...);
    }
  }(std::make_integer_sequence<int, lanes>{});
#endif
}

// Fed a row vector by vector, it returns the row moved by one column.
template <class T, Direction direction>
struct Delay {
  Vec<T> earlier;

  RFOLD_INLINE Vec<T> operator()(Vec<T> value) {
    return shift<direction, 1>(std::exchange(earlier, value), value);
  }
};

// y[j] = x[j] + decay[j]·y[j ∓ 1] over one vector, by doubling.
template <class T, Direction direction>
class Scan {
  static constexpr int kSteps = std::countr_zero(unsigned{kLanes<T>});
  Vec<T> reach_[kSteps + 1];  // the products of 1, 2, 4, ... decays

 public:
  template <int step = 0>
  RFOLD_INLINE void set(Vec<T> decay) {
    reach_[step] = decay;
    if constexpr (step < kSteps) {
      set<step + 1>(decay * shift<direction, 1 << step>(splat(T{1}), decay));
    }
  }

  // `carry` holds y of the column before this vector, in every lane.
  template <int step = 0>
  RFOLD_INLINE Vec<T> operator()(Vec<T> x, Vec<T>& carry) const {
    if constexpr (step < kSteps) {
      return operator()<step + 1>(x + reach_[step] * shift<direction, 1 << step>(Vec<T>{}, x),
                                  carry);
    } else {
      const Vec<T> y = x + reach_[step] * carry;
      carry = splat(y[direction == kRight ? kLanes<T> - 1 : 0]);
      return y;
    }
  }
};

// Eight weights, of which each lane picks one: a single permute where the hardware has it.
template <class T>
struct Choices {
  T values[ensemble::kChoices];

  RFOLD_INLINE void set(const T* table, T factor) {
    for (int choice = 0; choice < ensemble::kChoices; ++choice) {
      values[choice] = table[choice] * factor;
    }
  }
  RFOLD_INLINE Vec<T> operator[](const Indices<T>& indices) const {
    return [&]<int... lane>(std::integer_sequence<int, lane...>) {
      return Vec<T>{values[indices[lane]]...};
    }(std::make_integer_sequence<int, kLanes<T>>{});
  }
};

#if defined(__AVX2__)
template <>
struct Choices<float> {
  Vec<float> values;

  RFOLD_INLINE void set(const float* table, float factor) { values = load(table) * factor; }
  RFOLD_INLINE Vec<float> operator[](Indices<float> indices) const {
#if defined(__AVX512F__)
    return _mm512_maskz_permutexvar_ps(0xffff, reinterpret_cast<__m512i>(indices), values);
#else
    return _mm256_permutevar8x32_ps(values, reinterpret_cast<__m256i>(indices));
#endif
  }
};
#endif

// The sums of neighbouring runs of `run` lanes, within each `group` of lanes: first a's, then b's.
template <int run, int group, class V>
RFOLD_INLINE V add_neighbours(V a, V b) {
  constexpr int lanes = sizeof(V) / sizeof(a[0]);
  constexpr auto source = [](int lane) {
    const int at = lane % group, half = at % (group / 2);
    return at / (group / 2) * lanes + lane / group * group + half / run * 2 * run + half % run;
  };
  return [&]<int... lane>(std::integer_sequence<int, lane...>) {
    return __builtin_shufflevector(a, b, source(lane)...) +
           __builtin_shufflevector(a, b, (source(lane) + run)...);
  }(std::make_integer_sequence<int, lanes>{});
}

// The lanes in 16 bytes, within which shuffles are cheapest.
template <class T>
inline constexpr int kQuad = 16 / sizeof(T);

// The sums of the lanes of each vector, in the first lanes of one.
template <class T>
RFOLD_INLINE Vec<T> sum_each(const Vec<T>* vectors) {
  Vec<T> sums = add_neighbours<1, kQuad<T>>(vectors[0], vectors[1]);
  if constexpr (kQuad<T> == 4) {
    sums = add_neighbours<1, 4>(sums, add_neighbours<1, 4>(vectors[2], vectors[3]));
  }
  if constexpr (kVectorBytes >= 32) sums = add_neighbours<kQuad<T>, kLanes<T>>(sums, sums);
  if constexpr (kVectorBytes == 64) sums = add_neighbours<kQuad<T>, kLanes<T>>(sums, sums);
  return sums;
}

}  // namespace rfold::RFOLD_LEVEL
