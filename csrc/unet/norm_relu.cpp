#include "unet/norm_relu.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "parallel/parallel_for.h"

namespace rfold {
namespace {

// Slabs are cut by size alone and summed in order, so results do not depend on the thread count.
constexpr std::size_t kSlabValues = 1 << 16;
constexpr std::size_t kValuesPerThread = 1 << 20;

std::size_t slab_pixels(const Slab& image) { return kSlabValues / image.channels + 1; }

std::size_t slab_count(const Slab& image) {
  return (image.pixels + slab_pixels(image) - 1) / slab_pixels(image);
}

// Calls pass(slab, where its image's per-channel values start, the slab's index).
template <class Pass>
void for_each_slab(const NormRelu& task, Pass pass) {
  const Slab& image = task.image;
  const std::size_t slabs = slab_count(image);
  const std::size_t worthwhile = task.images * image.pixels * image.channels / kValuesPerThread;
  const int threads = static_cast<int>(std::min<std::size_t>(task.threads, worthwhile));
  parallel_for(task.images * slabs, threads, [&](std::size_t index, int) {
    const std::size_t owner = index / slabs, first = index % slabs * slab_pixels(image);
    const std::size_t bytes =
        (owner * image.pixels + first) * image.channels * (image.bf16 ? 2 : 4);
    Slab slab = image;
    slab.pixels = std::min(slab_pixels(image), image.pixels - first);
    slab.input = static_cast<const char*>(image.input) + bytes;
    slab.output = static_cast<char*>(image.output) + bytes;
    if (image.gradient) slab.gradient = static_cast<const char*>(image.gradient) + bytes;
    pass(slab, owner * image.channels, index);
  });
}

// Runs a summing pass, and returns its two means for each image and channel.
template <class Pass>
std::vector<Means<double>> average(const NormRelu& task, Pass pass) {
  const std::size_t channels = task.image.channels, slabs = slab_count(task.image);
  std::vector<float> first(task.images * slabs * channels), second(first.size());
  for_each_slab(task, [&](Slab slab, std::size_t start, std::size_t index) {
    pass(slab, start, &first[index * channels], &second[index * channels]);
  });
  std::vector<Means<double>> means(task.images * channels);
  const double share = 1.0 / task.image.pixels;
  for (std::size_t index = 0; index < task.images * slabs; ++index) {
    Means<double>* of_image = &means[index / slabs * channels];
    for (std::size_t channel = 0; channel < channels; ++channel) {
      of_image[channel].first += share * first[index * channels + channel];
      of_image[channel].second += share * second[index * channels + channel];
    }
  }
  return means;
}

std::vector<float> scales_of(const NormRelu& task) {
  std::vector<float> scales(task.images * task.image.channels);
  for (std::size_t at = 0; at < scales.size(); ++at) {
    scales[at] = task.weight[at % task.image.channels] * task.inverse_std[at];
  }
  return scales;
}

float value_at(const Slab& image, std::size_t at) {
  if (!image.bf16) return static_cast<const float*>(image.input)[at];
  const std::uint32_t half = static_cast<const std::uint16_t*>(image.input)[at];
  return std::bit_cast<float>(half << 16);
}

}  // namespace

void NormRelu::forward(float epsilon) const {
  const std::size_t channels = image.channels;
  for (std::size_t at = 0; at < images * channels; ++at) {
    const std::size_t pixel = at / channels * image.pixels + pivot_pixel(image.pixels);
    mean[at] = value_at(image, pixel * channels + at % channels);
  }
  const auto moments = average(*this, [&](Slab slab, std::size_t start, auto... sums) {
    RFOLD_SELECT(level, sum_moments)(slab, mean + start, sums...);
  });
  for (std::size_t at = 0; at < moments.size(); ++at) {
    mean[at] += moments[at].first;
    inverse_std[at] = moments[at].inverse_std(epsilon);
  }
  const std::vector<float> scales = scales_of(*this);
  for_each_slab(*this, [&](Slab slab, std::size_t start, std::size_t) {
    RFOLD_SELECT(level, write_activations)(slab, {mean + start, &scales[start], bias});
  });
}

void NormRelu::backward(float* weight_gradient, float* bias_gradient) const {
  const std::vector<float> scales = scales_of(*this);
  const auto affine = [&](std::size_t start) { return Affine{mean + start, &scales[start], bias}; };
  const auto means = average(*this, [&](Slab slab, std::size_t start, auto... sums) {
    RFOLD_SELECT(level, sum_gradients)(slab, affine(start), sums...);
  });
  std::vector<float> slopes(means.size()), offsets(means.size());
  for (std::size_t at = 0; at < means.size(); ++at) {
    const ChannelGradients<double> of(means[at], scales[at], inverse_std[at]);
    weight_gradient[at % image.channels] += of.weight * image.pixels;
    bias_gradient[at % image.channels] += of.bias * image.pixels;
    slopes[at] = of.slope, offsets[at] = of.offset;
  }
  for_each_slab(*this, [&](Slab slab, std::size_t start, std::size_t) {
    RFOLD_SELECT(level, write_gradients)(slab, affine(start), &slopes[start], &offsets[start]);
  });
}

}  // namespace rfold
