// The inside pass on the GPU: rows from the last to the first, threads along j.
#pragma once

#include "ensemble/cuda_row.h"

namespace rfold::gpu {

template <class T>
class Inside {
 public:
  // A `relaxed` pass frees the bases that must pair with no given partner.
  RFOLD_KERNEL_CODE Inside(const Task<T>& task, const LoopWeights<T>& weights,
                           BlockMemory<T> memory, bool relaxed)
      : task_(task),
        weights_(weights),
        ring_(task, memory),
        sums_(task, memory.words),
        relaxed_(relaxed),
        rescale_(relaxed || !task.borrows_scales) {}

  RFOLD_KERNEL_CODE void run() {
    const bool leads = threadIdx.x == 0;
    if (leads) start_row(task_.length - 1, 1);
    __syncthreads();
    for (int i = task_.length - 1; i >= 0; --i) {
      const int first = i + kMinSpan, last = task_.last_partner(i);
      scan_row<1>(ring_, first, last, [&](int j) RFOLD_LAMBDA { return fill_pair(i, j); });
      __syncthreads();
      // The first warp has the shortest sums, so it has time for the exterior loop.
      if (leads) start_row(i - 1, exterior_loop(i, last));
      for (int j = first + threadIdx.x; j <= last; j += blockDim.x) fill_multi(i, j, last);
      __syncthreads();
    }
    if (!leads) return;
    if (rescale_) task_.outcome->exponent = exponent_;
    task_.outcome->inside_failed = !in_range_ || !is_safe(task_.suffix[0]);
    task_.outcome->outside_failed = false;
  }

 private:
  RFOLD_KERNEL_CODE T exterior_loop(int i, int last) const {
    T sum = task_.skip[i] * task_.suffix[i + 1];
    RFOLD_ROLLED
    for (int group = i + kMinSpan; group <= last; group += kBlock) {
      sum += ring_(kExteriorSum, min(group + kBlock - 1, last));
    }
    return sum;
  }

  // `suffix` is that of the bases after i.
  RFOLD_KERNEL_CODE void start_row(int i, T suffix) {
    task_.suffix[i + 1] = suffix;
    if (i < 0) return;
    T scale = rescale_ ? 1 : task_.scale[i];
    if (rescale_ && i % kBlock == kBlock - 1) {
      const int exponent = exponent_for(suffix);
      in_range_ &= is_safe(suffix);
      exponent_ += exponent;
      scale = std::scalbn(scale, exponent);
    }
    const bool weighed = task_.evidence && !(relaxed_ && task_.evidence[i].is_open_demand());
    task_.skip[i] = weighed ? scale * task_.evidence[i].unpaired : scale;
    task_.scale[i] = scale;
  }

  RFOLD_KERNEL_CODE Trail<1, T> fill_pair(int i, int j) const {
    const int live = j - 1 - (i + kMinSpan);  // the row below starts one column later
    const auto next = [&](Field field) {
      const T value = ring_(field, j - 1);
      return live > 0 ? value : 0;
    };
    const auto bulged = [&](Field field) {
      const T value = ring_(field, j - 2) * task_.skip[j - 1];
      return live > 1 ? value : 0;
    };
    const Fillings<T> inner{next(kSentStack),   next(kSentBulgeLeft),
                            bulged(kSentStack), bulged(kSentBulgeLeft),
                            next(kSentMulti),   ring_.template gather<kSide>(kTerms, j, -1, live)};
    const RowSkips<T> skips(task_.skip + i);
    const T decay = task_.skip[j] * weights_.loose_base;
    Recent<T> below = live < 0 ? Recent<T>{} : ring_.recent(j);
    age_rows(below.interior, skips.own);
    const Column<T> column(task_, j);
    const int place = task_.mates_before(i, j);
    const InsideCell<T> cell = inside_cell(Row<T>(task_, i, j), skips, column, j, inner, below);
    if (task_.are_mates(i, j)) {
      sums_.list(place, cell.branch, (j + 1 - i) * task_.stride);
    }
    ring_.set(j, below);
    task_.cell(kPaired, i, j) = cell.paired;
    task_.cell(kBranches, i, j) = cell.branch;
    if (task_.windows.count) task_.exterior(i, j) = cell.exterior;
    if (task_.keep) {
      task_.cell(kHairpinLoop, i, j) = cell.hairpin;
      task_.cell(kInner, i, j) = below.interior[0];
    }
    return {cell.branch, decay, cell.exterior * column.suffix};
  }

  RFOLD_KERNEL_CODE void fill_multi(int i, int j, int last) const {
    const T splits = sums_.down(&task_.cell(kMulti, i, j), task_.mates_before(i, j - kMinSpan));
    const T trail = Trail<1, T>::finish(ring_, j, i + kMinSpan, last);
    const T loose = task_.skip[i] * weights_.loose_base;
    Recent<T> state = ring_.recent(j);
    ring_(kOne, j) = state.one = state.one * loose + trail;
    ring_(kTwo, j) = state.two = state.two * loose + splits;
    ring_(kSentStack, j) = state.pair[0];
    ring_(kSentBulgeLeft, j) = state.pair[1];
    ring_(kSentMulti, j) = state.two;
    ring_.set_terms(j, weights_, state, state.one * weights_.open_ended);
    task_.cell(kMulti, i, j) = state.one + state.two;
    // The outside pass reads whole quads.
    for (int past = j + 1; j == last && (past - i - kMinSpan) % 4; ++past) {
      task_.cell(kMulti, i, past) = 0;
    }
    if (task_.keep) {
      task_.cell(kTrail, i, j) = trail;
      task_.cell(kMultiOne, i, j) = state.one;
      task_.cell(kMultiTwo, i, j) = state.two;
    }
  }

  const Task<T>& task_;
  const LoopWeights<T>& weights_;
  const Ring<T> ring_;
  const Sums<T> sums_;
  const bool relaxed_, rescale_;
  // Only the leading thread's count.
  bool in_range_ = true;
  int exponent_ = 0;
};

template <class T, bool shared>
__global__ void __launch_bounds__((kPromisedThreads<T, shared>), 1)
    inside(const Task<T>* __restrict__ tasks, const __grid_constant__ LoopWeights<T> weights) {
  const Task<T>& task = tasks[blockIdx.x];
  for (int relaxed = task.borrows_scales; relaxed >= 0; --relaxed) {
    Inside<T>(task, weights, {task, shared}, relaxed).run();
  }
}

}  // namespace rfold::gpu
