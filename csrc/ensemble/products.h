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

// A group's sums fill the registers: kGroup rows by kVectorsAtOnce vectors, or by as many mates.
inline constexpr int kGroup = kVectorBytes == 64 ? 6 : 3, kVectorsAtOnce = 4;
// Long sums go in steps that stay in cache.
inline constexpr int kFarStep = 128, kLongestDot = 512;

// A row's sums in one tile.
template <class T>
struct TileRow {
  Vec<T> splits[kPanelVectors];
  Vec<T> dots[kPanel<T> + kMatesAtOnce -
              1];  // outside: one for each mate in the panel, its lanes not yet summed
};

// Indexed by the row.
template <class T>
struct TileRows {
  TileRow<T>* first;
  int top;

  TileRows(const Chart<T>& chart, Tile tile)
      : first(reinterpret_cast<TileRow<T>*>(chart.tile_rows) + tile.worker * chart.tier),
        top(tile.rows.from) {}
  TileRow<T>& operator[](int i) const { return first[i - top]; }

  void clear_splits(Range rows) const {
    for (int i = rows.from; i < rows.to; ++i) {
      unroll<kPanelVectors>([&](auto v) RFOLD_LAMBDA { (*this)[i].splits[v] = Vec<T>{}; });
    }
  }
};

// Calls body(rows, count) for groups of the rows i that reach `panel` and have the same base at
// i + offset.
template <class T, class Body>
RFOLD_INLINE void for_each_group(const Chart<T>& chart, Range range, int panel, int offset,
                                 Body&& body) {
  int rows[kOtherBase + 1][kTallTier];
  std::uint64_t counts = 0;  // a byte for each base, as counters in memory would stall
  const auto count_of = [&](int code) -> int { return counts >> 8 * code & 0xff; };
  const int end = std::min(range.to, std::min(chart.length, panel + kPanel<T>) - kMinSpan);
  for (int i = std::max({range.from, panel - chart.span, -offset}); i < end; ++i) {
    const int code = chart.bases[i + offset].code;
    rows[code][count_of(code)] = i;
    counts += std::uint64_t{1} << 8 * code;
  }
  for (int code = 0; code < kOtherBase; ++code) {
    const int* group = rows[code];
    for (int left = count_of(code), size; left > 0; left -= size, group += size) {
      // No group is left with a row or two.
      size = left <= kGroup ? left : std::min(kGroup, left / 2);
      with_constant<kGroup>(size, [&](auto count) { body(group, count); });
    }
  }
}

// Sums of products, each of a row's factor and a column's, which stay in registers.
template <int rows, int columns, class T>
struct Held {
  Vec<T> sums[rows * columns];

  // Calls body(sum, row, column), in the order that keeps the fewest factors at hand.
  RFOLD_INLINE void each(auto&& body) {
    unroll<rows * columns>([&](auto at) RFOLD_LAMBDA {
      constexpr int row = rows < columns ? at % rows : at / columns;
      body(sums[at], row, rows < columns ? at / rows : at % columns);
    });
  }
};

// sums(r)[v] += Σ factor(r, k)·(vector v of row k of `matrix`) over the mates k.
template <int rows, int vectors, class T, class Sums, class Factor>
RFOLD_INLINE void add_rows(Sums sums, const auto& mates, const T* matrix, Factor factor) {
  Held<rows, vectors, T> held;
  held.each([&](Vec<T>& sum, int r, int v) RFOLD_LAMBDA { sum = sums(r)[v]; });
  for (const std::ptrdiff_t k : mates) {
    const T* row = matrix + k * kPanel<T>;
    held.each([&](Vec<T>& sum, int r, int v)
                  RFOLD_LAMBDA { sum += factor(r, k) * load(row + v * kLanes<T>); });
  }
  held.each([&](Vec<T>& sum, int r, int v) RFOLD_LAMBDA { sums(r)[v] = sum; });
}

// Inside: Σ_k branch(i, k)·multi(k+1, j).
template <class T>
struct Splits {
  static constexpr int kMateOffset = 0;
  const Chart<T>& chart;

  const T* matrix(int j) const { return cell_at(chart, kMulti, 1, j); }
  const T* factors(std::ptrdiff_t i) const { return chart.matrix[kBranches] + i * kPanel<T>; }
  std::ptrdiff_t place(std::ptrdiff_t k) const { return chart.branch_column[k]; }
};

// Its derivative by multi(i, j): Σ_h branch(h, i-1)·outside(h, j).
template <class T>
struct SplitsBefore {
  static constexpr int kMateOffset = -1;
  const Chart<T>& chart;

  const T* matrix(int j) const { return cell_at(chart, kMultiTwoOut, 0, j); }
  const T* factors(int i) const { return cell_at(chart, kBranches, 0, i - 1); }
  std::ptrdiff_t place(std::ptrdiff_t h) const { return h * kPanel<T>; }
};

// Adds a product's terms over `range` to some rows of a tile.
template <class T, class Product>
void add_to_tile(Product product, Range rows, int panel, Range range, TileRows<T> sums) {
  if (range.from >= range.to) return;
  const Chart<T>& chart = product.chart;
  const int first = std::max(panel, (rows.from + kMinSpan) & -kLanes<T>);
  const int last = std::min(chart.last_partner(rows.to - 1), panel + kPanel<T> - 1);
  const T* matrix = product.matrix(first);
  // Each row of a tall tier fetches its share of the next step.
  const T* upcoming = matrix + std::ptrdiff_t{range.to} * kPanel<T>;
  const int share = rows.to - rows.from > kBlock ? kFarStep * kPanel<T> / kTallTier : 0;
  for_each_group(chart, rows, panel, Product::kMateOffset, [&](const int* group, auto count) {
    const Mates mates = mates_of(chart, group[0] + Product::kMateOffset, range);
    const T* factors[count];
    unroll<count>([&](auto r) RFOLD_LAMBDA { factors[r] = product.factors(group[r]); });
    prefetch(std::exchange(upcoming, upcoming + count * share), count * share);
    for (int j = first; j <= last; j += kVectorsAtOnce * kLanes<T>) {
      with_constant<kVectorsAtOnce>((last - j) / kLanes<T> + 1, [&](auto vectors) RFOLD_LAMBDA {
        add_rows<count, vectors>(
            [&](int r) { return sums[group[r]].splits + (j - panel) / kLanes<T>; }, mates,
            matrix + (j - first),
            [&](int r, std::ptrdiff_t k) { return factors[r][product.place(k)]; });
      });
    }
  });
}

// Adds a product's terms over `mates` to one row. `sums` starts at the strip.
template <class T, class Product>
RFOLD_INLINE void add_to_row(Product product, int i, Strip strip, const auto& mates, Vec<T>* sums) {
  if (mates.begin() == mates.end()) return;
  const T* factors = product.factors(i);
  with_constant<kPanelVectors>(strip.count, [&](auto vectors) RFOLD_LAMBDA {
    add_rows<1, vectors>([&](int) { return sums; }, mates, product.matrix(strip.first),
                         [&](int, std::ptrdiff_t k) { return factors[product.place(k)]; });
  });
}

// Every position, for a range so short that skipping would cost more in mispredicted branches.
struct Positions : Range {
  struct Iterator {
    int at;
    RFOLD_INLINE int operator*() const { return at; }
    RFOLD_INLINE void operator++() { ++at; }
    bool operator==(const Iterator&) const = default;
  };
  RFOLD_INLINE Iterator begin() const { return {from}; }
  RFOLD_INLINE Iterator end() const { return {std::max(from, to)}; }
};

}  // namespace rfold::RFOLD_LEVEL
