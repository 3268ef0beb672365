// The vectorised passes over a chart, one set per instruction set.
#pragma once

#include "ensemble/chart.h"
#include "simd/level.h"

namespace rfold {
namespace ensemble {

template <class T>
struct Kernels {
  Footprint footprint;
  void (*encode)(Chart<T>&);
  // Both return false if values left T's range. `rescale` chooses new scales.
  bool (*inside)(Chart<T>&, bool rescale);
  bool (*outside)(Chart<T>&);
  // Fills `paired` and `best` from the probabilities.
  void (*summarise)(Chart<T>&);
  // The scaled partition function of each window [starts[w], starts[w] + width); starts ascend.
  // It reads the inside values, so it must come before `outside`.
  void (*windows)(const Chart<T>&, const std::int32_t* starts, int count, int width, T* sums);
  // For each base, of the `size` bases from it on. The chart must be kept, on any device.
  void (*accessibility)(const Chart<T>&, int size, float* result);
};

}  // namespace ensemble

RFOLD_PER_LEVEL(template <class T> const ensemble::Kernels<T>& ensemble_kernels();)

}  // namespace rfold
