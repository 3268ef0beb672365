// The norm's CUDA kernels as a host library for ctypes, or as a program for a sanitizer to watch.
#include "unet/cuda_norm.cu"

using rfold::unet::NormCall;

extern "C" std::size_t norm_workspace(const NormCall* call) { return workspace_bytes(*call); }

extern "C" void norm_relu(const NormCall* call, void* workspace) {
  run_on_device(*call, workspace, nullptr);
}

int main() {
  constexpr int kImages = 2, kChannels = 48;
  for (const int bf16 : {0, 1}) {
    for (const int pixels : {25, 301}) {  // one launch, and two
      std::vector<float> input(kImages * pixels * kChannels >> bf16, 1), output(input);
      std::vector<float> affine(kChannels, 1), statistics(2 * kImages * kChannels),
          sums(statistics);
      NormCall call{kImages,       pixels,        kChannels,         bf16,
                    1e-5f,         input.data(),  nullptr,           output.data(),
                    affine.data(), affine.data(), statistics.data(), sums.data()};
      std::vector<std::byte> workspace(norm_workspace(&call));
      norm_relu(&call, workspace.data());
      call.gradient = input.data();
      norm_relu(&call, workspace.data());
    }
  }
}
