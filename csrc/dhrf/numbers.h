// Two arithmetics for forward-backward, over V: a vector of sequences, or a double for one alone.
// Both scale by powers of two only, which costs no rounding, division or logarithm.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "dhrf/sweeps.h"
#include "simd/vec.h"

namespace rfold::RFOLD_LEVEL {

template <class V>
inline constexpr int kWidth = sizeof(V) / 8;
template <class V>
using Ints = std::conditional_t<kWidth<V> == 1, std::int64_t, Vec<std::int64_t>>;

// {value_of(0), value_of(1), ...}
template <class V, class ValueOf>
RFOLD_INLINE V by_lane(ValueOf value_of) {
  return [&]<int... lane>(std::integer_sequence<int, lane...>) {
    return V{value_of(lane)...};
  }(std::make_integer_sequence<int, kWidth<V>>{});
}

template <class V>
RFOLD_INLINE auto lane_of(const V& value, [[maybe_unused]] int lane) {
  if constexpr (kWidth<V> == 1) {
    return value;
  } else {
    return value[lane];
  }
}

template <class V>
RFOLD_INLINE V all(auto value) {
  return value - V{};
}

// floor(log2(x))
template <class V>
RFOLD_INLINE Ints<V> exponent_of(V x) {
  return (__builtin_bit_cast(Ints<V>, x) >> 52) - 1023;
}

// 2^-floor(log2(x))
template <class V>
RFOLD_INLINE V inverse_scale(V x) {
  const Ints<V> exponent = __builtin_bit_cast(Ints<V>, x) & 0x7FF0000000000000;
  return __builtin_bit_cast(V, 0x7FE0000000000000 - exponent);
}

// x × 2^exponent, or 0 where the power would be subnormal.
template <class V>
RFOLD_INLINE V shifted(V x, Ints<V> exponent) {
  return x * __builtin_bit_cast(V, max(exponent + 1023, Ints<V>{}) << 52);
}

// Doubles, with one scale for all the states of a step. Fast, but a state can fall out of range.
template <class V>
struct Plain {
  V value;

  static constexpr bool kSharesScale = true;
  static RFOLD_INLINE Plain zero() { return {V{}}; }
  static RFOLD_INLINE Plain of(const Weight& weight) { return {all<V>(weight.plain)}; }
  static RFOLD_INLINE Plain emission(const Chain& chain, const std::size_t* rows, int state) {
    return {by_lane<V>([&](int lane) { return (chain.values + state)[rows[lane]]; })};
  }
  template <class Mask>
  static RFOLD_INLINE Plain choose(Mask mask, Plain a, Plain b) {
    return {mask ? a.value : b.value};
  }
  RFOLD_INLINE Plain operator*(Plain other) const { return {value * other.value}; }
  RFOLD_INLINE Plain plus_product(Plain a, Plain b) const {
#if defined(__FMA__) || defined(__aarch64__)
    // Left to the compiler, the vector and the lone double might not be fused alike.
    return {by_lane<V>([&](int lane) {
      return __builtin_fma(lane_of(a.value, lane), lane_of(b.value, lane), lane_of(value, lane));
    })};
#else
    return {value + a.value * b.value};
#endif
  }
  RFOLD_INLINE Plain tidy() const { return *this; }
  RFOLD_INLINE Plain inverse() const { return {value > 0 ? 1 / value : V{}}; }
  RFOLD_INLINE Ints<V> scale() const { return Ints<V>{}; }
  RFOLD_INLINE V real() const { return value; }
};

// value × 2^exponent, so that every state has a range of its own, as it would in log space.
template <class V>
struct Wide {
  V value;
  Ints<V> exponent;

  static constexpr bool kSharesScale = false;
  static RFOLD_INLINE Wide zero() { return {V{}, all<Ints<V>>(kZeroExponent)}; }
  static RFOLD_INLINE Wide of(const Weight& weight) {
    return {all<V>(weight.mantissa), all<Ints<V>>(weight.exponent)};
  }
  static RFOLD_INLINE Wide emission(const Chain& chain, const std::size_t* rows, int state) {
    return {by_lane<V>([&](int lane) { return (chain.values + state)[rows[lane]]; }),
            by_lane<Ints<V>>([&](int lane) { return (chain.exponents + state)[rows[lane]]; })};
  }
  template <class Mask>
  static RFOLD_INLINE Wide choose(Mask mask, Wide a, Wide b) {
    return {mask ? a.value : b.value, mask ? a.exponent : b.exponent};
  }
  RFOLD_INLINE Wide operator*(Wide other) const {
    return {value * other.value, exponent + other.exponent};
  }
  RFOLD_INLINE Wide plus_product(Wide a, Wide b) const {
    const Wide term = a * b;
    if constexpr (kWidth<V> == 1) {
      // States that have drifted apart stay apart, and the lesser would round away.
      if (exponent > term.exponent + 128) return *this;
      if (term.exponent > exponent + 128) return term;
    }
    const Ints<V> larger = max(exponent, term.exponent);
    return {shifted(value, exponent - larger) + shifted(term.value, term.exponent - larger),
            larger};
  }
  // Brings the value back to [1, 2).
  RFOLD_INLINE Wide tidy() const {
    return {value * inverse_scale(value), max(exponent + exponent_of(value), zero().exponent)};
  }
  RFOLD_INLINE Wide inverse() const { return choose(value > 0, {1 / value, -exponent}, zero()); }
  RFOLD_INLINE Ints<V> scale() const { return exponent; }
  RFOLD_INLINE V real() const { return shifted(value, exponent); }
};

}  // namespace rfold::RFOLD_LEVEL
