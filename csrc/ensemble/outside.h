// The outside pass: the inside pass's reverse-mode derivative, so rows ascend and j descends.
#pragma once

#include "ensemble/dots.h"
#include "ensemble/row.h"

namespace rfold::RFOLD_LEVEL {

template <class T, bool keep>
class Outside {
 public:
  explicit Outside(Chart<T>& chart)
      : chart_(chart), first_row_(chart.outside_rows().from & -chart.tier) {}

  bool run() {
    const FlushDenormals flush;
    chart_.prefix[0] = 1 / chart_.suffix[0];
    chart_.skip[chart_.padded] = 0;
    for (int j = 0; j < chart_.padded; j += kLanes<T>) {
      Column<T>& column = column_at(chart_, j);
      column.outside = Pending<T, kLeft>{};
      column.outside.trail.set(load(chart_.skip + j + 1) * chart_.weights->loose_base);
    }
    for (int i = 0; i < chart_.tier; ++i) carries_of<kLeft>(chart_, i).total = Vec<T>{};
    Team team;
    for (int top = 0; top < chart_.outside_rows().to; top += chart_.tier) {
      const Range rows{top, std::min(top + chart_.tier, chart_.padded)};
      for (int block = top; block < rows.to; block += kBlock) start_block(block, top);
      prefetch_bases(chart_, (top + chart_.span + 2 * kBlock) & -kBlock);
      if (top < first_row_) {
        pass_over(rows);
        continue;
      }
      if (outgrows_cache(chart_)) look_ahead(rows);
      if (chart_.recycles_branches) restore_branches(rows);
      if (!fill_tiles<kLeft>(chart_, rows, team, *this)) return false;
    }
    // An inside value that mattered and underflowed has an outside value near the top of the range.
    Vec<T> total{};
    for (int i = 0; i < chart_.tier; ++i) total += carries_of<kLeft>(chart_, i).total;
    return reduce_sum(total) < kSafeRange<T>;
  }

  // Sums over earlier tiers and finished tiles, and returns how many tiles that was.
  int begin(Tile tile, const Progress& progress) {
    const TileRows<T> sums(chart_, tile);
    sums.clear_splits(tile.rows);
    const int far = shared_starts(tile.rows, tile.panel);
    for (int from = std::max(first_row_, tile.panel - chart_.span); from < far; from += kFarStep) {
      const Range step{from, std::min(from + kFarStep, far)};
      add_to_tile<T>(SplitsBefore<T>{chart_}, tile.rows, tile.panel, step, sums);
    }
    for (int from = 0, to;; from = to) {
      to = std::min(progress.whole_tiles(), from + kLongestDot / kPanel<T>);
      if (from == to) return from;
      add_tiles_after(tile, tile.rows, {from, to});
    }
  }

  void fill(Tile tile, Range block, int begun) {
    const TileRows<T> sums(chart_, tile);
    const int shared = shared_starts(block, tile.panel);
    if (begun < tile.index) add_tiles_after(tile, block, {begun, tile.index});
    add_to_tile<T>(SplitsBefore<T>{chart_}, block, tile.panel,
                   {shared_starts(tile.rows, tile.panel), shared}, sums);
    for (int i = block.from; i < block.to; ++i) fill_row(i, tile, shared, sums[i]);
  }

 private:
  using PairCarry = typename Carries<T, kLeft>::Pairs;

  // Before this, a row that reaches the panel can start a branch that ends just before any of
  // these.
  int shared_starts(Range rows, int panel) const {
    return std::max({first_row_, panel - chart_.span, rows.from - kMinSpan});
  }

  // Rows that reach no wanted base matter only through the exterior loop.
  void pass_over(Range rows) {
    for (int i = rows.from; i < rows.to; ++i) {
      for_each_weighed<kExterior>(
          chart_, i, chart_.last_partner(i), 1, [&](int j, Vec<T> weights) RFOLD_LAMBDA {
            column_at(chart_, j).outside.extra += chart_.prefix[i] * weights;
          });
    }
  }

  // Rows that reach a panel of kMulti read all of it, so the rows before them fetch it.
  void look_ahead(Range rows) {
    const int reached = panel_of<T>(chart_.last_partner(rows.to - 1));
    const int next = std::min(reached + kPanel<T>, panel_of<T>(chart_.length - 1));
    fetched_ = std::max<const T*>(fetched_, cell_at(chart_, kMulti, reached + kPanel<T>, reached));
    to_fetch_ = cell_at(chart_, kMulti, next + kPanel<T>, next);
  }

  void restore_branches(Range rows) {
    for (int i = rows.from; i < std::min(rows.to, chart_.length - kMinSpan); ++i) {
      const int last = chart_.last_partner(i), panel = panel_of<T>(last);
      for_each_weighed<kBranch>(chart_, i, last, 0, [&](int j, Vec<T> branch) RFOLD_LAMBDA {
        store(cell_at(chart_, kBranches, i, j), branch);
      });
      blank_after(chart_, kBranches, i, strip_of(chart_, i, panel),
                  std::min(panel + kPanel<T>, chart_.padded));
    }
  }

  // `tiles` are counted from the right.
  void add_tiles_after(Tile tile, Range rows, Range tiles) {
    const int end = tile.panel + (tile.index + 1) * kPanel<T>;
    const Range columns{end - tiles.to * kPanel<T>, end - tiles.from * kPanel<T>};
    const auto add = tiles.from == 0 ? add_dots<true, T> : add_dots<false, T>;
    add(chart_, rows, tile.panel, columns, TileRows<T>(chart_, tile));
  }

  // `sums` has the branches that start before `done`.
  RFOLD_INLINE void fill_row(int i, Tile tile, int done, TileRow<T>& sums) {
    const Strip strip = strip_of(chart_, i, tile.panel);
    prefetch<kPaired>(chart_, i, tile.panel, 1);
    if (!chart_.recycles_branches) prefetch<kBranches>(chart_, i, tile.panel, 1);
    if (chart_.tier > kBlock) {
      prefetch<kMultiTwoOut>(chart_, i, tile.panel, 1);
    } else if (fetched_ < to_fetch_) {
      constexpr int kAtOnce = kPanel<T> * 3 / 2;
      prefetch(std::exchange(fetched_, fetched_ + kAtOnce), kAtOnce);
    }
    if constexpr (keep) {
      prefetch<kProbability, kMultiTwoOut, kInnerOut, kMultiOneOut, kTrailOut, kBranchesOut,
               kFillingOut>(chart_, i, tile.panel, 1);
    }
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
      finish_dots<true>(chart_, i, tile.panel, strip, sums.dots, sums_after);
    } else {
      finish_dots<false>(chart_, i, tile.panel, strip, sums.dots, sums_after);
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
      for (int row = 0; row + kMinSpan <= j; ++row) {
        sum += prefix[row] * near_row(chart_, block + row)[block + j];
      }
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
    Carries<T, kLeft>& carries = carries_of<kLeft>(chart_, i);
    Vec<T> total = carries.total;
    sweep<kLeft>(
        chart_, i, strip, carries.pairs,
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
    carries.total = total;
  }

  Chart<T>& chart_;
  const int first_row_;
  const T *fetched_ = chart_.matrix[kMulti], *to_fetch_ = fetched_;
};

}  // namespace rfold::RFOLD_LEVEL
