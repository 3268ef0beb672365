// Turns CUDA's failures into rfold_fast.cuda's errors.
#pragma once

#include <pybind11/pybind11.h>

#include "cuda/failure.h"

namespace rfold::cuda {

// For pybind11::register_local_exception_translator.
inline void translate_failure(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const char* kind = failure.out_of_memory ? "CudaMemoryError" : "CudaError";
    pybind11::set_error(pybind11::module_::import("rfold_fast.cuda").attr(kind), failure.what());
  }
}

}  // namespace rfold::cuda
