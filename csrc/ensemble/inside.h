// The inside pass: rows from the last to the first, vectors along j.
#pragma once

#include <cmath>
#include <limits>

#include "ensemble/products.h"
#include "ensemble/row.h"

namespace rfold::RFOLD_LEVEL {

template <class T, bool keep>
class Inside {
 public:
  Inside(Chart<T>& chart, bool rescale) : chart_(chart), rescale_(rescale) {}

  bool run() {
    chart_.suffix[chart_.padded] = 1;
    if (rescale_) chart_.exponent = 0;
    for_each_tile<kRight>(chart_, [&](Tile tile, Progress& progress) { fill(tile, progress); });
    return in_range_ && is_safe(chart_.suffix[0]);
  }

 private:
  struct PairCarry {
    Delay<T, kRight> stack, bulge_left, bulge_right, mismatch, multi;
  };

  void fill(Tile tile, Progress& progress) {
    // The branch ends that every row has, and whose next rows are in finished blocks.
    Range far{tile.block + kBlock - 1 + kMinSpan, tile.panel - kMinSpan};
    if (far.to - far.from < kLeastFar) far = {};
    PanelSums<T> splits[kBlock];
    clear<T>(splits);
    for (int from = far.from, to; from < far.to; from = to) {
      to = std::min(far.to, (from & -kFarStep) + kFarStep);
      if (!progress.await(tile.index - (tile.panel - to) / kPanel<T>)) return;
      add_to_tile<T>(Splits<T>{chart_}, tile, {from, to}, splits);
    }
    if (!progress.await(tile.index)) return;
    if (tile.before == 0) start_block(tile.block);
    for (int i = std::min(tile.block + kBlock, chart_.length) - 1; i >= tile.block; --i) {
      const Strip strip = strip_of(chart_, i, tile.panel);
      // The rows above read this one from their own first vector on.
      const int blank = std::min(strip.count ? strip.first - tile.panel : kPanel<T>, chart_.stride);
      for (int j = 0; i + kMinSpan > tile.panel && j < blank; j += kLanes<T>) {
        store(&chart_.at(kMulti, i, tile.panel) + j, Vec<T>{});
      }
      if (strip.count == 0) continue;
      prefetch<kPaired, kBranches, kMulti>(chart_, i - kRowsAhead, strip);
      Vec<T> interior[kPanelVectors];
      Vec<T>* row_splits = splits[i - tile.block] + (strip.first - tile.panel) / kLanes<T>;
      sum_interior(i, strip, interior);
      fill_pairs(i, strip, interior);
      fill_trails(i, strip);
      add_to_row<T>(Splits<T>{chart_}, i, strip, far, row_splits);
      fill_multi(i, strip, row_splits);
    }
    if (tile.after == 0) finish_block(tile.block);
  }

  void start_block(int block) {
    const int end = block + kBlock;
    if (rescale_) {
      const int exponent = exponent_for(chart_.suffix[end]);
      in_range_ &= is_safe(chart_.suffix[end]);
      std::fill(chart_.scale + block, chart_.scale + end, T{1});
      chart_.scale[end - 1] = std::scalbn(T{1}, exponent);
      chart_.exponent += exponent;
    }
    std::copy(chart_.scale + block, chart_.scale + end, chart_.skip + block);
    for (int t = block; chart_.evidence && t < std::min(end, chart_.length); ++t) {
      chart_.skip[t] *= chart_.evidence[t].unpaired;
    }
    set_up_columns(chart_, block);
    for (int j = block; j < end; j += kLanes<T>) {
      Column<T>& column = column_at(chart_, j);
      column.inside = Pending<T, kRight>{};
      column.inside.trail.set(column.skip * chart_.weights->loose_base);
    }
    std::memset(chart_.near[block], 0, sizeof(T) * kBlock * kBlock);
    for (Vec<T>& sum : exterior_) sum = Vec<T>{};
  }

  // The exterior loop: the rows have summed their pairs that leave the block.
  void finish_block(int block) {
    T suffix[kBlock + 1];
    suffix[kBlock] = chart_.suffix[block + kBlock];
    unroll<kBlock>([&](auto step) RFOLD_LAMBDA {
      constexpr int row = kBlock - 1 - step;
      T sum = reduce_sum(exterior_[row]);
      for (int j = kBlock - 1; j >= row + kMinSpan; --j) {
        sum += chart_.near[block + row][j] * suffix[j + 1];
      }
      chart_.suffix[block + row] = suffix[row] = sum + chart_.skip[block + row] * suffix[row + 1];
    });
    for (int j = 0; j < kBlock; j += kLanes<T>) {
      column_at(chart_, block + j).suffix = load(suffix + j + 1);
    }
  }

