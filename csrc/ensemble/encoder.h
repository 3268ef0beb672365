// From bases to the table indices and the per-base factors that the passes read.
#pragma once

#include "ensemble/chart.h"
#include "simd/vec.h"

namespace rfold::RFOLD_LEVEL {

using namespace ensemble;

template <class T>
void encode(Chart<T>& chart) {
  const int length = chart.length;
  const std::uint8_t* codes = chart.codes;
  const Weights<T>& weights = *chart.weights;
  // As a neighbour, an unknown base or the end of the sequence reads as A.
  const auto letter = [&](int t) { return t < length ? codes[t] & 3 : 0; };

  unsigned around = 0;  // two bits a base, with t + 4 lowest
  for (int t = 0; t < 4; ++t) around = around << 2 | letter(t);
  const auto mer = [&](int first, int size) {
    return around >> 2 * (5 - first - size) & ((1u << 2 * size) - 1);
  };
  std::int32_t rank[4] = {};

  for (int t = 0; t < length; ++t) {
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
    for (int w = 0; w < kWindows; ++w) base.window[w] = mer(kWindowStarts[w], 4);
    for (int code = 0; code < 4; ++code) {
      base.rank[code] = rank[code];
      chart.mates[code][rank[code]] = t;
      static constexpr unsigned kMates[] = {0b1000, 0b0100, 0b1010, 0b0101};
      rank[code] += kMates[code] >> base.code & 1;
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
  for (int t = length; t <= chart.padded; ++t) {
    chart.bases[t] = Base{};
    chart.bases[t].code = kOtherBase;
    std::copy_n(rank, 4, chart.bases[t].rank);
    if (t < chart.padded) std::fill_n(chart.features[t], kFeatures, T{0});
  }
}

}  // namespace rfold::RFOLD_LEVEL
