// Row-Col Argmax: each base's best cell, tile by tile, then the pairs that are best both ways.
#pragma once

#include "rowcol/matrix.h"

namespace rfold::rowcol {

// The highest score of each lane's base, and the first partner that has it.
template <class Lanes>
struct Best {
  typename Lanes::Reals score;
  typename Lanes::Ints partner;

  // `later` counts its partners from `offset`. They must be higher, so that ties go to the lowest.
  RFOLD_KERNEL_CODE void merge(const Best& later, int offset) {
    partner = later.score > score ? later.partner + offset : partner;
    score = Lanes::max(later.score, score);
  }
};

// The partners count from `first`. A tree keeps the chain of dependent instructions short.
template <class Lanes, int first = 0, int count = Lanes::kCount>
RFOLD_KERNEL_CODE Best<Lanes> best_of_rows(const typename Lanes::Tile& tile) {
  if constexpr (count == 1) {
    return {tile[first], typename Lanes::Ints{}};
  } else {
    Best<Lanes> best = best_of_rows<Lanes, first, count / 2>(tile);
    best.merge(best_of_rows<Lanes, first + count / 2, count / 2>(tile), count / 2);
    return best;
  }
}

// Calls sink(side, first, across, best) for the bases along the tile's two edges. The partners
// count from `across`. Cells that are forbidden, NaN or too low score the threshold.
template <class Lanes, class Strip, class Sink>
RFOLD_KERNEL_CODE void find_best(const Matrix<Lanes>& matrix, const Strip& rows,
                                 const Strip& columns, Sink sink) {
  const auto floor = typename Lanes::Real(matrix.call.threshold) - typename Lanes::Reals{};
  const auto open = matrix.mask(rows, columns).open;
  auto tile = matrix.score_tile(rows.first, columns.first);
  RFOLD_UNROLL
  for (int row = 0; row < Lanes::kCount; ++row) {
    const auto above = Lanes::max(tile[row], floor);
    tile[row] = matrix.has_row(open, row) ? above : floor;
  }
  matrix.both_ways(rows.first, columns.first, tile,
                   [&](int side, int first, int across, const auto& view) RFOLD_INLINE_LAMBDA {
                     sink(side, first, across, best_of_rows<Lanes>(view));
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
