// The probability that a stretch of bases is wholly unpaired, summed over the loops that hold it.
//
// It reads a kept chart from any device, so it copies each row that it needs. The copies are fp64,
// because a long stretch's weight is outside the chart's range.
#pragma once

#include <limits>
#include <vector>

#include "ensemble/loops.h"
#include "ensemble/tiles.h"

namespace rfold::RFOLD_LEVEL {

template <class T>
class Accessibility {
 public:
  Accessibility(const Chart<T>& chart, int size)
      : chart_(chart),
        size_(size),
        width_(chart.span + 1 + 2 * kEdge),
        copies_(kCopies * width_),
        skip_(chart.length + kEdge) {
    std::copy_n(chart.skip, chart.length, skip_.begin());
    for (Sums* sums : {&closed_, &loose_, &hairpins_}) sums->resize(chart.length + kEdge);
    for (int right = size; right < kSide; ++right) right_sides_[right].resize(chart.length + kEdge);
  }

  // At t, for [t, t + size); NaN where that runs past the end, or t is not wanted.
  void run(float* result) {
    std::fill_n(result, chart_.length, std::numeric_limits<float>::quiet_NaN());
    const Range rows = chart_.outside_rows();
    for (int p = rows.from + 1; size_ < kSide && p < rows.from + kSide; ++p) copy_inner(p);
    for (int i = rows.from; i < rows.to; ++i) {
      const double* fillings = copy(kFillingOut, i, 0);
      add_hairpins(i, fillings);
      if (i + kMinSpan >= chart_.length) continue;
      add_loose(i);
      if (size_ < kSide) add_interior_loops(i, fillings);
      if (size_ == 1) add_helix_flaws(i, fillings);
    }
    const double loose = std::pow(double{chart_.weights->loose_base}, size_);
    for (int t = chart_.wanted.from; t < std::min(rows.to, chart_.length + 1 - size_); ++t) {
      double closed = closed_[t];
      for (int right = size_; right < kSide; ++right) {
        for (int j = t + size_; j <= t + right; ++j) closed += right_sides_[right][j];
      }
      double open = double{chart_.prefix[t]} * chart_.suffix[t + size_] + loose_[t] * loose;
      for (int base = t; base < t + size_; ++base) open *= skip_[base];
      result[t] = std::clamp(closed + open, 0.0, 1.0);
    }
  }

 private:
  using Sums = std::vector<double>;
  static constexpr int kStep = kLanes<double>;
  static constexpr int kEdge = 8 + kSide;  // how far past a row's ends a vector can read
  static constexpr int kOwnCopies = 3, kCopies = kOwnCopies + kSide;

  // Row i by column, between zeros. It lasts until the slot is used again.
  double* copy(Matrix matrix, int i, int slot) {
    double* row = row_in(slot, i);
    const int end = chart_.last_partner(i) + 1;
    int j = i + kMinSpan;
    while (j < end) {
      const int count = std::min(end, (j | (kPanel<T> - 1)) + 1) - j;
      const T* cells = &chart_.at(matrix, i, j);
      prefetch(cells + 4 * chart_.stride, count + 64 / sizeof(T));
      for (int at = 0; at < count; ++at) row[j + at] = cells[at];
      j += count;
    }
    std::fill(row + j, row + std::max(j, end + kEdge), 0.0);
    return row;
  }
  double* row_in(int slot, int i) { return copies_.data() + (slot * width_ + kEdge) - i; }
  void copy_inner(int p) { copy(kInner, p, kOwnCopies + p % kSide); }

  static void add_to(double* sums, Vec<double> terms) { store(sums, load(sums) + terms); }

  void add_hairpins(int i, const double* fillings) {
    const double* loops = copy(kHairpinLoop, i, 1);
    Vec<double> around{};
    // Nearer columns are too near for all the later rows too.
    for (int j = i + 1 + size_; j <= chart_.last_partner(i); j += kStep) {
      add_to(&hairpins_[j], load(loops + j) * load(fillings + j));
      around += load(&hairpins_[j]);
    }
    closed_[i + 1] += reduce_sum(around);
  }

