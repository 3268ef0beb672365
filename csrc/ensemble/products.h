// The cubic part: sums over where a multiloop's branch ends.
//
// Only bases that can pair are visited. Rows with the same base visit the same ones, so several
// such rows share each vector that is loaded.
#pragma once

#include "ensemble/tiles.h"

namespace rfold::RFOLD_LEVEL {

// Calls body(std::integral_constant<int, count>) for a count of 1 to `most`.
template <int most, class Body>
RFOLD_INLINE void with_constant(int count, Body&& body) {
  if constexpr (most > 1) {
    if (count < most) return with_constant<most - 1>(count, body);
  }
  body(std::integral_constant<int, most>{});
}

// A group's sums fill the registers: kGroup rows by kHalf vectors, or by as many mates.
inline constexpr int kHalf = kPanelVectors / 2;
inline constexpr int kGroup = kVectorBytes == 64 ? 6 : 3;

// Calls body(rows, count) for groups of a tile's rows i that have the same base at i + offset.
template <class T, class Body>
RFOLD_INLINE void for_each_group(const Chart<T>& chart, Tile tile, int offset, Body&& body) {
  int rows[kOtherBase + 1][kBlock], counts[kOtherBase + 1] = {};
  for (int i = tile.block; i < std::min(tile.block + kBlock, chart.length); ++i) {
    const int code =
        strip_of(chart, i, tile.panel).count ? chart.bases[i + offset].code : kOtherBase;
    rows[code][counts[code]++] = i;
  }
  for (int code = 0; code < kOtherBase; ++code) {
    for (int done = 0, groups = (counts[code] + kGroup - 1) / kGroup; groups > 0; --groups) {
      const int size = (counts[code] - done) / groups;
      with_constant<kGroup>(size, [&](auto count) { body(rows[code] + done, count); });
      done += size;
    }
  }
}

// sums(r)[v] += Σ factor(r, k)·(vector v of row k of `matrix`) over the mates k.
template <int rows, int vectors, class T, class Sums, class Factor>
RFOLD_INLINE void add_rows(Sums sums, Mates mates, const T* matrix, std::ptrdiff_t stride,
                           Factor factor) {
  Vec<T> held[rows * vectors];
  const auto each = [&](auto&& body) RFOLD_LAMBDA {
    unroll<rows * vectors>([&](auto at)
                               RFOLD_LAMBDA { body(held[at], at / vectors, at % vectors); });
  };
  each([&](Vec<T>& sum, int r, int v) RFOLD_LAMBDA { sum = sums(r)[v]; });
  for (const std::ptrdiff_t k : mates) {
    const T* row = matrix + k * stride;
    each([&](Vec<T>& sum, int r, int v)
             RFOLD_LAMBDA { sum += factor(r, k) * load(row + v * kLanes<T>); });
  }
  each([&](Vec<T>& sum, int r, int v) RFOLD_LAMBDA { sums(r)[v] = sum; });
}

// One row's sums over a panel.
template <class T>
using PanelSums = Vec<T>[kPanelVectors];

template <class T>
RFOLD_INLINE void clear(PanelSums<T> (&sums)[kBlock]) {
  unroll<kBlock * kPanelVectors>(
      [&](auto at) RFOLD_LAMBDA { sums[at / kPanelVectors][at % kPanelVectors] = Vec<T>{}; });
}

// Inside: Σ_k branch(i, k)·multi(k+1, j).
template <class T>
struct Splits {
  static constexpr int kMateOffset = 0;
  const Chart<T>& chart;

  Range reach(int i, Strip strip) const { return {i + kMinSpan, strip.last - kMinSpan}; }
  const T* matrix(int j) const { return chart.matrix[kMulti] + (chart.column[j] + chart.stride); }
  const T* factors(std::ptrdiff_t i) const { return chart.matrix[kBranches] + i * chart.stride; }
  std::ptrdiff_t place(std::ptrdiff_t k) const { return chart.column[k]; }
};

// Its derivative by multi(i, j): Σ_h branch(h, i-1)·outside(h, j).
template <class T>
struct SplitsBefore {
  static constexpr int kMateOffset = -1;
  const Chart<T>& chart;

