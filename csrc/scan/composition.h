// What the z-score regression knows of a window: all that a dinucleotide shuffle leaves as it is.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "ensemble/parameters.h"

namespace rfold::scan {

using Codes = std::span<const std::uint8_t>;

enum Feature : int {
  kDinucleotides = 0,  // 16 shares
  kEntropy = 16,       // of a base, given the one before, in bits
  kDependence,         // the mutual information of neighbours, in bits
  kLogWindow,
  kLogSpan,
  kSpanWaves,  // 4 sines and cosines of it, as the model's weights by span have bumps
  kLeftFlank = kSpanWaves + 4,
  kRightFlank,
  kFeatures,
};

// Describes windows of one size, fastest in ascending order. Unknown bases count as A.
class Composition {
 public:
  Composition(Codes codes, int window, int span)
      : codes_(codes),
        window_(window),
        log_window_(std::log(window)),
        log_span_(std::log(std::min(span + 1, window))),
        n_log_n_(window) {
    for (int n = 1; n < window; ++n) n_log_n_[n] = n * std::log2(n);
    for (int wave = 0; wave < 2; ++wave) {
      waves_[2 * wave] = std::sin(4 * (wave + 1) * log_span_);
      waves_[2 * wave + 1] = std::cos(4 * (wave + 1) * log_span_);
    }
  }

  void describe(int start, float* features) {
    slide_to(start);
    int firsts[4] = {}, seconds[4] = {};
    float joint = 0, first = 0, second = 0;
    const float share = 1.f / (window_ - 1), all = n_log_n_[window_ - 1];
    for (int pair = 0; pair < 16; ++pair) {
      features[kDinucleotides + pair] = counts_[pair] * share;
      firsts[pair / 4] += counts_[pair];
      seconds[pair % 4] += counts_[pair];
      joint += n_log_n_[counts_[pair]];
    }
    for (int base = 0; base < 4; ++base) {
      first += n_log_n_[firsts[base]];
      second += n_log_n_[seconds[base]];
    }
    features[kEntropy] = (first - joint) * share;
    features[kDependence] = (all - second) * share - features[kEntropy];
    features[kLogWindow] = log_window_;
    features[kLogSpan] = log_span_;
    std::copy_n(waves_, 4, features + kSpanWaves);
    features[kLeftFlank] = flank(start - 1, -1);
    features[kRightFlank] = flank(start + window_, 1);
  }

 private:
  int dinucleotide(int at) const { return (codes_[at] & 3) * 4 + (codes_[at + 1] & 3); }

  void slide_to(int start) {
    if (start < begin_ || start >= end_) {
      std::fill_n(counts_, 16, 0);
      begin_ = end_ = start;
    }
    for (; begin_ < start; ++begin_) --counts_[dinucleotide(begin_)];
    for (; end_ < start + window_ - 1; ++end_) ++counts_[dinucleotide(end_)];
  }

  // The model's weights look past a window's edge, and see A beyond a sequence's end. This is the
  // share of A in what they see, where each base counts half as much as the one before.
  float flank(int nearest, int direction) const {
    float share = 0;
    for (int distance = ensemble::kContextReach - 1; distance >= 0; --distance) {
      const int at = nearest + direction * distance;
      share = (share + (at < 0 || at >= std::ssize(codes_) || (codes_[at] & 3) == 0)) / 2;
    }
    return share;
  }

  Codes codes_;
  int window_;
  float log_window_, log_span_, waves_[4];
  std::vector<float> n_log_n_;
  int counts_[16] = {};
  int begin_ = 0, end_ = 0;  // of the dinucleotides that are counted
};

}  // namespace rfold::scan
