// The inside pass: rows from the last to the first, vectors along j.
#pragma once

#include <cmath>
#include <vector>

#include "ensemble/products.h"
#include "ensemble/row.h"

namespace rfold::RFOLD_LEVEL {

template <class T, bool keep>
class Inside {
 public:
  Inside(Chart<T>& chart, bool rescale) : chart_(chart), rescale_(rescale) {}

  // False if values left T's range, or the fold was cancelled.
  bool run() {
    const FlushDenormals flush;
    chart_.suffix[chart_.padded] = 1;
    if (rescale_) return fill_and_scale();
    for (int end = chart_.padded; end > 0; end = (end - 1) & -chart_.tier) {
      if (!fill_rows({(end - 1) & -chart_.tier, end})) return false;
    }
    return is_safe(chart_.suffix[0]);
  }

  // Sums the branches that end in finished tiles, and returns the column where they stop.
  int begin(Tile tile, const Progress& progress) {
    const TileRows<T> sums(chart_, tile);
    sums.clear_splits(tile.rows);
    for (int from = shared_ends(tile.rows, tile.panel), to;; from = to) {
      const int finished = tile.panel - (tile.index - progress.whole_tiles()) * kPanel<T>;
      to = std::min(finished, panel_of<T>(from) + kFarStep);
      if (from >= to) return from;
      add_to_tile<T>(Splits<T>{chart_}, tile.rows, tile.panel, {from, to}, sums);
    }
  }

  void fill(Tile tile, Range block, int begun) {
    const TileRows<T> sums(chart_, tile);
    const Splits<T> splits{chart_};
    const int shared = shared_ends(block, tile.panel);
    add_to_tile<T>(splits, block, tile.panel, {begun, tile.panel}, sums);
    add_to_tile<T>(splits, block, tile.panel, {shared, shared_ends(tile.rows, tile.panel)}, sums);
    for (int i = block.to - 1; i >= block.from; --i) {
      fill_row(i, tile.panel, shared, sums[i].splits);
    }
  }

 private:
  using PairCarry = typename Carries<T, kRight>::Pairs;

  // From here to the panel, any of the rows can end a branch, and what follows is in a later row.
  static int shared_ends(Range rows, int panel) { return std::min(rows.to - 1 + kMinSpan, panel); }

  // A block's scale brings the suffix after it back to about 1. Of blocks that are filled together
  // only the last knows its suffix, so the others expect the recent growth to go on. Where that
  // proves wrong, as in a long helix, the rows are filled again, fewer at a time.
  bool fill_and_scale() {
    const T* suffix = chart_.suffix;
    std::vector<Column<T>> saved;
    double growth = 0;  // in bits a block
    chart_.exponent = 0;
    for (int end = chart_.padded, height = kBlock; end > 0;) {
      const Range rows{(end - 1) & -height, end};
      const int blocks = (end - rows.from) / kBlock, known = exponent_for(suffix[end]);
      const int expected = blocks > 1 ? -std::lround(growth) : 0;
      std::fill(chart_.scale + rows.from, chart_.scale + end, T{1});
      for (int last = rows.from + kBlock - 1; last < end; last += kBlock) {
        chart_.scale[last] = std::scalbn(T{1}, last == end - 1 ? known : expected);
      }
      Column<T>* columns = &column_at(chart_, end);
      if (blocks > 1) {
        saved.assign(columns, &column_at(chart_, chart_.last_partner(end - 1) | (kBlock - 1)) + 1);
      }
      if (!fill_rows(rows)) return false;
      const auto is_near_one = [](T value) { return value > T{1e-6} && value < T{1e9}; };
      if (blocks > 1 && !std::all_of(suffix + rows.from, suffix + end, is_near_one)) {
        std::copy(saved.begin(), saved.end(), columns);
        height = std::bit_ceil<unsigned>(end - rows.from) / 2;
        continue;
      }
      if (!is_safe(suffix[rows.from])) return false;
      chart_.exponent += known + (blocks - 1) * expected;
      if (chart_.tier > kBlock) {
        const int bits = std::ilogb(suffix[rows.from]) - (blocks - 1) * expected;
        const int remembered = std::min(8, (chart_.padded - end) / kBlock);
        growth = (bits + remembered * growth) / (blocks + remembered);
        if (height < chart_.tier && is_near_one(suffix[rows.from] * suffix[rows.from])) height *= 2;
      }
      end = rows.from;
    }
    return true;
  }

