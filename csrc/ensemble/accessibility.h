// The probability that a stretch of bases is wholly unpaired, summed over the loops that hold it.
#pragma once

#include <limits>
#include <vector>

#include "ensemble/loops.h"

namespace rfold::ensemble {

// At t, for [t, t + size); NaN where that runs past the end.
template <class T>
std::vector<float> accessibility(const Chart<T>& chart, int size) {
  constexpr double kNegligible = 1e-10;
  std::vector<double> change(chart.length + 1);
  const auto add_gap = [&](int first, int bases, double probability) {
    if (bases < size) return;
    change[first] += probability;
    change[first + bases - size + 1] -= probability;
  };
  for_each_pair(chart, kNegligible, [&](int i, int j, T) {
    const auto add_gaps = [&](const Filling& filling, T weight) {
      const double probability = weight * chart.at(kFillingOut, i, j);
      add_gap(i + 1, filling.role == kHairpin ? j - i - 1 : filling.left, probability);
      add_gap(j - filling.right, filling.right, probability);
    };
    for_each_filling(chart, i, j, add_gaps, size);
  });
  for_each_loose_stretch(chart, size, [&](int t, double share) { add_gap(t, size, share); });

  std::vector<float> result(chart.length, std::numeric_limits<float>::quiet_NaN());
  double enclosed = 0;
  for (int t = 0; t + size <= chart.length; ++t) {
    enclosed += change[t];
    const double exterior = run_weight(chart, t, size) * chart.prefix[t] * chart.suffix[t + size];
    result[t] = std::clamp(std::max(enclosed, 0.0) + exterior, 0.0, 1.0);
  }
  return result;
}

}  // namespace rfold::ensemble
