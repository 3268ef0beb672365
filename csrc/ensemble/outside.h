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
  struct Carry {
    InteriorSum<T, kLeft> interior;
    Delay<T, kLeft> stack, bulge_left, bulge_right, mismatch, multi, open_ended;
    Vec<T> trail{};
  };

  // The cubic sums of one row of a tile.
  struct Sums {
    Vec<T> multi[kPanelVectors];                  // from the strip's first vector
    alignas(kVectorBytes) T branches[kPanel<T>];  // from the panel's first column

    RFOLD_INLINE void clear() {
      unroll<kPanelVectors>([&](auto v) RFOLD_LAMBDA {
        multi[v] = Vec<T>{};
        store(branches + v * kLanes<T>, Vec<T>{});
      });
    }
  };

  void fill(Tile tile, Progress& progress) {
    const int end = std::min(tile.block + kBlock, chart_.length);
    const int top = std::max(0, tile.panel - chart_.span);
    const bool far_rows = tile.block - top >= kFarRows;
    const bool far_columns = tile.before * kPanel<T> > kFarRows;
    Sums far[kBlock];
    const auto for_each_row = [&](auto&& body) RFOLD_LAMBDA {
      for (int i = tile.block; i < end; ++i) {
        const Strip strip = strip_of(chart_, i, tile.panel);
        if (strip.count) body(i, strip, far[i - tile.block]);
      }
    };
    if (far_rows || far_columns) {
      for (Sums& sums : far) sums.clear();
    }
    if (far_rows) {
      if (!progress.await(tile.index - tile.before)) return;
      for (int from = top; from < tile.block; from += 128) {
        for_each_row([&](int i, Strip strip, Sums& sums) {
          add_splits_before(chart_, i, strip, from, std::min(from + 128, tile.block), sums.multi);
        });
      }
    }
    // Panels to the right, in groups that shrink so that little waits for the last tile.
    for (int left = far_columns ? tile.before : 0; left > 0;) {
      const int to = tile.panel + (left + 1) * kPanel<T>;
      left -= std::min((left + 1) / 2, 512 / kPanel<T>);
      if (!progress.await(tile.index - left)) return;
      for_each_row([&](int i, Strip, Sums& sums) {
        add_splits_after(chart_, i, tile.panel, tile.panel + (left + 1) * kPanel<T>, to,
                         sums.branches);
      });
    }
    if (!progress.await(tile.index)) return;
    if (tile.before == 0) start_block(tile.block);
    for_each_row([&](int i, Strip strip, Sums& row_sums) RFOLD_LAMBDA {
      Sums& sums = far_rows || far_columns ? row_sums : (far[0].clear(), far[0]);
      add_splits_before(chart_, i, strip, far_rows ? tile.block : 0, i, sums.multi);
      fill_multi(i, tile.panel, strip, sums.multi);
      add_splits_after(chart_, i, tile.panel, tile.panel,
                       far_columns ? tile.panel + 1 : chart_.length, sums.branches);
      fill_pairs(i, strip, sums.branches - tile.panel);
    });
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

  RFOLD_INLINE void fill_multi(int i, int panel, Strip strip, const Vec<T>* splits) {
    T* two_out = &chart_.at(kMultiTwoOut, i, panel);
    Column<T>* column = &column_at(chart_, strip.first);
    int j = strip.first;
    for (; j <= strip.last; j += kLanes<T>, ++column, ++splits) {
      column->outside.one += *splits;
      column->outside.two += *splits;
      store(two_out + (j - panel), column->outside.two);
    }
    // The rows below reach further along the band, and read this one as far.
    for (; j < panel + chart_.stride; j += kLanes<T>) store(two_out + (j - panel), Vec<T>{});
  }

  RFOLD_INLINE void fill_pairs(int i, Strip strip, const T* branch_splits) {
    const Weights<T>& weights = *chart_.weights;
    const Row<T> row(chart_, i, strip.first);
    const T skip = chart_.skip[i], loose = skip * weights.loose_base, prefix = chart_.prefix[i];
    const std::ptrdiff_t cell = &chart_.at(kPaired, i, strip.first) - chart_.matrix[kPaired];
    const T* paired_row = chart_.matrix[kPaired] + cell - strip.first;
    const T* helix_row = chart_.matrix[kHelix] + cell - strip.first;
    T* probability_row = chart_.matrix[kProbability] + cell - strip.first;
    Column<T>* column = &column_at(chart_, strip.last);
    Carry carry;
    if (strip.last < chart_.last_partner(i)) carry = carries_[i % kBlock];
    Vec<T> total = total_;

    for (int j = strip.last & -kLanes<T>; j >= strip.first; j -= kLanes<T>, --column) {
      Pending<T, kLeft>& above = column->outside;
      const auto weight = [&](auto role) RFOLD_LAMBDA {
        return row.template weight<decltype(role)::value>(*column, j);
      };
      const Vec<T> trail = above.trail(above.one, carry.trail);
      const Vec<T> branch = trail + load(branch_splits + j);
      const Vec<T> exterior = weight(role<kExterior>) * prefix;
      const Vec<T> interior = carry.interior(weights, above.interior, column->skip, Vec<T>{});
      const Vec<T> helix = exterior * column->suffix + weight(role<kBranch>) * branch +
                           weight(role<kInteriorInner>) * interior;
      const Vec<T> paired = above.pair[0];
      const Vec<T> continued = weight(role<kPair>) * (paired + helix);
      const Vec<T> loops = weight(role<kPair>) * (paired + helix * weights.lone);
      const Vec<T> closing = loops * weight(role<kInteriorClose>);
      const Vec<T> helix_inside = load(helix_row + j);
      store(probability_row + j, paired * load(paired_row + j) + helix * helix_inside);
      total += continued + above.two;
      if constexpr (keep) {
        store(&chart_.at(kInnerOut, i, j), interior);
        store(&chart_.at(kMultiOneOut, i, j), above.one);
        store(&chart_.at(kTrailOut, i, j), trail);
        store(&chart_.at(kBranchesOut, i, j), branch);
        store(&chart_.at(kLoopOut, i, j), loops);
        store(&chart_.at(kContinueOut, i, j), continued);
      }

      const Vec<T> bulged = carry.bulge_right(continued * weight(role<kBulgeRight>));
      const Vec<T> mismatched = carry.mismatch(continued * weight(role<kMismatch>));
      above.pair[0] = carry.stack(continued * weight(role<kStack>) + bulged * column->skip) +
                      above.pair[1] * skip;
      above.pair[1] =
          carry.bulge_left(continued * weight(role<kBulgeLeft>) + mismatched * column->skip);
      push_row<T>(above.interior, closing, skip);
      above.one = above.one * loose + carry.open_ended(closing) * weights.open_ended;
      above.two = above.two * loose + carry.multi(loops * weight(role<kMultiClose>));
      above.extra += exterior * helix_inside;
    }
    total_ = total;
    if (strip.first > i + kMinSpan) carries_[i % kBlock] = carry;
  }

  Chart<T>& chart_;
  Vec<T> total_{};
  Carry carries_[kBlock];
};

}  // namespace rfold::RFOLD_LEVEL
