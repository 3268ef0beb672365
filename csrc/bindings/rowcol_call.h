// Reads a Row-Col call from Python, for the CPU's module and for CUDA's. rfold_fast.ops has checked
// the shapes and types.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>

#include "rowcol/call.h"

namespace rfold::rowcol {

// `buffer` is an address or a NumPy array.
inline void* address_of(pybind11::handle buffer) {
  if (PyLong_Check(buffer.ptr())) return PyLong_AsVoidPtr(buffer.ptr());
  return const_cast<void*>(buffer.cast<pybind11::array>().data());
}

// ops/calls.py describes the tuples.
inline Call read_call(int operation, const pybind11::tuple& settings, const pybind11::tuple& layout,
                      const pybind11::tuple& buffers) {
  const int size = layout[2].cast<int>();
  return {
      .operation = static_cast<Operation>(operation),
      .dtype = static_cast<Dtype>(layout[0].cast<int>()),
      .symmetry = static_cast<Symmetry>(settings[0].cast<int>()),
      .masking = static_cast<Masking>(settings[1].cast<int>()),
      .min_loop = std::min(settings[2].cast<int>(), size),
      .pair_types = settings[3].cast<int>(),
      .threshold = settings[4].cast<double>(),
      .batch = layout[1].cast<int>(),
      .size = size,
      .width = layout[3].cast<int>(),
      .batch_stride = layout[4].cast<std::int64_t>(),
      .row_stride = layout[5].cast<std::int64_t>(),
      .scores = address_of(buffers[0]),
      .bases = static_cast<const std::uint8_t*>(address_of(buffers[1])),
      .targets = static_cast<const std::int32_t*>(address_of(buffers[2])),
      .upstream = address_of(buffers[3]),
      .norms = address_of(buffers[4]),
      .out = address_of(buffers[5]),
  };
}

}  // namespace rfold::rowcol
