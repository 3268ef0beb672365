// What chain.cpp hands to the vector kernels: a prepared chain and a few sequences to run abreast.
#pragma once

#include <cstdint>

#include "simd/level.h"

namespace rfold {

// Plain arithmetic gives up on a sequence once a state's share falls below kSmallestShare. It
// raises smaller factors than kSmallestFactor to that, so no product reaches 0 unnoticed, and
// wherever the raising could matter the result is small enough to give up.
inline constexpr double kSmallestShare = 0x1p-250;
inline constexpr double kSmallestFactor = 0x1p-320;
// The exponent of 0 in wide arithmetic: below any other, yet safe to add and subtract.
inline constexpr std::int64_t kZeroExponent = -(std::int64_t{1} << 60);

// One probability, in the form that each kernel wants.
struct Weight {
  double plain, log, mantissa;
  std::int64_t exponent;
};

struct Edge {
  int state;  // at the other end
  Weight weight;
};

// The non-zero transitions by state: state q's are edges[first[q]] up to edges[first[q + 1]].
struct Edges {
  const int* first;
  const Edge* edges;
};

struct Chain {
  int states;
  const Weight *start, *end;
  Edges into, out_of;
  // Emission tables: logarithms, plain values or wide mantissas, and wide exponents.
  const double *logs, *values;
  const std::int64_t* exponents;
  const std::uint32_t* codes;
};

struct Span {
  std::int64_t sequence, offset, length;
};

// At most one sequence for each vector lane, shortest first.
struct Group {
  const Span* spans;
  int size;
};

enum class Arithmetic { plain, wide };

struct Smoothed {
  double* scores;       // by sequence; NaN where plain arithmetic gave up
  double* posteriors;   // or null
  double* edge_counts;  // in the order of Chain::out_of, or null
};

// Memory that lasts from one group to the next. reserve(owner, n) is 64-byte aligned.
struct Scratch {
  void* (*reserve)(void* owner, std::size_t bytes);
  void* owner;
};

// clang-format off
RFOLD_PER_LEVEL(
  int chain_lanes();
  void smooth(const Chain&, Group, Arithmetic, const Smoothed&, Scratch);
  void best_paths(const Chain&, Group, double* scores, std::int64_t* path, Scratch);
)
// clang-format on

}  // namespace rfold