  // A row is several short loops and not one, whose long chain of results would stall the core.
  RFOLD_INLINE void sum_interior(int i, Strip strip, Vec<T>* sums) {
    const Weights<T>& weights = *chart_.weights;
    const T skip = chart_.skip[i];
    sweep<kRight>(
        chart_, i, strip, interior_, [&](auto& carry, Column<T>& column, int, int v) RFOLD_LAMBDA {
          Pending<T, kRight>& below = column.inside;
          sums[v] = carry(weights, below.interior, column.skip, below.one * weights.open_ended);
          age_rows<T>(below.interior, skip);
        });
  }

  RFOLD_INLINE void fill_pairs(int i, Strip strip, const Vec<T>* interior) {
    const Row<T> row(chart_, i, strip.first);
    const RowSkips<T> skips(chart_.skip + i);
    const int block = i & -kBlock;
    T* paired_row = &chart_.at(kPaired, i, strip.first);
    T* branch_row = &chart_.at(kBranches, i, strip.first);
    T* near_row = chart_.near[i];
    Vec<T> exterior_sum = exterior_[i - block];
    sweep<kRight>(chart_, i, strip, pairs_,
                  [&](PairCarry& carry, Column<T>& column, int j, int v) RFOLD_LAMBDA {
                    Pending<T, kRight>& below = column.inside;
                    const Vec<T> next = carry.stack(below.pair[0]),
                                 lower = carry.bulge_left(below.pair[1]);
                    const Fillings<T> inner{next,
                                            lower,
                                            carry.bulge_right(next * column.skip),
                                            carry.mismatch(lower * column.skip),
                                            carry.multi(below.two),
                                            interior[v]};
                    const InsideCell<T> cell = inside_cell<T>(row, skips, column, j, inner, below);
                    exterior_sum += cell.exterior * column.suffix;
                    if (j < block + kBlock) store(near_row + (j - block), cell.exterior);
                    store(paired_row + v * kLanes<T>, cell.paired);
                    store(branch_row + v * kLanes<T>, cell.branch);
                    if constexpr (keep) {
                      store(&chart_.at(kHairpinLoop, i, j), cell.hairpin);
                      store(&chart_.at(kInner, i, j), below.interior[0]);
                    }
                  });
    exterior_[i - block] = exterior_sum;
  }

  RFOLD_INLINE void fill_trails(int i, Strip strip) {
    const T loose = chart_.skip[i] * chart_.weights->loose_base;
    const T* branch_row = &chart_.at(kBranches, i, strip.first);
    sweep<kRight>(chart_, i, strip, trails_,
                  [&](Vec<T>& carry, Column<T>& column, int j, int v) RFOLD_LAMBDA {
                    const Vec<T> trail =
                        column.inside.trail(load(branch_row + v * kLanes<T>), carry);
                    column.inside.one = column.inside.one * loose + trail;
                    if constexpr (keep) store(&chart_.at(kTrail, i, j), trail);
                  });
  }

  RFOLD_INLINE void fill_multi(int i, Strip strip, const Vec<T>* splits) {
    const T loose = chart_.skip[i] * chart_.weights->loose_base;
    T* multi = &chart_.at(kMulti, i, strip.first);
    Column<T>* columns = &column_at(chart_, strip.first);
    for (int v = 0; v < strip.count; ++v) {
      Pending<T, kRight>& state = columns[v].inside;
      state.two = state.two * loose + splits[v];
      store(multi + v * kLanes<T>, state.one + state.two);
      if constexpr (keep) {
        store(&chart_.at(kMultiOne, i, strip.first) + v * kLanes<T>, state.one);
        store(&chart_.at(kMultiTwo, i, strip.first) + v * kLanes<T>, state.two);
      }
    }
  }

  Chart<T>& chart_;
  const bool rescale_;
  bool in_range_ = true;
  // What each row of the block takes from one panel into the next.
  InteriorSum<T, kRight> interior_[kBlock];
  PairCarry pairs_[kBlock];
  Vec<T> trails_[kBlock], exterior_[kBlock];
};

}  // namespace rfold::RFOLD_LEVEL
