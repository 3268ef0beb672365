// A norm over each channel of each image, fused with a ReLU, on channels-last maps.
#pragma once

#include "unet/passes.h"

namespace rfold {

struct NormRelu {
  std::size_t images;
  Slab image;                  // the first; the others follow it in memory
  const float *weight, *bias;  // per channel
  float *mean, *inverse_std;   // per image and channel: forward writes them, backward reads them
  Level level;
  int threads;

  void forward(float epsilon) const;
  // `image.output` receives the input's gradient. The other two are per channel, and added to.
  void backward(float* weight_gradient, float* bias_gradient) const;
};

}  // namespace rfold
