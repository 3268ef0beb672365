// Between NumPy's arrays and the standard containers.
#pragma once

#include <pybind11/numpy.h>

#include <algorithm>
#include <span>
#include <vector>

namespace rfold::arrays {

// As an argument, takes an array of any type and order, copying it if need be.
template <class T>
using Array = pybind11::array_t<T, pybind11::array::c_style | pybind11::array::forcecast>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
Array<T> array_of(const std::vector<T>& values) {
  Array<T> array(values.size());
  std::copy(values.begin(), values.end(), array.mutable_data());
  return array;
}

}  // namespace rfold::arrays
