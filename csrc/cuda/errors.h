// CUDA's error codes, as exceptions with messages that a user can act on.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "cuda/failure.h"

namespace rfold::cuda {

struct Error : Failure {
  explicit Error(cudaError_t code) : Failure(explain(code), code == cudaErrorMemoryAllocation) {}

 private:
  static std::string version_name(int version) {
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  }

  static std::string explain_driver() {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0) return "no CUDA device can be used: no NVIDIA driver is installed";
    return "the NVIDIA driver is too old: it supports CUDA " + version_name(driver) +
           ", and rfold_fast was built with CUDA " + version_name(CUDART_VERSION) +
           "; update the driver, or install rfold_fast again with an older nvcc";
  }

  static std::string explain(cudaError_t code) {
    switch (code) {
      case cudaErrorInsufficientDriver:
      case cudaErrorStubLibrary:
      case cudaErrorUnsupportedPtxVersion:
        return explain_driver();
      case cudaErrorNoDevice:
        return "no CUDA device was found; check nvidia-smi and CUDA_VISIBLE_DEVICES";
      case cudaErrorNoKernelImageForDevice:
        return "rfold_fast was not built for this GPU; by default it needs compute capability 7.5";
      case cudaErrorMemoryAllocation:
        return "the GPU is out of memory";
      default:
        return std::string("CUDA failed: ") + cudaGetErrorString(code);
    }
  }
};

inline void check(cudaError_t code) {
  if (code == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw Error(code);
}

}  // namespace rfold::cuda
