// The inside pass: rows from the last to the first, vectors along j.
#pragma once

#include <cmath>
#include <limits>

#include "ensemble/products.h"
#include "ensemble/row.h"

namespace rfold::RFOLD_LEVEL {

// Scaled values past this, or below its inverse, mean that others have left the type's range.
template <class T>
inline constexpr T kSafeRange = sizeof(T) == 4 ? 1e28 : 1e290;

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
  // What a row takes from one panel into the next.
  struct Carry {
    InteriorSum<T, kRight> interior;
    Delay<T, kRight> stack, bulge_left, bulge_right, mismatch, multi;
    Vec<T> trail{}, exterior{};
  };

  static bool is_safe(T value) { return value < kSafeRange<T> && value > 1 / kSafeRange<T>; }

  void fill(Tile tile, Progress& progress) {
    const int end = std::min(tile.block + kBlock, chart_.length);
    const int far_from = tile.block + kBlock - 1;
    const bool has_far = tile.panel - far_from >= kFarRows;
    Vec<T> far[kBlock][kPanelVectors];
    if (has_far) {
      std::memset(far, 0, sizeof far);
      const int step = std::max(kPanel<T>, 128);
      for (int from = far_from, to; from < tile.panel; from = to) {
        to = std::min(tile.panel, (from & -step) + step);
        if (!progress.await(tile.index - (tile.panel - to) / kPanel<T>)) return;
        for (int i = tile.block; i < end; ++i) {
          const Strip strip = strip_of(chart_, i, tile.panel);
          if (strip.count) add_splits(chart_, i, strip, from, to, far[i - tile.block]);
        }
      }
    }
    if (!progress.await(tile.index)) return;
    if (tile.before == 0) start_block(tile.block);
    for (int i = end - 1; i >= tile.block; --i) {
      const Strip strip = strip_of(chart_, i, tile.panel);
      if (strip.count == 0) continue;
      fill_pairs(i, strip);
      Vec<T>* splits = far[i - tile.block];
      if (has_far) {
        add_splits(chart_, i, strip, 0, far_from, splits);
      } else {
        unroll<kPanelVectors>([&](auto v) RFOLD_LAMBDA { splits[v] = Vec<T>{}; });
      }
      add_splits(chart_, i, strip, has_far ? tile.panel : 0, chart_.length, splits);
      fill_multi(i, tile.panel, strip, splits);
    }
    if (tile.after == 0) finish_block(tile.block);
  }

