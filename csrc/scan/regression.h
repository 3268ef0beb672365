// A small network from a window's features to the mean and spread of its shuffles' log Z.
#pragma once

#include <array>
#include <cmath>

#include "scan/composition.h"

namespace rfold::scan {

inline constexpr int kHidden = 48;
inline constexpr int kOutputs = 2;

// `weights` has a row for each input, and then one of biases.
template <int Inputs, int Outputs>
std::array<float, Outputs> affine(const float* inputs, const float* weights) {
  std::array<float, Outputs> sums;
  std::copy_n(weights + Inputs * Outputs, Outputs, sums.begin());
  for (int input = 0; input < Inputs; ++input) {
    for (int output = 0; output < Outputs; ++output) {
      sums[output] += inputs[input] * weights[input * Outputs + output];
    }
  }
  return sums;
}

// A smooth rectifier that needs no exp.
inline std::array<float, kHidden> bend(std::array<float, kHidden> values) {
  for (float& value : values) value = (value + std::sqrt(value * value + 1)) / 2;
  return values;
}

inline std::array<float, kOutputs> regress(const float* features, const float* first,
                                           const float* second, const float* last) {
  const auto lower = bend(affine<kFeatures, kHidden>(features, first));
  const auto upper = bend(affine<kHidden, kHidden>(lower.data(), second));
  return affine<kHidden, kOutputs>(upper.data(), last);
}

}  // namespace rfold::scan
