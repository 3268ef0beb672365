#pragma once

#if defined(RFOLD_EMULATE_CUDA)
#include "cuda/emulated_runtime.h"
#else
#include "cuda/errors.h"
#endif

namespace rfold::cuda {

// Makes a device current on this thread, then restores the one that the caller or torch had chosen.
class DeviceScope {
 public:
  explicit DeviceScope(int device) : device_(device) {
    check(cudaGetDevice(&before_));
    check(cudaSetDevice(device));
  }
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (before_ != device_) cudaSetDevice(before_);
  }

 private:
  int device_, before_ = 0;
};

}  // namespace rfold::cuda