  // False if the fold was cancelled.
  bool fill_rows(Range rows) {
    start(rows);
    if (!fill_tiles<kRight>(chart_, rows, team_, *this)) return false;
    for (int block = rows.to - kBlock; block >= rows.from; block -= kBlock) {
      finish_block(block, rows.to);
    }
    return true;
  }

  // `splits` has the branches that end from `done` up to the panel.
  RFOLD_INLINE void fill_row(int i, int panel, int done, Vec<T>* splits) {
    const Strip strip = strip_of(chart_, i, panel);
    const int end = std::min(panel + kPanel<T>, chart_.padded);
    prefetch<kPaired, kMulti>(chart_, i, panel, -1);
    if (!chart_.recycles_branches) prefetch<kBranches>(chart_, i, panel, -1);
    if constexpr (keep) {
      prefetch<kMultiOne, kMultiTwo, kTrail, kHairpinLoop, kInner>(chart_, i, panel, -1);
    }
    // Sums over several rows read each as far as the longest.
    for (int j = panel; j < std::min(strip.first, end); j += kLanes<T>) {
      store(cell_at(chart_, kMulti, i, j), Vec<T>{});
    }
    blank_after(chart_, kMulti, i, strip, std::min(end, (i | (chart_.tier - 1)) + chart_.span + 1));
    blank_after(chart_, kBranches, i, strip, end);
    if (strip.count == 0) return;
    Vec<T> interior[kPanelVectors];
    splits += (strip.first - panel) / kLanes<T>;
    add_to_row<T>(Splits<T>{chart_}, i, strip, Positions{i + kMinSpan, done}, splits);
    sum_interior(i, strip, interior);
    fill_pairs(i, strip, interior);
    fill_trails(i, strip);
    add_to_row<T>(Splits<T>{chart_}, i, strip,
                  mates_of(chart_, i, {std::max(panel, i + kMinSpan), strip.last - kMinSpan}),
                  splits);
    fill_multi(i, strip, splits);
  }

  void start(Range rows) {
    const auto [first, end] = rows;
    prefetch_bases(chart_, first - 2 * kBlock);
    std::copy(chart_.scale + first, chart_.scale + end, chart_.skip + first);
    for (int t = first; chart_.evidence && t < std::min(end, chart_.length); ++t) {
      chart_.skip[t] *= chart_.evidence[t].unpaired;
    }
    for (int j = first; j < end; j += kLanes<T>) {
      set_up_column(chart_, j);
      Column<T>& column = column_at(chart_, j);
      column.inside = Pending<T, kRight>{};
      column.inside.trail.set(column.skip * chart_.weights->loose_base);
    }
    // A branch that ends with a panel has nothing after it there.
    for (int after = panel_of<T>(first) + kPanel<T>; after <= end; after += kPanel<T>) {
      for (int j = after - kPanel<T>; j < after; j += kLanes<T>) {
        store(cell_at(chart_, kMulti, after, j), Vec<T>{});
      }
    }
    std::fill_n(chart_.near + std::ptrdiff_t{first} * chart_.tier, (end - first) * chart_.tier,
                T{0});
    for (int i = first; i < end; ++i) carries_of<kRight>(chart_, i).total = Vec<T>{};
  }

