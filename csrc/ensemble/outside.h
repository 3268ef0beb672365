// The outside pass: the inside pass's reverse-mode derivative, so rows ascend and j descends.
#pragma once

#include "ensemble/inside.h"

namespace rfold::RFOLD_LEVEL {

template <class T, bool keep>
class Outside {
 public:
  explicit Outside(Chart<T>& chart) : chart_(chart) {}

  bool run() {
    const FlushDenormals flush;
    chart_.prefix[0] = 1 / chart_.suffix[0];
    chart_.skip[chart_.padded] = 0;
    for (int j = 0; j < chart_.padded; j += kLanes<T>) {
      Column<T>& column = column_at(chart_, j);
      column.outside = Pending<T, kLeft>{};
      column.outside.trail.set(load(chart_.skip + j + 1) * chart_.weights->loose_base);
    }
    for (int top = 0; top < chart_.padded; top += chart_.tier) {
      const Range rows{top, std::min(top + chart_.tier, chart_.padded)};
      for (int block = top; block < rows.to; block += kBlock) start_block(block, top);
      prefetch_bases(chart_, (top + chart_.span + 2 * kBlock) & -kBlock);
      const auto pass = [&](Tile tile, Progress& progress) { fill(tile, progress); };
      if (!for_each_tile<kLeft>(chart_, rows, pass)) return false;
    }
    // An inside value that mattered and underflowed has an outside value near the top of the range.
    return reduce_sum(total_) < kSafeRange<T>;
  }

 private:
  using PairCarry = typename Carries<T, kLeft>::Pairs;

  void fill(Tile tile, Progress& progress) {
    const TileRows<T> sums(chart_, tile);
    const SplitsBefore<T> before{chart_};
    const int highest = std::max(0, tile.panel - chart_.span);  // the first row to reach the panel
    const auto starts_before = [&](int top) { return std::max(highest, top - kMinSpan); };
    const int far = starts_before(tile.rows.from);
    for (int from = highest; from < far; from += kFarStep) {
      add_to_tile<T>(before, tile.rows, tile.panel, {from, std::min(from + kFarStep, far)}, sums);
    }
    // The panels to the right, in runs that shrink so that little has to wait for the last tile.
    const int right = tile.panel + kPanel<T>;
    for (int left = tile.index; left > 0;) {
      const int to = right + left * kPanel<T>;
      const bool first = left == tile.index;
      left -= std::min(left < 4 || chart_.threads == 1 ? left : left - 2, kLongestDot / kPanel<T>);
      if (!progress.await(tile.index - left)) return;
      (first ? add_splits_after<true, T>
             : add_splits_after<false, T>)(chart_, tile, {right + left * kPanel<T>, to}, sums);
    }
    if (!progress.await(tile.index)) return;
    for (int top = tile.rows.from; top < tile.rows.to; top += kBlock) {
      const Range block{top, std::min(top + kBlock, tile.rows.to)};
      add_to_tile<T>(before, block, tile.panel, {far, starts_before(top)}, sums);
      for (int i = top; i < block.to; ++i) fill_row(i, tile, starts_before(top), sums[i]);
    }
  }

  // `sums` has the branches that start before `done`.
  RFOLD_INLINE void fill_row(int i, Tile tile, int done, TileRow<T>& sums) {
    const Strip strip = strip_of(chart_, i, tile.panel);
    prefetch<kPaired, kBranches>(chart_, i, tile.panel, 1);
    prefetch<kMultiTwoOut>(chart_, i, tile.panel, 2 + chart_.span / kPanel<T>);
    // The rows below reach further along the band, and read this one as far.
    blank_after(chart_, kMultiTwoOut, i, strip, std::min(tile.panel + kPanel<T>, chart_.padded));
    if (strip.count == 0) return;
    const int first = (strip.first - tile.panel) / kLanes<T>;
    Vec<T> trails[kPanelVectors], interior[kPanelVectors], branches[kPanelVectors + 1];
    add_to_row<T>(SplitsBefore<T>{chart_}, i, strip, Positions{done, i - kMinSpan},
                  sums.splits + first);
    fill_multi(i, strip, sums.splits + first, trails);
    unroll<kPanelVectors>([&](auto v) RFOLD_LAMBDA { branches[v] = Vec<T>{}; });
    T* sums_after = reinterpret_cast<T*>(branches);
    if (tile.index > 0) {
      finish_splits_after<true>(chart_, i, tile.panel, strip, sums.dots, sums_after);
    } else {
      finish_splits_after<false>(chart_, i, tile.panel, strip, sums.dots, sums_after);
    }
    sum_interior(i, strip, interior);
    fill_pairs(i, strip, trails, branches + first, interior);
  }

