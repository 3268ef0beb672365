// The fused norm and ReLU on a GPU.
#pragma once

#include <cstddef>

namespace rfold::unet {

// Maps are channels-last and aligned to 16 bytes, with a multiple of kChannelBlock channels.
struct NormCall {
  int images, pixels, channels;
  int bf16;  // or else fp32
  float epsilon;
  const void* input;
  const void* gradient;  // of the output; null going forward
  void* output;          // not the input
  const float *weight, *bias;
  float* statistics;        // [mean, inverse std][image][channel]; written going forward
  float* affine_gradients;  // [weight, bias][image][channel]; written going back
};

std::size_t workspace_bytes(const NormCall& call);

// Queues the call on a cudaStream_t of the current device, and never waits for it.
void run_on_device(const NormCall& call, void* workspace, void* stream);

}  // namespace rfold::unet
