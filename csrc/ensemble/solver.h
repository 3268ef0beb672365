// Runs inside-outside in fp32, or again in fp64 where fp32's range is too small.
#pragma once

#include <memory>
#include <numbers>
#include <stdexcept>
#include <utility>
#include <vector>

#include "ensemble/decode.h"
#include "ensemble/device.h"
#include "ensemble/kernels.h"
#include "parallel/buffer.h"
#include "parallel/parallel_for.h"

namespace rfold::ensemble {

class Model {
 public:
  explicit Model(const float* log_weights)
      : single_(std::make_unique<Weights<float>>(log_weights)),
        double_(std::make_unique<Weights<double>>(log_weights)) {}

  template <class T>
  const Weights<T>* weights() const {
    if constexpr (sizeof(T) == 4) {
      return single_.get();
    } else {
      return double_.get();
    }
  }

 private:
  std::unique_ptr<Weights<float>> single_;
  std::unique_ptr<Weights<double>> double_;
};

// One thread's memory, kept from fold to fold.
struct Workspace {
  Buffer chart;
  std::vector<std::uint8_t> codes;
  std::vector<Pair> pairs, scratch;
  std::vector<std::int32_t> partners;
};

struct Context {
  const Model& model;
  Level level;
  Workspace& workspace;
  int threads;  // for one sequence, or to read a device's charts
  const std::atomic<bool>* cancelled;
  Stopwatch* stopwatch = nullptr;
  Device* device = nullptr;  // which only solve_each uses
  std::size_t device_memory = SIZE_MAX;

  void finished(Stage stage) const {
    if (stopwatch) stopwatch->lap(stage);
  }
  bool is_cancelled() const { return cancelled && *cancelled; }
};

template <class T>
const Kernels<T>& kernels_at(Level level) {
  return RFOLD_SELECT(level, ensemble_kernels<T>());
}

template <class T>
std::size_t lay_out(Chart<T>& chart, Level level, std::byte* memory) {
  return chart.lay_out(memory, kernels_at<T>(level).footprint);
}

inline std::size_t bytes_needed(const Problem& problem, Level level) {
  Chart<float> chart(problem);
  chart.threads = 0;  // their own sums are small, and a GPU has none
  return lay_out(chart, level, nullptr);
}

template <class T>
double log_z(const Chart<T>& chart) {
  return std::log(double{chart.suffix[0]}) - chart.exponent * std::numbers::ln2;
}

// The evidence with every demand to pair turned into a mere factor.
inline std::vector<Evidence> relax(const Problem& problem, float unpaired) {
  std::vector<Evidence> relaxed(problem.evidence, problem.evidence + problem.length);
  for (Evidence& base : relaxed) {
    if (base.is_open_demand()) base.unpaired = unpaired;
  }
  return relaxed;
}

template <class T, class Use, class Peek>
bool solve_in(const Context& context, const Problem& problem, Use& use, Peek& peek) {
  const Kernels<T>& kernels = kernels_at<T>(context.level);
  Chart<T> chart(problem);
  chart.weights = context.model.weights<T>();
  chart.threads = threads_worth(problem.span, context.threads);
  chart.cancelled = context.cancelled;
  lay_out(chart, context.level,
          context.workspace.chart.hold(lay_out(chart, context.level, nullptr)));
  kernels.encode(chart);
  context.finished(kEncode);
  const bool borrow_scales = has_open_demand(problem);
  if (borrow_scales) {
    const std::vector<Evidence> relaxed = relax(problem, 1);
    chart.evidence = relaxed.data();
    if (!kernels.inside(chart, true)) return false;
    chart.evidence = problem.evidence;
  }
  if (context.is_cancelled() || !kernels.inside(chart, !borrow_scales) || context.is_cancelled()) {
    return false;
  }
  context.finished(kInside);
  peek(std::as_const(chart));
  // Only a whole outside pass can tell if an underflow mattered, which it may have with such
  // scales.
  if (problem.wanted.to == 0 && std::abs(chart.exponent) > 90) chart.wanted.to = chart.length;
  if (!kernels.outside(chart) || context.is_cancelled()) return false;
  context.finished(kOutside);
  kernels.summarise(chart);
  use(std::as_const(chart));
  context.finished(kDecode);
  return true;
}

// Calls use(chart) once, or returns false: no structure is possible, the weights are beyond even
// fp64, or the fold was cancelled.
// peek(chart) runs earlier, while the inside values are whole.
template <class Use, class Peek>
bool solve(const Context& context, const Problem& problem, Use&& use, Peek&& peek) {
  if (context.device) throw std::logic_error("a job for the GPU has reached the CPU's kernels");
  return solve_in<float>(context, problem, use, peek) ||
         (!context.is_cancelled() && solve_in<double>(context, problem, use, peek));
}

template <class Use>
bool solve(const Context& context, const Problem& problem, Use&& use) {
  return solve(context, problem, use, [](const auto&) {});
}

// Calls use(index, chart, window_sums, workspace) for each job that can be solved. With a device,
// the calls come in any order and from several threads.
template <class Use>
void solve_each(const Context& context, std::span<const Job> jobs, Use&& use) {
  if (context.device) {
    constexpr int kCellsPerThread = 1 << 20, kCellsLikeABase = 16;
    std::vector<Workspace> spaces(context.threads);
    const auto read = [&]<class T>(std::span<Solved<T>> batch) {
      const Chart<T>& first = batch.front().chart;
      const int cells = first.matrix[kProbability] ? first.span : kCellsLikeABase;
      const double worth = 1.0 * batch.size() * first.length * cells / kCellsPerThread;
      const int threads = std::min<double>(context.threads, 1 + worth);
      parallel_for(batch.size(), threads, [&](std::size_t at, int worker) {
        auto& [index, chart, window_sums] = batch[at];
        chart.weights = context.model.weights<T>();
        if (!context.is_cancelled()) use(index, std::as_const(chart), window_sums, spaces[worker]);
      });
      context.finished(kDecode);
    };
    return context.device->solve(
        {jobs, context.device_memory, context.cancelled, context.stopwatch, read, read});
  }
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const Windows& windows = jobs[index].windows;
    std::vector<double> window_sums;
    solve(
        context, jobs[index],
        [&](const auto& chart) { use(index, chart, window_sums.data(), context.workspace); },
        [&]<class T>(const Chart<T>& chart) {
          std::vector<T> sums(windows.count);
          kernels_at<T>(context.level)
              .windows(chart, windows.starts, windows.count, windows.width, sums.data());
          window_sums.assign(sums.begin(), sums.end());
        });
  }
}

}  // namespace rfold::ensemble