  // The exterior loop: the columns have summed the pairs that open before `top`.
  void start_block(int block, int top) {
    T arrived[kBlock], prefix[kBlock + 1];
    for (int j = block; j < block + kBlock; j += kLanes<T>) {
      Vec<T> sum = column_at(chart_, j).outside.extra;
      for (int i = top; i < block; ++i) sum += chart_.prefix[i] * load(near_row(chart_, i) + j);
      store(arrived + (j - block), sum);
    }
    prefix[0] = chart_.prefix[block];
    unroll<kBlock>([&](auto j) RFOLD_LAMBDA {
      T sum = arrived[j];
      for (int row = 0; row + kMinSpan <= j; ++row)
        sum += prefix[row] * near_row(chart_, block + row)[block + j];
      chart_.prefix[block + j + 1] = prefix[j + 1] = sum + prefix[j] * chart_.skip[block + j];
    });
  }

  RFOLD_INLINE void fill_multi(int i, Strip strip, const Vec<T>* splits, Vec<T>* trails) {
    T* two_out = cell_at(chart_, kMultiTwoOut, i, strip.first);
    sweep<kLeft>(chart_, i, strip, carries_of<kLeft>(chart_, i).trail,
                 [&](Vec<T>& carry, Column<T>& column, int, int v) RFOLD_LAMBDA {
                   Pending<T, kLeft>& above = column.outside;
                   above.one += splits[v];
                   above.two += splits[v];
                   store(two_out + v * kLanes<T>, above.two);
                   trails[v] = above.trail(above.one, carry);
                 });
  }

  RFOLD_INLINE void sum_interior(int i, Strip strip, Vec<T>* sums) {
    const Weights<T>& weights = *chart_.weights;
    const T skip = chart_.skip[i];
    sweep<kLeft>(chart_, i, strip, carries_of<kLeft>(chart_, i).interior,
                 [&](auto& carry, Column<T>& column, int, int v) RFOLD_LAMBDA {
                   sums[v] = carry(weights, column.outside.interior, column.skip, Vec<T>{});
                   age_rows<T>(column.outside.interior, skip);
                 });
  }

  RFOLD_INLINE void fill_pairs(int i, Strip strip, const Vec<T>* trails, const Vec<T>* splits,
                               const Vec<T>* interior) {
    const Row<T> row(chart_, i, strip.first);
    const T skip = chart_.skip[i], prefix = chart_.prefix[i];
    const T loose = skip * chart_.weights->loose_base, open_ended = chart_.weights->open_ended;
    const T* paired_row = cell_at(chart_, kPaired, i, strip.first);
    T* probability_row = cell_at(chart_, kProbability, i, strip.first);
    Vec<T> total = total_;
    sweep<kLeft>(
        chart_, i, strip, carries_of<kLeft>(chart_, i).pairs,
        [&](PairCarry& carry, Column<T>& column, int j, int v) RFOLD_LAMBDA {
          Pending<T, kLeft>& above = column.outside;
          const Vec<T> branch = trails[v] + splits[v];
          const OutsideCell<T> cell = outside_cell<T>(row, prefix, column, j, branch, interior[v],
                                                      load(paired_row + v * kLanes<T>), above);
          store(probability_row + v * kLanes<T>, cell.probability);
          total += cell.filling + above.two;
          if constexpr (keep) {
            store(cell_at(chart_, kInnerOut, i, j), interior[v]);
            store(cell_at(chart_, kMultiOneOut, i, j), above.one);
            store(cell_at(chart_, kTrailOut, i, j), trails[v]);
            store(cell_at(chart_, kBranchesOut, i, j), branch);
            store(cell_at(chart_, kFillingOut, i, j), cell.filling);
          }

          const Fillings<T>& inward = cell.inward;
          const Vec<T> bulged = carry.bulge_right(inward.bulge_right);
          const Vec<T> mismatched = carry.mismatch(inward.mismatch);
          const Arrivals<T> arrived{carry.stack(inward.stack + bulged * column.skip),
                                    carry.bulge_left(inward.bulge_left + mismatched * column.skip),
                                    carry.open_ended(inward.interior), carry.multi(inward.multi)};
          descend<T>(above, arrived, skip, loose, open_ended);
        });
    total_ = total;
  }

  Chart<T>& chart_;
  Vec<T> total_{};
};

}  // namespace rfold::RFOLD_LEVEL
