// Two steps: sum over each channel's pixels, then write. A block takes up to 128 bytes of channels
// in one chunk of an image's pixels. An image of one chunk needs one launch, and any other a launch
// for each step. Chunks are cut by size alone, so a result does not depend on the batch.
#include <algorithm>
#include <numeric>

#include "cuda/kernel.h"
#include "unet/cuda.h"
#include "unet/formulas.h"

namespace rfold::unet {
namespace {

#if defined(RFOLD_EMULATE_CUDA)
constexpr int kThreads = 32, kMostChunks = 3;
#else
constexpr int kThreads = 256, kMostChunks = 128;
#endif
constexpr int kMostLanes = 8, kPacksPerThread = 16, kInFlight = 4;
constexpr int kMostSums = 2 * 8 * kMostLanes;

// What a thread loads at once: adjacent channels of one pixel.
template <class T>
struct alignas(16) Pack {
  static constexpr int kCount = 16 / sizeof(T);
  T values[kCount];
};

struct Plan {
  int lanes;  // threads across a pixel
  int slabs;  // blocks across a pixel
  int chunks, chunk_pixels;
  bool sums, writes;
  float* partials;  // [image][slab][chunk][kMostSums]

  explicit Plan(const NormCall& call) : sums(true), writes(true), partials(nullptr) {
    const int packs = call.channels / (call.bf16 ? 8 : 4);
    lanes = std::gcd(packs, kMostLanes);
    slabs = packs / lanes;
    chunks = std::min(1 + (call.pixels - 1) / (kThreads / lanes * kPacksPerThread), kMostChunks);
    chunk_pixels = 1 + (call.pixels - 1) / chunks;
  }
  std::int64_t blocks(const NormCall& call) const {
    return std::int64_t{call.images} * slabs * chunks;
  }
};

// One thread's channels, in its share of a block's pixels.
template <class T, bool backward>
class Strip {
  static constexpr int kCount = Pack<T>::kCount;

 public:
  RFOLD_KERNEL_CODE Strip(const NormCall& call, const Plan& plan) : call_(call), plan_(plan) {
    // Writing on its own goes backwards, to begin with what the cache still holds.
    const int block = plan.sums ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
    const int slab = block % plan.slabs, image = block / plan.slabs / plan.chunks;
    chunk_ = block / plan.slabs % plan.chunks;
    lane_ = threadIdx.x % plan.lanes;
    channel_ = (slab * plan.lanes + lane_) * kCount;
    statistic_ = image * call.channels + channel_;
    origin_ = std::int64_t{image} * call.pixels * call.channels + channel_;
    partials_ = plan.partials + (std::int64_t{image} * plan.slabs + slab) * plan.chunks * kMostSums;
    const Pack<T> pivot = backward ? Pack<T>{} : *at(call.input, pivot_pixel(call.pixels));
    RFOLD_UNROLL
    for (int n = 0; n < kCount; ++n) {
      const float weight = call.weight[channel_ + n];
      unit_[n] = {backward ? statistic(0, n) : cuda::widen(pivot.values[n]),
                  backward ? weight * statistic(1, n) : weight, call.bias[channel_ + n]};
    }
  }

  RFOLD_KERNEL_CODE void sum() const {
    Means<float> sums[kCount];
    for_each_pixel([&](int, const Pack<T>& input, const Pack<T>& gradient) RFOLD_INLINE_LAMBDA {
      RFOLD_UNROLL
      for (int n = 0; n < kCount; ++n) {
        const float d = cuda::widen(input.values[n]) - unit_[n].centre;
        const float term = backward ? unit_[n].passed(d, cuda::widen(gradient.values[n])) : d;
        sums[n].first += term, sums[n].second += term * d;
      }
    });
    float* const shared = cuda::shared_memory<float>();
    const int pitch = kThreads + plan_.lanes;  // puts the sums below in different banks
    RFOLD_UNROLL
    for (int n = 0; n < kCount; ++n) {
      shared[2 * n * pitch + threadIdx.x] = sums[n].first;
      shared[(2 * n + 1) * pitch + threadIdx.x] = sums[n].second;
    }
    __syncthreads();
    for (int sum = threadIdx.x; sum < 2 * kCount * plan_.lanes; sum += kThreads) {
      partials_[chunk_ * kMostSums + sum] =
          total(shared + sum / plan_.lanes * pitch + lane_, kThreads / plan_.lanes, plan_.lanes);
    }
  }

