// The outside pass: the inside pass's reverse-mode derivative, so rows ascend and j descends.
#pragma once

#include "ensemble/inside.h"

namespace rfold::RFOLD_LEVEL {

template <class T, bool keep>
class Outside {
 public:
  explicit Outside(Chart<T>& chart) : chart_(chart) {}

  bool run() {
    chart_.prefix[0] = 1 / chart_.suffix[0];
    chart_.skip[chart_.padded] = 0;
    for (int j = 0; j < chart_.padded; j += kLanes<T>) {
      Column<T>& column = column_at(chart_, j);
      column.outside = Pending<T, kLeft>{};
      column.outside.trail.set(load(chart_.skip + j + 1) * chart_.weights->loose_base);
    }
    for_each_tile<kLeft>(chart_, [&](Tile tile, Progress& progress) { fill(tile, progress); });
    // An inside value that mattered and underflowed has an outside value near the top of the range.
    return reduce_sum(total_) < kSafeRange<T>;
  }

 private:
  struct PairCarry {
    Delay<T, kLeft> stack, bulge_left, bulge_right, mismatch, multi, open_ended;
  };

  void fill(Tile tile, Progress& progress) {
    PanelSums<T> multi[kBlock], branches[kBlock];
    clear<T>(multi);
    clear<T>(branches);
    // The earlier rows that reach every row of the tile.
    const int deepest = std::max(tile.panel, tile.block + kBlock - 1 + kMinSpan);
    Range rows{std::max(0, deepest - chart_.span), tile.block - kMinSpan};
    if (rows.to - rows.from < kLeastFar) rows = {};
    if (!progress.await(tile.index - tile.before)) return;
    for (int from = rows.from; from < rows.to; from += kFarStep) {
      add_to_tile<T>(SplitsBefore<T>{chart_}, tile, {from, std::min(from + kFarStep, rows.to)},
                     multi);
    }
    // The panels to the right that every row covers, in runs that shrink so that little of the
    // work has to wait for the last tile.
    const int covered = chart_.last_partner(tile.block) + 1;
    const Range panels{tile.panel + kPanel<T>,
                       covered < chart_.length ? covered & -kPanel<T> : covered};
    for (int left = (panels.to - tile.panel - 1) / kPanel<T>; left > 0;) {
      const int to = panels.from + left * kPanel<T>;
      left -= std::min(left < 4 ? left : left - 2, kLongestDot / kPanel<T>);
      if (!progress.await(tile.index - left)) return;
      add_splits_after(chart_, tile, {panels.from + left * kPanel<T>, to}, branches);
    }
    if (!progress.await(tile.index)) return;
    if (tile.before == 0) start_block(tile.block);
    for (int i = tile.block; i < std::min(tile.block + kBlock, chart_.length); ++i) {
      const Strip strip = strip_of(chart_, i, tile.panel);
      if (strip.count == 0) continue;
      const int row = i - tile.block, first = (strip.first - tile.panel) / kLanes<T>;
      prefetch<kPaired, kBranches>(chart_, i + kRowsAhead, strip);
      prefetch<kMulti>(chart_, i, strip, 2);
      Vec<T> trails[kPanelVectors], interior[kPanelVectors];
      add_to_row<T>(SplitsBefore<T>{chart_}, i, strip, rows, multi[row] + first);
      fill_multi(i, tile.panel, strip, multi[row] + first, trails);
      add_splits_after(chart_, i, tile.panel, panels, branches[row]);
      sum_interior(i, strip, interior);
      fill_pairs(i, strip, trails, branches[row] + first, interior);
    }
  }

  // The exterior loop: the columns have summed the pairs that come from earlier blocks.
  void start_block(int block) {
    T arrived[kBlock], prefix[kBlock + 1];
    for (int j = 0; j < kBlock; j += kLanes<T>) {
      store(arrived + j, column_at(chart_, block + j).outside.extra);
    }
    prefix[0] = chart_.prefix[block];
    unroll<kBlock>([&](auto j) RFOLD_LAMBDA {
      T sum = arrived[j];
      for (int row = 0; row + kMinSpan <= j; ++row)
        sum += prefix[row] * chart_.near[block + row][j];
      chart_.prefix[block + j + 1] = prefix[j + 1] = sum + prefix[j] * chart_.skip[block + j];
    });
  }

  RFOLD_INLINE void fill_multi(int i, int panel, Strip strip, const Vec<T>* splits,
                               Vec<T>* trails) {
    T* two_out = &chart_.at(kMultiTwoOut, i, strip.first);
    sweep<kLeft>(chart_, i, strip, trails_,
                 [&](Vec<T>& carry, Column<T>& column, int, int v) RFOLD_LAMBDA {
                   Pending<T, kLeft>& above = column.outside;
                   above.one += splits[v];
                   above.two += splits[v];
                   store(two_out + v * kLanes<T>, above.two);
                   trails[v] = above.trail(above.one, carry);
                 });
    // The rows below reach further along the band, and read this one as far.
    for (int j = strip.count * kLanes<T>; strip.first + j < panel + chart_.stride; j += kLanes<T>) {
      store(two_out + j, Vec<T>{});
    }
  }

  RFOLD_INLINE void sum_interior(int i, Strip strip, Vec<T>* sums) {
    const Weights<T>& weights = *chart_.weights;
    const T skip = chart_.skip[i];
    sweep<kLeft>(chart_, i, strip, interior_,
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
    const T* paired_row = &chart_.at(kPaired, i, strip.first);
    T* probability_row = &chart_.at(kProbability, i, strip.first);
    Vec<T> total = total_;
    sweep<kLeft>(
        chart_, i, strip, pairs_,
        [&](PairCarry& carry, Column<T>& column, int j, int v) RFOLD_LAMBDA {
          Pending<T, kLeft>& above = column.outside;
          const Vec<T> branch = trails[v] + splits[v];
          const OutsideCell<T> cell = outside_cell<T>(row, prefix, column, j, branch, interior[v],
                                                      load(paired_row + v * kLanes<T>), above);
          store(probability_row + v * kLanes<T>, cell.probability);
          total += cell.filling + above.two;
          if constexpr (keep) {
            store(&chart_.at(kInnerOut, i, j), interior[v]);
            store(&chart_.at(kMultiOneOut, i, j), above.one);
            store(&chart_.at(kTrailOut, i, j), trails[v]);
            store(&chart_.at(kBranchesOut, i, j), branch);
            store(&chart_.at(kFillingOut, i, j), cell.filling);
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
  // What each row of the block takes from one panel into the next.
  InteriorSum<T, kLeft> interior_[kBlock];
  PairCarry pairs_[kBlock];
  Vec<T> trails_[kBlock];
};

}  // namespace rfold::RFOLD_LEVEL
