#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "scan/regression.h"
#include "scan/repeats.h"
#include "scan/shuffle.h"

namespace py = pybind11;
using namespace rfold;
using namespace rfold::scan;

namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

Codes checked(const Array<std::uint8_t>& array) {
  const Codes codes(array.data(), array.size());
  std::uint8_t highest = 0;
  for (const std::uint8_t code : codes) highest = std::max(highest, code);
  if (highest > ensemble::kOtherBase) throw std::invalid_argument("codes run from 0 to 4");
  if (codes.size() > 1'000'000'000) throw std::invalid_argument("the sequence is too long");
  return codes;
}

const float* checked_layer(const Array<float>& weights, int inputs, int outputs) {
  if (weights.ndim() != 2 || weights.shape(0) != inputs + 1 || weights.shape(1) != outputs) {
    throw std::invalid_argument("a layer of the regression has the wrong shape");
  }
  return weights.data();
}

Array<float> describe_windows(const Array<std::uint8_t>& array, const Array<std::int32_t>& starts,
                              int window, int span) {
  const Codes codes = checked(array);
  const std::span<const std::int32_t> all(starts.data(), starts.size());
  const auto is_outside = [&](int start) {
    return start < 0 || start > std::ssize(codes) - window;
  };
  if (window < 2 || span < 1 || std::any_of(all.begin(), all.end(), is_outside)) {
    throw std::invalid_argument("windows must lie within the sequence");
  }
  Array<float> features({starts.size(), py::ssize_t{kFeatures}});
  float* rows = features.mutable_data();
  const py::gil_scoped_release release;
  Composition composition(codes, window, span);
  for (std::size_t row = 0; row < all.size(); ++row) {
    composition.describe(all[row], rows + row * kFeatures);
  }
  return features;
}

Array<float> regress_rows(const Array<float>& features, const Array<float>& first,
                          const Array<float>& second, const Array<float>& last) {
  if (features.ndim() != 2 || features.shape(1) != kFeatures) {
    throw std::invalid_argument("expected a row of features for each window");
  }
  const float* layers[] = {checked_layer(first, kFeatures, kHidden),
                           checked_layer(second, kHidden, kHidden),
                           checked_layer(last, kHidden, kOutputs)};
  const py::ssize_t rows = features.shape(0);
  Array<float> outputs({rows, py::ssize_t{kOutputs}});
  const float* from = features.data();
  float* to = outputs.mutable_data();
  const py::gil_scoped_release release;
  for (py::ssize_t row = 0; row < rows; ++row) {
    const auto values = regress(from + row * kFeatures, layers[0], layers[1], layers[2]);
    std::copy(values.begin(), values.end(), to + row * kOutputs);
  }
  return outputs;
}

Array<bool> tandem_repeats(const Array<std::uint8_t>& array) {
  const Codes codes = checked(array);
  Array<bool> marks(codes.size());
  bool* first = marks.mutable_data();
  const py::gil_scoped_release release;
  mark_repeats(codes, first);
  return marks;
}

Array<std::uint8_t> shuffles(const Array<std::uint8_t>& array, std::uint32_t count,
                             std::uint64_t seed) {
  const Codes codes = checked(array);
  Array<std::uint8_t> shuffled({std::size_t{count}, codes.size()});
  std::uint8_t* rows = shuffled.mutable_data();
  const py::gil_scoped_release release;
  Shuffler shuffler(codes, seed);
  for (std::size_t row = 0; row < count; ++row) shuffler.draw(rows + row * codes.size());
  return shuffled;
}

}  // namespace

PYBIND11_MODULE(_scan, module) {
  module.attr("FEATURES") = int{kFeatures};
  module.attr("ENTROPY") = int{kEntropy};
  module.attr("DEPENDENCE") = int{kDependence};
  module.attr("HIDDEN") = kHidden;
  module.attr("FLANK") = ensemble::kContextReach;
  module.attr("LONGEST_UNIT") = kLongestUnit;
  module.attr("SHORTEST_REPEAT") = kRepeatScore + 1;
  module.def("describe_windows", describe_windows);
  module.def("regress", regress_rows);
  module.def("tandem_repeats", tandem_repeats);
  module.def("shuffles", shuffles);
}
