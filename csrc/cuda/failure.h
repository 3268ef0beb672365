// What a CUDA failure throws. It needs no CUDA header, so that any module can catch it.
#pragma once

#include <stdexcept>
#include <string>

namespace rfold::cuda {

struct __attribute__((visibility("default"))) Failure : std::runtime_error {
  bool out_of_memory;

  Failure(const std::string& message, bool out_of_memory)
      : std::runtime_error(message), out_of_memory(out_of_memory) {}
};

}  // namespace rfold::cuda