  // The exterior loop: the rows have summed their pairs that close from `end` on.
  void finish_block(int block, int end) {
    T suffix[kBlock + 1];
    suffix[kBlock] = chart_.suffix[block + kBlock];
    unroll<kBlock>([&](auto step) RFOLD_LAMBDA {
      constexpr int row = kBlock - 1 - step;
      const T* near = near_row(chart_, block + row);
      Vec<T> beyond = carries_of<kRight>(chart_, block + row).total;
      for (int j = block + kBlock; j < end; j += kLanes<T>) {
        beyond += load(near + j) * column_at(chart_, j).suffix;
      }
      T sum = reduce_sum(beyond);
      for (int j = kBlock - 1; j >= row + kMinSpan; --j) sum += near[block + j] * suffix[j + 1];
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
    sweep<kRight>(chart_, i, strip, carries_of<kRight>(chart_, i).interior,
                  [&](auto& carry, Column<T>& column, int, int v) RFOLD_LAMBDA {
                    Pending<T, kRight>& below = column.inside;
                    sums[v] =
                        carry(weights, below.interior, column.skip, below.one * weights.open_ended);
                    age_rows<T>(below.interior, skip);
                  });
  }

  RFOLD_INLINE void fill_pairs(int i, Strip strip, const Vec<T>* interior) {
    const Row<T> row(chart_, i, strip.first);
    const RowSkips<T> skips(chart_.skip + i);
    const int last_near = i | (chart_.tier - 1);
    Carries<T, kRight>& carries = carries_of<kRight>(chart_, i);
    T* paired_row = cell_at(chart_, kPaired, i, strip.first);
    T* branch_row = cell_at(chart_, kBranches, i, strip.first);
    T* near = near_row(chart_, i);
    Vec<T> exterior_sum = carries.total;
    sweep<kRight>(chart_, i, strip, carries.pairs,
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
                    if (j <= last_near) store(near + j, cell.exterior);
                    store(paired_row + v * kLanes<T>, cell.paired);
                    store(branch_row + v * kLanes<T>, cell.branch);
                    if constexpr (keep) {
                      store(cell_at(chart_, kHairpinLoop, i, j), cell.hairpin);
                      store(cell_at(chart_, kInner, i, j), below.interior[0]);
                    }
                  });
    carries.total = exterior_sum;
  }

  RFOLD_INLINE void fill_trails(int i, Strip strip) {
    const T loose = chart_.skip[i] * chart_.weights->loose_base;
    const T* branch_row = cell_at(chart_, kBranches, i, strip.first);
    sweep<kRight>(chart_, i, strip, carries_of<kRight>(chart_, i).trail,
                  [&](Vec<T>& carry, Column<T>& column, int j, int v) RFOLD_LAMBDA {
                    const Vec<T> trail =
                        column.inside.trail(load(branch_row + v * kLanes<T>), carry);
                    column.inside.one = column.inside.one * loose + trail;
                    if constexpr (keep) store(cell_at(chart_, kTrail, i, j), trail);
                  });
  }

  RFOLD_INLINE void fill_multi(int i, Strip strip, const Vec<T>* splits) {
    const T loose = chart_.skip[i] * chart_.weights->loose_base;
    T* multi = cell_at(chart_, kMulti, i, strip.first);
    Column<T>* columns = &column_at(chart_, strip.first);
    for (int v = 0; v < strip.count; ++v) {
      Pending<T, kRight>& state = columns[v].inside;
      state.two = state.two * loose + splits[v];
      store(multi + v * kLanes<T>, state.one + state.two);
      if constexpr (keep) {
        store(cell_at(chart_, kMultiOne, i, strip.first) + v * kLanes<T>, state.one);
        store(cell_at(chart_, kMultiTwo, i, strip.first) + v * kLanes<T>, state.two);
      }
    }
  }

  Chart<T>& chart_;
  const bool rescale_;
  Team team_;
};

}  // namespace rfold::RFOLD_LEVEL
