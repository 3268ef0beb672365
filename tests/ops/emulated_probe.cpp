// Small kernels that test the emulation itself. With an argument, a barrier is left out.
#include <string>

#include "cuda/kernel.h"

using namespace rfold::cuda;

enum class Fault { none, warp, block, grid };

// Each block writes the sum of its thread numbers.
__global__ void add_up(int* sums, Fault fault) {
  int* shared = shared_memory<int>();
  shared[threadIdx.x] = threadIdx.x;
  if (fault == Fault::warp) __ballot_sync(kWholeWarp, true);
  if (fault != Fault::warp) __syncwarp();
  int sum = shared[threadIdx.x ^ 1];
  for (int bit = 1; bit < kWarpSize; bit *= 2) sum += __shfl_xor_sync(kWholeWarp, sum, bit);
  if (threadIdx.x % kWarpSize == 0) shared[64 + threadIdx.x / kWarpSize] = sum;
  if (fault != Fault::block) __syncthreads();
  if (threadIdx.x == 0) sums[fault == Fault::grid ? 0 : blockIdx.x] = shared[64] + shared[65];
}

int main(int count, char** arguments) {
  const auto fault = static_cast<Fault>(count > 1 ? std::stoi(arguments[1]) : 0);
  int sums[3] = {};
  launch(add_up, {3, 64, 66 * sizeof(int)}, nullptr, &sums[0], fault);
  std::printf("%d %d %d\n", sums[0], sums[1], sums[2]);
}