  // In a multiloop or an open-ended interior loop: before a branch, and after the last.
  void add_loose(int i) {
    const int first = i + size_ + kMinSpan, last = chart_.last_partner(i);
    if (first > last) return;
    Vec<double> before{};
    for (const auto& [outside, inside] :
         {std::pair{kMultiOneOut, kMultiOne}, {kMultiTwoOut, kMultiTwo}}) {
      const double *outer = copy(outside, i, 1), *inner = copy(inside, i + size_, 2);
      for (int j = first; j <= last; j += kStep) before += load(outer + j) * load(inner + j);
    }
    loose_[i] += reduce_sum(before);
    const double *outer = copy(kTrailOut, i, 1), *inner = copy(kTrail, i, 2);
    for (int j = first; j <= last; j += kStep) {
      add_to(&loose_[j - size_ + 1], load(outer + j) * load(inner + j - size_));
    }
  }

  // Those with a weight for their shape.
  void add_interior_loops(int i, const double* fillings) {
    copy_inner(i + kSide);
    const Range partners{i + kMinSpan, chart_.last_partner(i) + 1};
    double* closing = row_in(1, i);
    std::fill(closing + partners.from, closing + partners.to + kStep, 0.0);
    for (const int j : mates_of(chart_, i, partners)) {
      closing[j] = fillings[j] * role_weight(chart_, kInteriorClose, i, j);
    }
    Vec<double> left_sides[kSide] = {};
    for (int right = 0; right < kSide; ++right) {
      const double* inner[kSide];
      double weights[kSide], run = 1;
      for (int left = 0; left < kSide; run *= skip_[i + ++left]) {
        inner[left] = row_in(kOwnCopies + (i + 1 + left) % kSide, i + 1 + left) - 1 - right;
        weights[left] = is_tabled_loop(left, right) ? chart_.weights->loop[left][right] * run : 0;
      }
      for (int j = partners.from + 2 + right; j < partners.to; j += kStep) {
        const Vec<double> outer = load(closing + j);
        Vec<double> sum{};
        unroll<kSide>([&](auto left) RFOLD_LAMBDA {
          const Vec<double> term = weights[left] * load(inner[left] + j);
          left_sides[left] += outer * term;
          sum += term;
        });
        if (right >= size_) add_to(&right_sides_[right][j], outer * sum);
        store(closing + j, outer * load(&skip_[j - 1 - right]));
      }
    }
    double longer = 0;
    for (int left = kSide - 1; left >= size_; --left) {
      closed_[i + 1 + left - size_] += longer += reduce_sum(left_sides[left]);
    }
  }

  // The single bases that a helix passes over.
  void add_helix_flaws(int i, const double* fillings) {
    const double* inner[] = {copy(kPaired, i + 1, 1), copy(kPaired, i + 2, 2)};
    double on_left = 0;
    for (const int j : mates_of(chart_, i, {i + kMinSpan, chart_.last_partner(i) + 1})) {
      const auto share = [&](int left, int right) RFOLD_LAMBDA {
        return fillings[j] * role_weight(chart_, kContinuations[left][right], i, j) *
               inner[left][j - 1 - right];
      };
      const double mismatch = share(1, 1) * skip_[i + 1] * skip_[j - 1];
      on_left += share(1, 0) * skip_[i + 1] + mismatch;
      closed_[j - 1] += share(0, 1) * skip_[j - 1] + mismatch;
    }
    closed_[i + 1] += on_left;
  }

  const Chart<T>& chart_;
  const int size_, width_;
  Sums copies_, skip_;
  Sums closed_;              // by t, the probability in hairpins and in loops with a shape
  Sums loose_;               // and in the others, before the stretch's own weight
  Sums hairpins_;            // by j, the probability of the hairpins that have opened so far
  Sums right_sides_[kSide];  // by the size of the 3' side and by j, that of the loops with a shape
};

}  // namespace rfold::RFOLD_LEVEL
