// The passes over channels-last pixels that the fused norm and ReLU is made of.
#pragma once

#include <cstddef>

#include "simd/level.h"
#include "unet/formulas.h"

namespace rfold {

// A run of one image's pixels, in bf16 or fp32.
struct Slab {
  std::size_t pixels, channels;
  bool bf16;
  const void* input;
  const void* gradient;  // of the output; only for the backward passes
  void* output;          // may be `input`
};

// An Activation for each channel.
struct Affine {
  const float *centre, *scale, *bias;
};

// The sums are added to `first` and `second`. formulas.h defines d and g.
// clang-format off
RFOLD_PER_LEVEL(
  // Σ d and Σ d².
  void sum_moments(Slab slab, const float* centre, float* first, float* second);
  void write_activations(Slab slab, Affine affine);
  // Σ g and Σ g·d.
  void sum_gradients(Slab slab, Affine affine, float* first, float* second);
  void write_gradients(Slab slab, Affine affine, const float* slope, const float* offset);
)
// clang-format on

}  // namespace rfold
