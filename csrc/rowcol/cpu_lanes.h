// The lanes of a vector, for the tile arithmetic of matrix.h.
#pragma once

#include <cstdint>
#include <cstring>

#include "simd/transpose.h"
#include "simd/vec.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace rfold::RFOLD_LEVEL {

template <class T>
struct VectorLanes {
  using Element = T;
  using Real = T;
  using Int = IntFor<T>;
  using Reals = Vec<T>;
  using Ints = Vec<Int>;
  using Bits = Vec<std::make_unsigned_t<Int>>;
  static constexpr int kCount = kLanes<T>;

  struct Tile {
    Reals rows[kCount];
    RFOLD_INLINE Reals& operator[](int row) { return rows[row]; }
    RFOLD_INLINE const Reals& operator[](int row) const { return rows[row]; }
  };

  static RFOLD_INLINE Ints index() { return iota<Int>(); }
  static RFOLD_INLINE Real widen(Element value) { return value; }
  static RFOLD_INLINE Reals max(Reals a, Reals b) { return RFOLD_LEVEL::max(a, b); }
  static RFOLD_INLINE void transpose(Tile& tile) { RFOLD_LEVEL::transpose<T>(tile.rows); }
  static RFOLD_INLINE void store(T* to, Reals values) { RFOLD_LEVEL::store(to, values); }

  template <class Value>
  static RFOLD_INLINE Vec<Value> load(const Value* from) {
    return RFOLD_LEVEL::load(from);
  }

  template <class Function>
  static RFOLD_INLINE Ints each(Function of_lane) {
    Int values[kCount];
    for (int lane = 0; lane < kCount; ++lane) values[lane] = of_lane(lane);
    return load(values);
  }

  static RFOLD_INLINE std::uint32_t ballot(Ints condition) {
    return reduce_sum(condition & (Ints{} + 1) << index());
  }

  // `rows` and `columns` count what is left of the matrix from `corner` on.
  static RFOLD_INLINE Tile load_tile(const T* corner, std::int64_t stride, int rows, int columns) {
    Tile tile;
    if (rows >= kCount && columns >= kCount) [[likely]] {
#pragma GCC unroll 16
      for (int row = 0; row < kCount; ++row) tile[row] = load(corner + row * stride);
    } else {
#pragma GCC unroll 16
      for (int row = 0; row < kCount; ++row) {
        tile[row] = row < rows ? load_first(corner + row * stride, columns) : Reals{};
      }
    }
    return tile;
  }

  static RFOLD_INLINE void store_tile(T* corner, std::int64_t stride, int rows, int columns,
                                      const Tile& tile) {
    if (rows >= kCount && columns >= kCount) [[likely]] {
#pragma GCC unroll 16
      for (int row = 0; row < kCount; ++row) store(corner + row * stride, tile[row]);
    } else {
#pragma GCC unroll 16
      for (int row = 0; row < kCount; ++row) {
        if (row < rows) store_first(corner + row * stride, columns, tile[row]);
      }
    }
  }

  // For x <= 0. It gives 0 where the result would be subnormal, and keeps NaN.
  static RFOLD_INLINE Reals exp(Reals x) {
    constexpr bool single = sizeof(T) == 4;
    constexpr int mantissa_bits = single ? 23 : 52, bias = single ? 127 : 1023;
    // Adding this rounds to a whole number, which then sits, biased, in the lowest bits.
    constexpr T rounder = T(1.5) * (Int{1} << mantissa_bits) + bias;
    const Reals rounded = x * T(1.4426950408889634) + rounder, power = rounded - rounder;
    const Reals rest = x - power * T(0.6931471805599453);
    const Reals result = exp_near_zero(rest) * Reals(Bits(rounded) << mantissa_bits);
    return x < T(single ? -87 : -708) ? Reals{} : result;
  }

  static RFOLD_INLINE Reals log(Reals x) {
    for (int lane = 0; lane < kCount; ++lane) {
      x[lane] = sizeof(T) == 4 ? __builtin_logf(x[lane]) : __builtin_log(x[lane]);
    }
    return x;
  }

 private:
  // For |x| <= ln(2) / 2. The float32 polynomial is a minimax fit, within 1e-7 of exp.
  static RFOLD_INLINE Reals exp_near_zero(Reals x) {
    if constexpr (sizeof(T) == 8) {
      return taylor<12>(x);
    } else {
      const Reals tail = (x * 0.00829032004f + 0.041897998f) * x + 0.166676366f;
      return ((tail * x + 0.49999149f) * x + 0.999999707f) * x + 1;
    }
  }

  template <int degree, int term = 0, std::int64_t factorial = 1>
  static RFOLD_INLINE Reals taylor(Reals x) {
    if constexpr (term == degree) {
      return splat(T(1) / factorial);
    } else {
      return taylor<degree, term + 1, factorial*(term + 1)>(x) * x + T(1) / factorial;
    }
  }

  // These two touch no memory past the first `count` values.
  static RFOLD_INLINE Reals load_first(const T* from, int count) {
#if defined(__AVX512F__)
    return Reals(_mm512_maskz_loadu_epi32(first_words(count), from));
#elif defined(__AVX2__)
    return Reals(
        _mm256_maskload_ps(reinterpret_cast<const float*>(from), __m256i(index() < count)));
#else
    Reals values{};
    for (int lane = 0; lane < kCount; ++lane) values[lane] = lane < count ? from[lane] : 0;
    return values;
#endif
  }

  static RFOLD_INLINE void store_first(T* to, int count, Reals values) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_epi32(to, first_words(count), __m512i(values));
#else
    if (count >= kCount) return store(to, values);
    std::memcpy(to, &values, count * sizeof(T));
#endif
  }

  static RFOLD_INLINE std::uint16_t first_words(int count) {
    return count >= kCount ? 0xffff : (1 << count * sizeof(T) / 4) - 1;
  }
};

}  // namespace rfold::RFOLD_LEVEL
