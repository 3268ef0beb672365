// The light kernels before and after the two passes: encoding, windows' sums and the summary.
#pragma once

#include "ensemble/cuda_task.h"
#include "ensemble/encoder.h"

namespace rfold::gpu {

using Ranks = std::int32_t[4];

// Each thread encodes a run of the bases. It needs a Ranks of shared memory for each.
template <class T>
__global__ void __launch_bounds__(kMostThreads<T>, 1) encode(const Task<T>* __restrict__ tasks) {
  const Task<T>& task = tasks[blockIdx.x];
  const int thread = threadIdx.x, threads = blockDim.x, length = task.length;
  const int run = (length + threads - 1) / threads;
  const Range own{min(thread * run, length), min((thread + 1) * run, length)};
  Ranks* counts = cuda::shared_memory<Ranks>();
  for (int code = 0; code < 4; ++code) {
    int count = 0;
    for (int t = own.from; t < own.to; ++t) count += is_mate(code, task.codes[t]);
    counts[thread][code] = count;
  }
  __syncthreads();
  Ranks rank = {};
  for (int earlier = 0; earlier < thread; ++earlier) {
    unroll<4>([&](auto code) RFOLD_LAMBDA { rank[code] += counts[earlier][code]; });
  }
  encode_bases(task, own, rank);
  if (thread == threads - 1) encode_end(task, rank);
  __syncthreads();
  // What the passes read along a row, laid out along it.
  for (int j = thread; j < length; j += threads) {
    const Base& base = task.bases[j];
    task.looks[j] = {base.code, {base.choice[0], base.choice[1], base.choice[2]}};
    task.column[j] = j - kMinSpan;
    for (int role = 0; role < kFlankRoles; ++role) {
      task.flank(role, j) = task.features[j][kFlankRoles + role];
    }
    task.flank(kFlankRoles, j) = task.evidence ? task.evidence[j].closes : 1;
  }
  for (int t = thread; t <= length; t += threads) {
    for (int code = 0; code < 4; ++code) task.rank(code, t) = task.bases[t].rank[code];
    task.rank(kOtherBase, t) = 0;
  }
}

// The exterior loop from base i to `end`, given suffix(t) for the bases after i.
template <class T, class Suffix>
RFOLD_KERNEL_CODE T exterior_sum(const Task<T>& task, int i, int end, Suffix suffix) {
  const Mates mates = mates_of(task, i, {i + kMinSpan, min(task.last_partner(i) + 1, end)});
  T sum = task.skip[i] * suffix(i + 1);
  // The loads go in groups, to hide their latency.
  for (int done = 0; done < mates.size(); done += 8) {
    unroll<8>([&](auto n) RFOLD_LAMBDA {
      const int j = mates.first[min(done + n, mates.size() - 1)];
      const T weight = task.exterior(i, j), rest = suffix(j + 1);
      if (done + n < mates.size()) sum = std::fma(weight, rest, sum);
    });
  }
  return sum;
}

// The exterior recursion again, with one window in each thread. It must come before `outside`.
template <class T>
__global__ void __launch_bounds__(kMostThreads<T>, 1)
    sum_windows(const Task<T>* __restrict__ tasks) {
  const Task<T>& task = tasks[blockIdx.x];
  const int count = task.outcome->inside_failed ? 0 : task.windows.count;
  const std::ptrdiff_t busy = min(count, blockDim.x);
  for (int window = threadIdx.x; window < count; window += blockDim.x) {
    const int start = task.windows.starts[window], end = start + task.windows.width;
    const auto suffix = [&](int t) RFOLD_LAMBDA -> T& {
      return task.window_suffixes[(t - start) * busy + threadIdx.x];
    };
    suffix(end) = 1;
    for (int i = end - 1; i >= start; --i) suffix(i) = exterior_sum(task, i, end, suffix);
    task.window_sums[window] = suffix(start);
  }
}

// A base's pairs with those on one side. Of equally probable ones, the first is best.
template <class T>
struct Side {
  T sum = 0, most = 0;
  int best = 0;

  template <class Probability>
  RFOLD_KERNEL_CODE Side(Mates mates, Probability probability_with) {
    for (const int mate : mates) {
      const T probability = probability_with(mate);
      sum += probability;
      if (probability > most) most = probability, best = mate;
    }
  }
};

// Fills `paired`, and the row and column maxima of Row-Col Argmax.
template <class T>
__global__ void __launch_bounds__(kMostThreads<T>, 1) summarise(const Task<T>* __restrict__ tasks) {
  const Task<T>& task = tasks[blockIdx.x];
  if (task.outcome->inside_failed) return;
  for (int t = threadIdx.x; t < task.length; t += blockDim.x) {
    const Side<T> opener(mates_of(task, t, {t + kMinSpan, task.last_partner(t) + 1}),
                         [&](int j) { return task.cell(kProbability, t, j); });
    const Side<T> closer(mates_of(task, t, {std::max(0, t - task.span), t - kMinSpan + 1}),
                         [&](int i) { return task.cell(kProbability, i, t); });
    task.paired[t] = opener.sum + closer.sum;
    task.best.as_opener[t] = opener.most;
    task.best.as_closer[t] = closer.most;
    task.best.opener[t] = closer.best;
  }
}

}  // namespace rfold::gpu
