// What the CPU keeps of each vector of columns, and its walk along a row.
#pragma once

#include "ensemble/cell.h"
#include "ensemble/products.h"

namespace rfold::RFOLD_LEVEL {

using namespace ensemble;

template <class T, Direction direction>
struct Pending : Recent<T> {
  Scan<T, direction> trail;
};

template <class T>
struct Column {
  Vec<T> skip;
  Vec<T> suffix;       // from the next base on
  Vec<T> pairable[4];  // with A, C, G and U
  Vec<T> flank[kFlankRoles];
  Indices<T> choice[kViews];
  union {
    Pending<T, kRight> inside;
    Pending<T, kLeft> outside;
  };
};

template <class T>
RFOLD_INLINE Column<T>& column_at(const Chart<T>& chart, int j) {
  return reinterpret_cast<Column<T>*>(chart.columns)[static_cast<unsigned>(j) / kLanes<T>];
}

// Needs the scales of its bases.
template <class T>
void set_up_column(const Chart<T>& chart, int first) {
  Column<T>& column = column_at(chart, first);
  Indices<T> code;
  Vec<T> closes = load(chart.scale + first);
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    const Base& base = chart.bases[first + lane];
    code[lane] = base.code;
    for (int view = 0; view < kViews; ++view) column.choice[view][lane] = base.choice[view];
    for (int role = 0; role < kFlankRoles; ++role) {
      column.flank[role][lane] = chart.features[first + lane][kFlankRoles + role];
    }
  }
  for (int lane = 0; chart.evidence && lane < kLanes<T> && first + lane < chart.length; ++lane) {
    closes[lane] *= chart.evidence[first + lane].closes;
  }
  closes *= column.flank[kPair];
  for (int mate = 0; mate < 4; ++mate) {
    column.pairable[mate] = (code < 4) & ((code == 3 - mate) | (code == 5 - mate)) ? closes : 0;
  }
  column.skip = load(chart.skip + first);
  column.suffix = Vec<T>{};
}

// Sums interior loops over the other pair's row and column. Each step along the row passes one
// unpaired base, so the sum over that side is Horner's rule. It is the same in both directions.
template <class T, Direction direction>
struct InteriorSum {
  Delay<T, direction> delays[kSide];

  RFOLD_INLINE Vec<T> operator()(const Weights<T>& weights, const Vec<T> (&rows)[kSide],
                                 Vec<T> skip, Vec<T> adjacent) {
    Vec<T> moved{};
    unroll<kSide>([&](auto step) RFOLD_LAMBDA {
      constexpr int right = kSide - 1 - step;
      const Vec<T> sum = interior_term<right, T>(weights.loop, rows, adjacent);
      moved = delays[right](step == 0 ? sum : sum + skip * moved);
    });
    return moved;
  }
};

// What a row takes from one panel into the next.
template <class T, Direction direction>
struct Carries {
  struct Pairs {
    Delay<T, direction> stack, bulge_left, bulge_right, mismatch, multi, open_ended;
  };
  InteriorSum<T, direction> interior;
  Pairs pairs;
  Vec<T> trail;
  Vec<T> total;  // inside: of its pairs in the exterior loop; outside: of its values
};

template <Direction direction, class T>
RFOLD_INLINE Carries<T, direction>& carries_of(const Chart<T>& chart, int i) {
  return reinterpret_cast<Carries<T, direction>*>(chart.rows)[i & (chart.tier - 1)];
}

// The exterior weights of row i, by column, for the columns of its own tier.
template <class T>
RFOLD_INLINE T* near_row(const Chart<T>& chart, int i) {
  return chart.near + (std::ptrdiff_t{i} * chart.tier - (i & -chart.tier));
}

// Calls visit(j, values) with the inside values of row i's pairs in one role, up to the vector with
// `last`. It prefetches by `steps`, unless that is 0.
template <Role role, class T, class Visit>
RFOLD_INLINE void for_each_weighed(const Chart<T>& chart, int i, int last, int steps,
                                   Visit&& visit) {
  for (int first = i + kMinSpan; first <= last; first = (first | (kPanel<T> - 1)) + 1) {
    if (steps) prefetch<kPaired>(chart, i, panel_of<T>(first), steps);
    const int aligned = first & -kLanes<T>;
    const Row<T> row(chart, i, aligned);
    const T* paired = cell_at(chart, kPaired, i, aligned) - aligned;
    for (int j = aligned; j <= std::min(last, first | (kPanel<T> - 1)); j += kLanes<T>) {
      visit(j, row.template weight<role>(column_at(chart, j), j) * load(paired + j));
    }
  }
}

// Fetches what the passes keep of a block's bases.
template <class T>
RFOLD_INLINE void prefetch_bases(const Chart<T>& chart, int block) {
  if (!outgrows_cache(chart) || block < 0 || block >= chart.padded) return;
  prefetch(&column_at(chart, block), kBlock / kLanes<T>);
  prefetch(chart.bases + block, kBlock);
  prefetch(chart.features + block, kBlock);
  prefetch(near_row(chart, block) + block, kBlock * kBlock);
  prefetch(chart.column + block, kBlock);
  prefetch(chart.branch_column + block, kBlock);
}

template <class T>
constexpr Footprint footprint() {
  return {kVectorBytes, kPanelVectors * kVectorBytes, sizeof(Column<T>), sizeof(Carries<T, kRight>),
          sizeof(TileRow<T>)};
}

// Calls body(carry, column, j, v) for the strip's vectors in turn. The carry starts a row as zeros,
// and waits in `saved` between panels.
template <Direction direction, class T, class Carry, class Body>
RFOLD_INLINE void sweep(const Chart<T>& chart, int i, Strip strip, Carry& saved, Body&& body) {
  const bool more_left = strip.first > i + kMinSpan,
             more_right = strip.last < chart.last_partner(i);
  static constexpr Carry kZeros{};
  Carry carry = *((direction == kRight ? more_left : more_right) ? &saved : &kZeros);
  Column<T>* columns = &column_at(chart, strip.first);
  for (int step = 0; step < strip.count; ++step) {
    const int v = direction == kRight ? step : strip.count - 1 - step;
    body(carry, columns[v], strip.first + v * kLanes<T>, v);
  }
  if (direction == kRight ? more_right : more_left) saved = carry;
}

}  // namespace rfold::RFOLD_LEVEL
