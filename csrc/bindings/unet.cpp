#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <stdexcept>

#include "unet/norm_relu.h"

namespace py = pybind11;

namespace {

using Floats = py::array_t<float, py::array::c_style>;

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

bool holds_bf16(const py::array& maps) { return maps.dtype().equal(py::dtype::of<std::int16_t>()); }

void check_alike(const py::array& maps, const py::array& model) {
  require(maps.ndim() == 4 && (maps.flags() & py::array::c_style) && maps.size() > 0,
          "maps must be contiguous (images, height, width, channels), and not empty");
  require(holds_bf16(maps) || maps.dtype().equal(py::dtype::of<float>()),
          "maps must be float32, or bfloat16 viewed as int16");
  require(maps.dtype().equal(model.dtype()) &&
              std::equal(maps.shape(), maps.shape() + 4, model.shape()),
          "all maps must have one shape and dtype");
}

rfold::NormRelu make_task(const py::array& input, py::array& output, const Floats& weight,
                          const Floats& bias, Floats& statistics, int threads) {
  check_alike(input, input);
  check_alike(output, input);
  const py::ssize_t images = input.shape(0), channels = input.shape(3);
  require(channels % rfold::kChannelBlock == 0, "channels must be a multiple of CHANNEL_BLOCK");
  require(weight.size() == channels && bias.size() == channels &&
              statistics.size() == 2 * images * channels,
          "weight, bias or statistics do not match the maps");
  const rfold::Slab image{.pixels = static_cast<std::size_t>(input.shape(1) * input.shape(2)),
                          .channels = static_cast<std::size_t>(channels),
                          .bf16 = holds_bf16(input),
                          .input = input.data(),
                          .gradient = nullptr,
                          .output = output.mutable_data()};
  return {.images = static_cast<std::size_t>(images),
          .image = image,
          .weight = weight.data(),
          .bias = bias.data(),
          .mean = statistics.mutable_data(),
          .inverse_std = statistics.mutable_data() + images * channels,
          .level = rfold::active_level(),
          .threads = std::max(threads, 1)};
}

Floats forward(py::array input, py::array output, Floats weight, Floats bias, float epsilon,
               int threads) {
  Floats statistics({py::ssize_t{2}, input.shape(0), weight.size()});
  const rfold::NormRelu task = make_task(input, output, weight, bias, statistics, threads);
  {
    py::gil_scoped_release release;
    task.forward(epsilon);
  }
  return statistics;
}

Floats backward(py::array input, py::array gradient, py::array output, Floats weight, Floats bias,
                Floats statistics, int threads) {
  rfold::NormRelu task = make_task(input, output, weight, bias, statistics, threads);
  check_alike(gradient, input);
  task.image.gradient = gradient.data();
  Floats gradients({py::ssize_t{2}, weight.size()});
  float* sums = gradients.mutable_data();
  std::fill_n(sums, gradients.size(), 0.0f);
  {
    py::gil_scoped_release release;
    task.backward(sums, sums + task.image.channels);
  }
  return gradients;
}

bool has_bf16() {
#if defined(__x86_64__)
  return rfold::active_level() == rfold::Level::avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

}  // namespace

PYBIND11_MODULE(_unet, module) {
  module.attr("CHANNEL_BLOCK") = rfold::kChannelBlock;
  module.def("has_bf16", has_bf16);
  module.def("norm_relu", forward);
  module.def("norm_relu_backward", backward);
}