  void start_block(int block) {
    const int end = block + kBlock;
    if (rescale_) {
      const bool safe = is_safe(chart_.suffix[end]);
      const int exponent = safe ? -std::ilogb(chart_.suffix[end]) : 0;
      in_range_ &= safe;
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
    for (Carry& carry : carries_) carry.exterior = Vec<T>{};
  }

  // The exterior loop: the rows have summed their pairs that leave the block.
  void finish_block(int block) {
    T suffix[kBlock + 1];
    suffix[kBlock] = chart_.suffix[block + kBlock];
    unroll<kBlock>([&](auto step) RFOLD_LAMBDA {
      constexpr int row = kBlock - 1 - step;
      T sum = reduce_sum(carries_[row].exterior);
      for (int j = kBlock - 1; j >= row + kMinSpan; --j) {
        sum += chart_.near[block + row][j] * suffix[j + 1];
      }
      chart_.suffix[block + row] = suffix[row] = sum + chart_.skip[block + row] * suffix[row + 1];
    });
    for (int j = 0; j < kBlock; j += kLanes<T>) {
      column_at(chart_, block + j).suffix = load(suffix + j + 1);
    }
  }

  RFOLD_INLINE void fill_pairs(int i, Strip strip) {
    const Weights<T>& weights = *chart_.weights;
    const Row<T> row(chart_, i, strip.first);
    const T* skips = chart_.skip + i;
    const T skip = skips[0], next_skip = skips[1], least_hairpin = skips[1] * skips[2] * skips[3];
    const T loose = skip * weights.loose_base;
    const int block = i & -kBlock;
    const std::ptrdiff_t cell = &chart_.at(kPaired, i, strip.first) - chart_.matrix[kPaired];
    T* paired_row = chart_.matrix[kPaired] + cell - strip.first;
    T* helix_row = chart_.matrix[kHelix] + cell - strip.first;
    T* branch_row = chart_.matrix[kBranches] + cell - strip.first;
    T* near_row = chart_.near[i] - block;
    Column<T>* column = &column_at(chart_, strip.first);
    Carry carry;
    if (strip.first > i + kMinSpan) carry = carries_[i - block];

    for (int j = strip.first; j <= strip.last; j += kLanes<T>, ++column) {
      Pending<T, kRight>& below = column->inside;
      const auto weight = [&](auto role) RFOLD_LAMBDA {
        return row.template weight<decltype(role)::value>(*column, j);
      };
      const Vec<T> inner = carry.stack(below.pair[0]);
      const Vec<T> lower = carry.bulge_left(below.pair[1]);
      const Vec<T> continued = weight(role<kStack>) * inner + weight(role<kBulgeLeft>) * lower +
                               weight(role<kBulgeRight>) * carry.bulge_right(inner * column->skip) +
                               weight(role<kMismatch>) * carry.mismatch(lower * column->skip);
      below.extra = row.spans(j) == kMinSpan ? splat(least_hairpin) : below.extra * next_skip;
      const Vec<T> interior =
          carry.interior(weights, below.interior, column->skip, below.one * weights.open_ended);
      const Vec<T> hairpin = weight(role<kHairpin>) * below.extra;
      const Vec<T> loops = hairpin + weight(role<kMultiClose>) * carry.multi(below.two) +
                           weight(role<kInteriorClose>) * interior;
      const Vec<T> paired = weight(role<kPair>) * (continued + loops);
      const Vec<T> helix = weight(role<kPair>) * (continued + loops * weights.lone);
      const Vec<T> branch = helix * weight(role<kBranch>);
      const Vec<T> exterior = helix * weight(role<kExterior>);
      const Vec<T> trail = below.trail(branch, carry.trail);

      push_row<T>(below.interior, helix * weight(role<kInteriorInner>), skip);
      push_row<T>(below.pair, paired, skip);
      below.one = below.one * loose + trail;
      carry.exterior += exterior * column->suffix;
      if (j < block + kBlock) store(near_row + j, exterior);
      store(paired_row + j, paired);
      store(helix_row + j, helix);
      store(branch_row + j, branch);
      if constexpr (keep) {
        store(&chart_.at(kTrail, i, j), trail);
        store(&chart_.at(kHairpinLoop, i, j), hairpin);
        store(&chart_.at(kInner, i, j), below.interior[0]);
      }
    }
    if (strip.last < chart_.last_partner(i)) {
      carries_[i - block] = carry;
    } else {
      carries_[i - block].exterior = carry.exterior;
    }
  }

  RFOLD_INLINE void fill_multi(int i, int panel, Strip strip, const Vec<T>* splits) {
    const T loose = chart_.skip[i] * chart_.weights->loose_base;
    T* multi = &chart_.at(kMulti, i, panel);
    // The rows above read this one from their own first vector on.
    for (int j = panel; j < strip.first; j += kLanes<T>) store(multi + (j - panel), Vec<T>{});
    Column<T>* column = &column_at(chart_, strip.first);
    for (int j = strip.first; j <= strip.last; j += kLanes<T>, ++column) {
      Pending<T, kRight>& state = column->inside;
      state.two = state.two * loose + *splits++;
      store(multi + (j - panel), state.one + state.two);
      if constexpr (keep) {
        store(&chart_.at(kMultiOne, i, j), state.one);
        store(&chart_.at(kMultiTwo, i, j), state.two);
      }
    }
  }

  Chart<T>& chart_;
  const bool rescale_;
  bool in_range_ = true;
  Carry carries_[kBlock];
};

}  // namespace rfold::RFOLD_LEVEL
