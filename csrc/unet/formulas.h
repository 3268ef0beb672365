// The arithmetic of the fused norm and ReLU, for a vector of channels on the CPU or one on the GPU.
#pragma once

#include <cmath>
#include <cstddef>

#include "cuda/portable.h"

namespace rfold {

// The channel count must be a multiple of this, which every level's lane count divides.
inline constexpr std::size_t kChannelBlock = 16;

// Moments about any one pixel keep the variance from cancelling when the mean is large.
RFOLD_PORTABLE std::size_t pivot_pixel(std::size_t pixels) { return pixels / 3; }

// Below, d is an input less its channel's centre, and g is the output's gradient where the output
// is positive and 0 elsewhere.
template <class V>
struct Activation {
  V centre, scale, bias;

  RFOLD_PORTABLE V operator()(V d) const {
    const V value = d * scale + bias;
    return value < 0 ? V{} : value;
  }
  RFOLD_PORTABLE V passed(V d, V gradient) const { return d * scale + bias > 0 ? gradient : V{}; }
  RFOLD_PORTABLE V input_gradient(V d, V gradient, V slope, V offset) const {
    return passed(d, gradient) * scale - d * slope - offset;
  }
};

// Of d and d² going forward, and of g and g·d going back, over one channel of one image.
template <class Real>
struct Means {
  Real first = 0, second = 0;

  RFOLD_PORTABLE Real inverse_std(Real epsilon) const {
    const Real variance = second - first * first;
    return 1 / std::sqrt((variance < 0 ? 0 : variance) + epsilon);
  }
};

template <class Real>
struct ChannelGradients {
  Real weight, bias;   // for each pixel
  Real slope, offset;  // for input_gradient

  RFOLD_PORTABLE ChannelGradients(Means<Real> means, Real scale, Real inverse_std)
      : weight(means.second * inverse_std),
        bias(means.first),
        slope(scale * weight * inverse_std),
        offset(scale * bias) {}
};

}  // namespace rfold
