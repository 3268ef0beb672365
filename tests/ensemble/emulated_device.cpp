// The ensemble's CUDA code as a host library, for ctypes.
#include "ensemble/cuda.cu"

extern "C" auto ensemble_opener() { return &rfold::ensemble::open_device; }

extern "C" std::size_t exchange_free_bytes(std::size_t bytes) {
  return rfold::cuda::emulation::free_bytes.exchange(bytes);
}