  Range reach(int i, Strip strip) const {
    return {std::max(0, std::max(strip.first, i + kMinSpan) - chart.span), i - kMinSpan};
  }
  const T* matrix(int j) const { return chart.matrix[kMultiTwoOut] + chart.column[j]; }
  const T* factors(int i) const { return chart.matrix[kBranches] + chart.column[i - 1]; }
  std::ptrdiff_t place(std::ptrdiff_t h) const { return h * chart.stride; }
};

// Adds a product's terms over `range`, which every row of the tile must reach.
template <class T, class Product>
void add_to_tile(Product product, Tile tile, Range range, PanelSums<T>* sums) {
  const Chart<T>& chart = product.chart;
  const int end = std::min(tile.panel + kPanel<T>, chart.length);
  const int first = std::max(tile.panel, tile.block & -(kHalf * kLanes<T>));
  for_each_group(chart, tile, Product::kMateOffset, [&](const int* rows, auto count) {
    const Mates mates = mates_of(chart, rows[0] + Product::kMateOffset, range);
    const T* factors[count];
    unroll<count>([&](auto r) RFOLD_LAMBDA { factors[r] = product.factors(rows[r]); });
    for (int j = first; j < end; j += kHalf * kLanes<T>) {
      add_rows<count, kHalf>(
          [&](int r) { return sums[rows[r] - tile.block] + (j - tile.panel) / kLanes<T>; }, mates,
          product.matrix(j), chart.stride,
          [&](int r, std::ptrdiff_t k) { return factors[r][product.place(k)]; });
    }
  });
}

// Adds the rest of row i's terms: those outside `done`. `sums` starts at the strip.
template <class T, class Product>
RFOLD_INLINE void add_to_row(Product product, int i, Strip strip, Range done, Vec<T>* sums) {
  const Range reach = product.reach(i, strip);
  if (reach.from >= reach.to) return;
  const T* factors = product.factors(i);
  const bool whole = done.from >= done.to;
  Range part = whole ? reach : Range{reach.from, done.from};
  for (int parts = whole ? 1 : 2; parts > 0; --parts, part = {done.to, reach.to}) {
    const Mates mates = mates_of(product.chart, i + Product::kMateOffset, part);
    if (mates.size() == 0) continue;
    with_constant<kPanelVectors>(strip.count, [&](auto vectors) RFOLD_LAMBDA {
      add_rows<1, vectors>([&](int) { return sums; }, mates, product.matrix(strip.first),
                           product.chart.stride,
                           [&](int, std::ptrdiff_t k) { return factors[product.place(k)]; });
    });
  }
}

// Adds the sum of the lanes of partial[m] to sums[mate m].
template <class T>
RFOLD_INLINE void add_totals(Vec<T>* partial, Mates mates, T* sums) {
  constexpr int group = std::min(8, kLanes<T>);
  T* totals = reinterpret_cast<T*>(partial);
  for (int done = 0; done < mates.size(); done += group) {
    const Vec<T> twice[] = {sum_each<group>(partial + done), twice[0]};
    store(totals + done, sum_each<kLanes<T> / group>(twice));
  }
  for (const int k : mates) sums[k] += *totals++;
}

// The derivative by branch(i, k), for the tile's rows and columns k: adds Σ_j outside(i, j)·
// multi(k+1, j) over whole panels to the right, which every row must cover.
template <class T>
void add_splits_after(const Chart<T>& chart, Tile tile, Range panels, PanelSums<T>* sums) {
  const std::ptrdiff_t stride = chart.stride;
  const Range columns{std::max(tile.panel, tile.block + kMinSpan), tile.panel + kPanel<T>};
  for_each_group(chart, tile, 0, [&](const int* rows, auto count) {
    const Mates mates = mates_of(chart, rows[0], columns);
    if (mates.size() == 0) return;
    Vec<T> partial[count][kPanel<T>];
    for (int done = 0; done < mates.size(); done += kHalf) {
      std::ptrdiff_t below[kHalf];
      for (int m = 0; m < kHalf; ++m) {
        below[m] = (mates.first[std::min(done + m, mates.size() - 1)] + 1) * stride;
      }
      Vec<T> held[count * kHalf] = {};
      for (int panel = panels.from; panel < panels.to; panel += kPanel<T>) {
        const T* outside = chart.matrix[kMultiTwoOut] + chart.column[panel];
        const T* multi = chart.matrix[kMulti] + chart.column[panel];
        const int width = std::min(kPanel<T>, chart.length - panel);
        for (int j = 0; j < width; j += kLanes<T>) {
          unroll<count * kHalf>([&](auto at) RFOLD_LAMBDA {
            held[at] +=
                load(outside + rows[at / kHalf] * stride + j) * load(multi + below[at % kHalf] + j);
          });
        }
      }
      unroll<count * kHalf>(
          [&](auto at) RFOLD_LAMBDA { partial[at / kHalf][done + at % kHalf] = held[at]; });
    }
    for (int r = 0; r < count; ++r) {
      add_totals(partial[r], mates, reinterpret_cast<T*>(sums[rows[r] - tile.block]) - tile.panel);
    }
  });
}

// The rest of that for row i: over the panels outside `done`.
template <class T>
RFOLD_INLINE void add_splits_after(const Chart<T>& chart, int i, int panel, Range done,
                                   PanelSums<T>& sums) {
  const int first = std::max(panel, i + kMinSpan), end = panel + kPanel<T>;
  const std::ptrdiff_t stride = chart.stride;
  Vec<T> partial[kPanel<T>];
  Mates widest;
  for (int other = chart.last_partner(i) & -kPanel<T>; other >= panel; other -= kPanel<T>) {
    if (other >= done.from && other < done.to) other = done.from - kPanel<T>;
    const Strip strip = strip_of(chart, i, other);
    const Mates mates = mates_of(chart, i, {first, std::min(end, strip.last - kMinSpan)});
    if (mates.size() == 0) continue;
    const bool fresh = widest.size() == 0;
    if (fresh) widest = mates;
    const T* outside = &chart.at(kMultiTwoOut, i, strip.first);
    const T* rows = chart.matrix[kMulti] + (chart.column[strip.first] + stride);
    with_constant<kPanelVectors>(strip.count, [&](auto vectors) RFOLD_LAMBDA {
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
  add_totals(partial, widest, reinterpret_cast<T*>(sums) - panel);
}

}  // namespace rfold::RFOLD_LEVEL
