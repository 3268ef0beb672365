// Between NumPy arrays and the ensemble's types, with the checks that keep the kernels in bounds.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "ensemble/fold.h"

namespace rfold::ensemble {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

// Without a span, time is cubic; with one, memory is the only limit.
inline constexpr int kMaxSpan = 15'000;
inline constexpr std::size_t kMaxLength = 1'000'000'000;

template <class T>
Array<T> to_array(std::vector<T>&& values) {
  auto* owned = new std::vector<T>(std::move(values));
  const py::capsule owner(owned, [](void* held) { delete static_cast<std::vector<T>*>(held); });
  return Array<T>(owned->size(), owned->data(), owner);
}

inline py::dict to_dict(Details&& details) {
  py::dict result;
  result["partners"] = to_array(std::move(details.partners));
  result["unpaired"] = to_array(std::move(details.unpaired));
  result["dense"] = to_array(std::move(details.dense));
  result["sparse"] = to_array(std::move(details.sparse));
  result["accessibility"] = to_array(std::move(details.accessibility));
  result["window_log_z"] = to_array(std::move(details.window_log_z));
  result["samples"] = details.samples;
  return result;
}

inline Problem problem_of(const std::uint8_t* codes, std::size_t length, int max_span, bool keep) {
  const int last = std::max(static_cast<int>(length), 1) - 1;
  return {codes, static_cast<int>(length), max_span ? std::min(max_span, last) : last, nullptr,
          keep};
}

inline Problem problem_of(const Array<std::uint8_t>& codes, int max_span, bool keep) {
  const std::size_t length = codes.size();
  if (std::any_of(codes.data(), codes.data() + length,
                  [](int code) { return code > kOtherBase; })) {
    throw std::invalid_argument("codes run from 0 to 4");
  }
  const Problem problem = problem_of(codes.data(), length, max_span, keep);
  if (max_span < 0 || length > kMaxLength || problem.span >= kMaxSpan) {
    throw std::invalid_argument("the sequence or the span is too long");
  }
  return problem;
}

// Codes, the starts of windows, their width, and how many bases at each end are only margin.
using Piece = std::tuple<Array<std::uint8_t>, Array<std::int32_t>, int, std::pair<int, int>>;

inline Job job_of(const Piece& piece, int max_span, bool keep) {
  const auto& [codes, window_starts, width, margins] = piece;
  Problem problem = problem_of(codes, max_span, keep);
  problem.wanted = {margins.first, problem.length - std::max(margins.second, 0)};
  if (std::min(margins.first, margins.second) < 0 || problem.wanted.from > problem.wanted.to) {
    throw std::invalid_argument("the margins must lie within the sequence");
  }
  const std::int32_t* starts = window_starts.data();
  const int count = window_starts.size();
  if (width < 1 || !std::is_sorted(starts, starts + count) ||
      (count && (starts[0] < 0 || starts[count - 1] > problem.length - width))) {
    throw std::invalid_argument("windows must ascend and lie within the sequence");
  }
  return {problem, {starts, count, width}};
}

// Valid while the caller holds `evidence`.
inline const Evidence* evidence_of(py::handle evidence, int length) {
  if (evidence.is_none()) return nullptr;
  if (!py::isinstance<Array<Evidence>>(evidence)) throw py::type_error("not an evidence array");
  const auto array = py::reinterpret_borrow<Array<Evidence>>(evidence);
  if (array.size() != length ||
      std::any_of(array.data(), array.data() + length,
                  [&](const Evidence& base) { return base.partner >= length; })) {
    throw std::invalid_argument("the evidence does not fit the sequence");
  }
  return array.data();
}

// Each table's offset and shape in the flat vector of parameters.
inline py::dict parameter_layout() {
  py::dict layout;
  const auto parameters = std::make_unique<Parameters<float>>();
  const auto add = [&]<class Table>(const char* name, const Table& table) {
    const auto shape = [&]<std::size_t... axis>(std::index_sequence<axis...>) {
      return py::make_tuple(std::extent_v<Table, axis>...);
    }(std::make_index_sequence<std::rank_v<Table>>{});
    layout[name] =
        py::make_tuple(reinterpret_cast<const float*>(&table) - parameters->data(), shape);
  };
  add("window", parameters->window);
  add("context", parameters->context);
  add("hairpin", parameters->hairpin);
  add("span", parameters->span);
  add("loop", parameters->loop);
  add("loose_base", parameters->loose_base);
  add("open_ended", parameters->open_ended);
  return layout;
}

}  // namespace rfold::ensemble