  RFOLD_KERNEL_CODE void write() {
    float* const shared = cuda::shared_memory<float>();
    for (int sum = threadIdx.x; sum < 2 * kCount * plan_.lanes; sum += kThreads) {
      shared[sum] = total(partials_ + sum, plan_.chunks, kMostSums) / call_.pixels;
    }
    __syncthreads();
    float slope[kCount], offset[kCount];
    RFOLD_UNROLL
    for (int n = 0; n < kCount; ++n) {
      const float* sums = shared + 2 * n * plan_.lanes + lane_;
      const Means<float> means{sums[0], sums[plan_.lanes]};
      if constexpr (backward) {
        const ChannelGradients<float> of(means, unit_[n].scale, statistic(1, n));
        slope[n] = of.slope, offset[n] = of.offset;
        report(call_.affine_gradients, n, of.weight * call_.pixels, of.bias * call_.pixels);
      } else {
        const float inverse_std = means.inverse_std(call_.epsilon);
        unit_[n].centre += means.first, unit_[n].scale *= inverse_std;
        report(call_.statistics, n, unit_[n].centre, inverse_std);
      }
    }
    for_each_pixel(
        [&](int pixel, const Pack<T>& input, const Pack<T>& gradient) RFOLD_INLINE_LAMBDA {
          Pack<T> output;
          RFOLD_UNROLL
          for (int n = 0; n < kCount; ++n) {
            const float d = cuda::widen(input.values[n]) - unit_[n].centre;
            if constexpr (backward) {
              const float upstream = cuda::widen(gradient.values[n]);
              cuda::store_rounded(output.values + n,
                                  unit_[n].input_gradient(d, upstream, slope[n], offset[n]));
            } else {
              cuda::store_rounded(output.values + n, unit_[n](d));
            }
          }
          cuda::copy_wide(const_cast<Pack<T>*>(at(call_.output, pixel)), &output);
        });
  }

 private:
  RFOLD_KERNEL_CODE const Pack<T>* at(const void* maps, std::int64_t pixel) const {
    return reinterpret_cast<const Pack<T>*>(static_cast<const T*>(maps) + origin_ +
                                            pixel * call_.channels);
  }

  RFOLD_KERNEL_CODE float statistic(int which, int n) const {
    return call_.statistics[which * call_.images * call_.channels + statistic_ + n];
  }

  RFOLD_KERNEL_CODE void report(float* table, int n, float first, float second) const {
    if (chunk_ > 0 || int(threadIdx.x) != lane_) return;
    table[statistic_ + n] = first;
    table[call_.images * call_.channels + statistic_ + n] = second;
  }

  static RFOLD_KERNEL_CODE float total(const float* values, int count, int stride) {
    float sum = 0;
    for (int done = 0; done < count; done += 8) {
      RFOLD_UNROLL
      for (int n = 0; n < 8; ++n) sum += done + n < count ? values[(done + n) * stride] : 0;
    }
    return sum;
  }

  template <class Visit>
  RFOLD_KERNEL_CODE void for_each_pixel(Visit visit) const {
    const int step = kThreads / plan_.lanes;
    const int end = std::min((chunk_ + 1) * plan_.chunk_pixels, call_.pixels);
    for (int first = chunk_ * plan_.chunk_pixels + threadIdx.x / plan_.lanes; first < end;
         first += kInFlight * step) {
      Pack<T> inputs[kInFlight], gradients[kInFlight];
      RFOLD_UNROLL
      for (int n = 0; n < kInFlight; ++n) {
        const int pixel = std::min(first + n * step, end - 1);
        cuda::copy_wide(inputs + n, at(call_.input, pixel));
        if constexpr (backward) cuda::copy_wide(gradients + n, at(call_.gradient, pixel));
      }
      RFOLD_UNROLL
      for (int n = 0; n < kInFlight; ++n) {
        if (first + n * step < end) visit(first + n * step, inputs[n], gradients[n]);
      }
    }
  }

  const NormCall& call_;
  const Plan& plan_;
  int chunk_, lane_, channel_, statistic_;
  std::int64_t origin_;
  float* partials_;
  Activation<float> unit_[kCount];
};

template <class T, bool backward>
__global__ void __launch_bounds__(kThreads, backward ? 2 : 3)
    norm_kernel(const __grid_constant__ NormCall call, const __grid_constant__ Plan plan) {
  Strip<T, backward> strip(call, plan);
  if (plan.sums) strip.sum();
  if (plan.sums && plan.writes) __syncthreads();
  if (plan.writes) strip.write();
}

template <class T>
void launch_steps(const NormCall& call, Plan plan, cudaStream_t stream) {
  const auto kernel = call.gradient ? norm_kernel<T, true> : norm_kernel<T, false>;
  const cuda::Grid grid{plan.blocks(call), kThreads,
                        2 * Pack<T>::kCount * (kThreads + kMostLanes) * sizeof(float)};
  if (plan.chunks > 1) {
    plan.writes = false;
    cuda::launch(kernel, grid, stream, call, plan);
    plan.sums = false, plan.writes = true;
  }
  cuda::launch(kernel, grid, stream, call, plan);
}

}  // namespace

std::size_t workspace_bytes(const NormCall& call) {
  return Plan(call).blocks(call) * kMostSums * sizeof(float);
}

void run_on_device(const NormCall& call, void* workspace, void* stream) {
  Plan plan(call);
  plan.partials = static_cast<float*>(workspace);
  const auto launch = call.bf16 ? launch_steps<__nv_bfloat16> : launch_steps<float>;
  launch(call, plan, static_cast<cudaStream_t>(stream));
}

}  // namespace rfold::unet
