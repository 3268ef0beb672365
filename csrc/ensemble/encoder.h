// From bases to the table indices and the per-base factors that the passes read.
#pragma once

#include "ensemble/cell.h"

namespace rfold::RFOLD_LEVEL {

// 1 if `code`, which is no unknown base, can pair with `other`.
RFOLD_KERNEL_CODE int is_mate(int code, int other) {
  constexpr unsigned kMates = 0x05'0a'04'08;
  return kMates >> (8 * code + other) & 1;
}

// Encodes a range of the bases, and takes `rank` from its start to its end.
template <class T>
RFOLD_KERNEL_CODE void encode_bases(const Chart<T>& chart, Range range, std::int32_t (&rank)[4]) {
  const int length = chart.length;
  const std::uint8_t* codes = chart.codes;
  const Weights<T>& weights = *chart.weights;
  // As a neighbour, an unknown base or the end of the sequence reads as A.
  const auto letter = [&](int t) { return t >= 0 && t < length ? codes[t] & 3 : 0; };

  unsigned around = 0;  // two bits a base, with t + 4 lowest
  for (int t = range.from - 4; t < range.from + 4; ++t) around = around << 2 | letter(t);
  const auto mer = [&](int first, int size) {
    return around >> 2 * (5 - first - size) & ((1u << 2 * size) - 1);
  };

  for (int t = range.from; t < range.to; ++t) {
    around = around << 2 | letter(t + 4);

    Base base;
    base.code = codes[t];
    const int keto = (mer(0, 1) & 2) * 2;
    base.choice[kInward] = keto + mer(-1, 1);
    base.choice[kOutward] = keto + mer(1, 1);
    base.choice[kSkipping] = keto + mer(-2, 1);
    base.inward = mer(0, 3);
    base.outward = mer(-2, 3);
    base.hairpin = mer(0, 5);
    unroll<kWindows>([&](auto w) RFOLD_LAMBDA {
      constexpr int start = kWindowStarts[w];
      base.window[w] = mer(start, 4);
    });
    for (int code = 0; code < 4; ++code) {
      base.rank[code] = rank[code];
      // The CPU saves a branch by writing ahead. On the GPU that is another thread's place.
      if (kLanes<T> > 1 || is_mate(code, base.code)) chart.mates[code][rank[code]] = t;
      rank[code] += is_mate(code, base.code);
    }
    chart.bases[t] = base;

    for (int slot = 0; slot < kFeatures; slot += kLanes<T>) {
      Vec<T> factors = splat(T{1});
      for (int w = 0; w < kWindows; ++w) factors *= load(&weights.window[w][base.window[w]][slot]);
      store(&chart.features[t][slot], factors);
    }
    for (int role = kPair + 1; chart.evidence && role < kStack; ++role) {
      chart.features[t][role] *= chart.evidence[t].borders;
      chart.features[t][kFlankRoles + role] *= chart.evidence[t].borders;
    }
  }
}

// Fills the chart's padding, and one base more, with unknown bases.
template <class T>
RFOLD_KERNEL_CODE void encode_end(const Chart<T>& chart, const std::int32_t (&rank)[4]) {
  for (int t = chart.length; t <= chart.padded; ++t) {
    chart.bases[t] = Base{};
    chart.bases[t].code = kOtherBase;
    for (int code = 0; code < 4; ++code) chart.bases[t].rank[code] = rank[code];
    for (int slot = 0; t < chart.padded && slot < kFeatures; ++slot) chart.features[t][slot] = 0;
  }
}

}  // namespace rfold::RFOLD_LEVEL
