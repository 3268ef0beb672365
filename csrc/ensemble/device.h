// What the host asks of a GPU. The CUDA module implements it, so nothing here may need CUDA.
#pragma once

#include <functional>
#include <span>

#include "ensemble/chart.h"
#include "ensemble/stopwatch.h"

namespace rfold::ensemble {

// Stretches [starts[w], starts[w] + width), each wanted with its own partition function.
struct Windows {
  const std::int32_t* starts = nullptr;  // ascending
  int count = 0;
  int width = 1;
};

struct Job : Problem {
  Windows windows = {};
  bool every_pair = false;  // whether the host will read the matrix of probabilities
};

// On the host. The chart has `scale`, `suffix`, `paired`, `best` and `exponent`, and the rest only
// as far as its job's `every_pair` and `keep` ask.
template <class T>
struct Solved {
  std::size_t job;
  Chart<T> chart;
  const double* window_sums;
};

// Gets a batch that is not empty and lasts for the call. It must not call the device.
template <class T>
using Reader = std::function<void(std::span<Solved<T>>)>;

struct Order {
  std::span<const Job> jobs;
  std::size_t max_memory;  // for the batches under way; a larger job goes alone
  const std::atomic<bool>* cancelled;
  Stopwatch* stopwatch;
  Reader<float> read_single;
  Reader<double> read_double;
};

class Device {
 public:
  virtual ~Device() = default;
  // Hands each job's chart to a reader, except where `solve` in solver.h would return false. Any
  // number of threads may call it at once. It throws cuda::Failure.
  virtual void solve(const Order& order) = 0;

  std::atomic<std::size_t> charts{0};  // how many it has filled, in either precision
};

// The caller owns the result.
Device* open_device(const float* log_weights, int index);

}  // namespace rfold::ensemble
