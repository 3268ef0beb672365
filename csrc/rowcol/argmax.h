// Row-Col Argmax: each base's best cell, tile by tile, then the pairs that are best both ways.
#pragma once

#include "rowcol/matrix.h"

namespace rfold::rowcol {

// The highest score of each lane's base, and the first partner that has it.
template <class Lanes>
struct Best {
  typename Lanes::Reals score;
  typename Lanes::Ints partner;

  // `later` must cover higher partners, so that ties go to the lowest.
  RFOLD_KERNEL_CODE void merge(const Best& later) {
    const auto wins = later.score > score;
    partner = wins ? later.partner : partner;
    score = later.score > score ? later.score : score;
  }
};

// A tree keeps the chain of dependent instructions short.
template <class Lanes, int first = 0, int count = Lanes::kCount>
RFOLD_KERNEL_CODE Best<Lanes> best_of_rows(const typename Lanes::Tile& tile) {
  if constexpr (count == 1) {
    return {tile[first], typename Lanes::Ints{} + first};
  } else {
    Best<Lanes> best = best_of_rows<Lanes, first, count / 2>(tile);
    best.merge(best_of_rows<Lanes, first + count / 2, count / 2>(tile));
    return best;
  }
}

// Calls sink(side, first, across, best) for the bases along the tile's two edges.
template <class Lanes, class Strip, class Sink>
RFOLD_KERNEL_CODE void find_best(const Matrix<Lanes>& matrix, const Strip& rows,
                                 const Strip& columns, Sink sink) {
  using Reals = typename Lanes::Reals;
  const Reals absent = Reals{} + matrix.kAbsent;
  auto tile = matrix.score_tile(rows.first, columns.first);
  const auto open = matrix.mask(rows, columns).open;
  RFOLD_UNROLL
  for (int row = 0; row < Lanes::kCount; ++row) {
    tile[row] = matrix.has_row(open, row) ? Lanes::max(tile[row], absent) : absent;  // drops NaN
  }
  matrix.both_ways(rows.first, columns.first, tile,
                   [&](int side, int first, int across, const auto& view) RFOLD_INLINE_LAMBDA {
                     Best<Lanes> best = best_of_rows<Lanes>(view);
                     best.partner += across;
                     sink(side, first, across, best);
                   });
}

// best(side, base) is that base's best partner above the threshold, or -1. Without symmetry, both
// of a pair's cells must top their row and their column.
template <class Lanes, class BestPartner>
RFOLD_KERNEL_CODE void write_partner(const Matrix<Lanes>& matrix, int base, BestPartner best) {
  const int partner = best(0, base);
  const bool paired =
      partner >= 0 && best(0, partner) == base &&
      (matrix.symmetric() || (best(1, base) == partner && best(1, partner) == base)) &&
      matrix.may_pair(base, partner);
  static_cast<std::int32_t*>(matrix.call.out)[matrix.item * matrix.call.size + base] =
      paired ? partner : -1;
}

}  // namespace rfold::rowcol
