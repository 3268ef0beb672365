// What the CPU keeps of each vector of columns, and its walk along a row.
#pragma once

#include "ensemble/cell.h"
#include "ensemble/tiles.h"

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
  return static_cast<Column<T>*>(chart.columns)[static_cast<unsigned>(j) / kLanes<T>];
}

// Needs the block's scale.
template <class T>
void set_up_columns(const Chart<T>& chart, int block) {
  for (int first = block; first < block + kBlock; first += kLanes<T>) {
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

// Calls body(carry, column, j, v) for the strip's vectors in turn. The carry starts a row as zeros,
// and waits in `saved` between panels.
template <Direction direction, class T, class Carry, class Body>
RFOLD_INLINE void sweep(const Chart<T>& chart, int i, Strip strip, Carry (&saved)[kBlock],
                        Body&& body) {
  const bool more_left = strip.first > i + kMinSpan,
             more_right = strip.last < chart.last_partner(i);
  Carry carry = (direction == kRight ? more_left : more_right) ? saved[i % kBlock] : Carry{};
  Column<T>* columns = &column_at(chart, strip.first);
  for (int step = 0; step < strip.count; ++step) {
    const int v = direction == kRight ? step : strip.count - 1 - step;
    body(carry, columns[v], strip.first + v * kLanes<T>, v);
  }
  if (direction == kRight ? more_right : more_left) saved[i % kBlock] = carry;
}

}  // namespace rfold::RFOLD_LEVEL
