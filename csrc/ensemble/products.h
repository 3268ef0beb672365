// The cubic part: sums over where a multiloop's branch ends. Only bases that can pair are visited.
#pragma once

#include "ensemble/tiles.h"

namespace rfold::RFOLD_LEVEL {

// The positions in [from, to) that can pair with one base.
struct Mates {
  const std::int32_t* first;
  const std::int32_t* last;

  const std::int32_t* begin() const { return first; }
  const std::int32_t* end() const { return last; }
  int size() const { return static_cast<int>(last - first); }
};

template <class T>
RFOLD_INLINE Mates mates_of(const Chart<T>& chart, int base, int from, int to) {
  const int code = chart.bases[base].code;
  if (code == kOtherBase || from >= to) return {};
  const std::int32_t* all = chart.mates[code];
  return {all + chart.bases[from].rank[code], all + chart.bases[to].rank[code]};
}

// Calls body(std::integral_constant<int, count>) for a count of 1 to kPanelVectors.
template <int most = kPanelVectors, class Body>
RFOLD_INLINE void with_constant(int count, Body&& body) {
  if constexpr (most > 1) {
    if (count < most) return with_constant<most - 1>(count, body);
  }
  body(std::integral_constant<int, most>{});
}

// sums[0, count) += Σ factor(k)·rows[k·stride...] over the mates k.
template <class T, class Factor>
RFOLD_INLINE void add_rows(Vec<T>* sums, int count, Mates mates, const T* rows,
                           std::ptrdiff_t stride, Factor factor) {
  with_constant(count, [&](auto vectors) RFOLD_LAMBDA {
    Vec<T> held[vectors];
    unroll<vectors>([&](auto v) RFOLD_LAMBDA { held[v] = sums[v]; });
    for (const std::ptrdiff_t k : mates) {
      const T weight = factor(k);
      const T* row = rows + k * stride;
      unroll<vectors>([&](auto v) RFOLD_LAMBDA { held[v] += weight * load(row + v * kLanes<T>); });
    }
    unroll<vectors>([&](auto v) RFOLD_LAMBDA { sums[v] = held[v]; });
  });
}

// Adds Σ_k branch(i, k)·multi(k+1, j) over k in [from, to) to `sums`.
template <class T>
RFOLD_INLINE void add_splits(const Chart<T>& chart, int i, Strip strip, int from, int to,
                             Vec<T>* sums) {
  const T* branches = chart.matrix[kBranches] + static_cast<std::ptrdiff_t>(i) * chart.stride;
  const std::ptrdiff_t* column = chart.column;
  add_rows<T>(sums, strip.count,
              mates_of(chart, i, std::max(from, i + kMinSpan), std::min(to, strip.last - kMinSpan)),
              chart.matrix[kMulti] + (column[strip.first] + chart.stride), chart.stride,
              [&](std::ptrdiff_t k) { return branches[column[k]]; });
}

// Its derivative by multi(i, j): adds Σ_h branch(h, i-1)·outside(h, j) over h in [from, to).
template <class T>
RFOLD_INLINE void add_splits_before(const Chart<T>& chart, int i, Strip strip, int from, int to,
                                    Vec<T>* sums) {
  if (i == 0) return;
  const int top = std::max(strip.first, i + kMinSpan) - chart.span;
  const T* branches = chart.matrix[kBranches] + chart.column[i - 1];
  const std::ptrdiff_t stride = chart.stride;
  add_rows<T>(sums, strip.count,
              mates_of(chart, i - 1, std::max(from, top), std::min(to, i - kMinSpan)),
              chart.matrix[kMultiTwoOut] + chart.column[strip.first], stride,
              [&](std::ptrdiff_t h) { return branches[h * stride]; });
}

// Its derivative by branch(i, k), for the k of `panel`: adds Σ_j outside(i, j)·multi(k+1, j), over
// the panels that start in [from, to), to sums[k - panel].
template <class T>
RFOLD_INLINE void add_splits_after(const Chart<T>& chart, int i, int panel, int from, int to,
                                   T* sums) {
  const int first = std::max(panel, i + kMinSpan), end = panel + kPanel<T>;
  const std::ptrdiff_t stride = chart.stride;
  Vec<T> partial[kPanel<T>];
  Mates widest{};
  for (int other = (std::min(to - 1, chart.last_partner(i))) & -kPanel<T>; other >= from;
       other -= kPanel<T>) {
    const Strip strip = strip_of(chart, i, other);
    const Mates mates = mates_of(chart, i, first, std::min(end, strip.last - kMinSpan));
    if (mates.size() == 0) continue;
    const bool fresh = widest.size() == 0;
    if (fresh) widest = mates;
    const T* outside = &chart.at(kMultiTwoOut, i, strip.first);
    const T* rows = chart.matrix[kMulti] + (chart.column[strip.first] + stride);
    with_constant(strip.count, [&](auto vectors) RFOLD_LAMBDA {
      Vec<T> held[vectors];
      unroll<vectors>([&](auto v) RFOLD_LAMBDA { held[v] = load(outside + v * kLanes<T>); });
      const auto dot = [&](std::ptrdiff_t k, auto... start) RFOLD_LAMBDA {
        const T* row = rows + k * stride;
        Vec<T> sum = (start + ... + (held[0] * load(row)));
        unroll<vectors - 1>(
            [&](auto v) RFOLD_LAMBDA { sum += held[v + 1] * load(row + (v + 1) * kLanes<T>); });
        return sum;
      };
      Vec<T>* out = partial;
      if (fresh) {
        for (const int k : mates) *out++ = dot(k);
      } else {
        for (const int k : mates) *out = dot(k, *out), ++out;
      }
    });
  }
  constexpr int group = std::min(8, kLanes<T>);
  const int count = widest.size();
  for (int done = 0; done < count; done += group) {
    Vec<T> totals = sum_each<group>(partial + done);
    if constexpr (group < kLanes<T>) {
      const Vec<T> twice[] = {totals, totals};
      totals = sum_each<2>(twice);
    }
    store(reinterpret_cast<T*>(partial) + done, totals);
  }
  for (int at = 0; at < count; ++at) {
    sums[widest.first[at] - panel] += reinterpret_cast<const T*>(partial)[at];
  }
}

}  // namespace rfold::RFOLD_LEVEL
