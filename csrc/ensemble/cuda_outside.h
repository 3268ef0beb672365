// The outside pass on the GPU: rows from the first to the last, threads along j.
#pragma once

#include "ensemble/cuda_row.h"

namespace rfold::gpu {

template <class T>
class Outside {
 public:
  RFOLD_KERNEL_CODE Outside(const Task<T>& task, const LoopWeights<T>& weights,
                            BlockMemory<T> memory)
      : task_(task), weights_(weights), ring_(task, memory), sums_(task, memory.words) {}

  RFOLD_KERNEL_CODE void run() {
    if (threadIdx.x == 0) {
      task_.prefix[0] = 1 / task_.suffix[0];
      // No pair ends this early, or anywhere in so narrow a band.
      const int unpaired = task_.span < kMinSpan ? task_.length : kMinSpan;
      for (int j = 0; j < unpaired; ++j) extend_prefix(j, 0);
    }
    __syncthreads();
    for (int i = 0; i + kMinSpan < task_.length; ++i) {
      const int first = i + kMinSpan, last = task_.last_partner(i);
      scan_row<-1>(ring_, first, last, [&](int j) RFOLD_LAMBDA { return fill_multi(i, j, last); });
      __syncthreads();
      sum_branches_after(i, last);
      list_branches_before(i + 1);
      __syncthreads();
      for (int j = first + threadIdx.x; j <= last; j += blockDim.x) fill_pair(i, j, last);
      __syncthreads();
    }
    // An inside value that mattered and underflowed has an outside value near the top of the range.
    if (!(total_ < kSafeRange<T>)) atomicMax(&task_.outcome->outside_failed, 1);
  }

 private:
  // `arrived` sums the pairs that end at j.
  RFOLD_KERNEL_CODE void extend_prefix(int j, T arrived) const {
    task_.prefix[j + 1] = arrived + task_.prefix[j] * task_.skip[j];
  }

  // Of the branches that end just before row i, how many start within reach of column j.
  RFOLD_KERNEL_CODE int branches_before(int i, int j) const {
    if (i <= kMinSpan) return 0;
    const int code = task_.looks[i - 1].code;
    return task_.rank(code, i - kMinSpan) - task_.rank(code, std::max(0, j - task_.span));
  }

  // Shortest first. The last threads do it, as they have the shortest sums in this phase.
  RFOLD_KERNEL_CODE void list_branches_before(int i) const {
    if (i + kMinSpan >= task_.length) return;
    const int count = branches_before(i, i + kMinSpan), code = task_.looks[i - 1].code;
    for (int n = blockDim.x - 1 - threadIdx.x; n < count; n += blockDim.x) {
      const int h = task_.mates[code][task_.rank(code, i - kMinSpan) - 1 - n];
      sums_.list(n, task_.cell(kBranches, h, i - 1), (h - i) * task_.stride);
    }
  }

  // What a pair of row i gains as a multiloop's first branch, from the branches to its right.
  RFOLD_KERNEL_CODE void sum_branches_after(int i, int last) const {
    const int first = i + kMinSpan, gap = 1 + kMinSpan;
    sums_.take_along(task_.mates_before(i, last + 1), gap, last - first, [&](int column) {
      return &task_.cell(kMulti, first + column + 1, first + column + gap);
    });
  }

  // Column j's state, with what the row above has sent it.
  RFOLD_KERNEL_CODE Recent<T> receive(int i, int j) const {
    const int live = i == 0 ? -1 : task_.last_partner(i - 1) - j;
    if (live < 0) return {};
    const Arrivals<T> arrived{ring_.template gather<2>(kSentStack, j, 1, live),
                              ring_.template gather<2>(kSentBulgeLeft, j, 1, live),
                              ring_.template gather<1>(kSentInterior, j, 1, live),
                              ring_.template gather<1>(kSentMulti, j, 1, live)};
    const T skip = task_.skip[i - 1];
    Recent<T> above = ring_.recent(j);
    descend(above, arrived, skip, skip * weights_.loose_base, weights_.open_ended);
    return above;
  }

  RFOLD_KERNEL_CODE Trail<-1, T> fill_multi(int i, int j, int last) const {
    if (task_.are_mates(i, j)) sums_.wanted(task_.mates_before(i, j)) = j - i - kMinSpan;
    const T splits = sums_.down(&task_.cell(kMultiTwoOut, i, j), branches_before(i, j));
    const T skip = task_.skip[i], decay = j < last ? task_.skip[j + 1] * weights_.loose_base : 0;
    Recent<T> above = receive(i, j);
    above.one += splits;
    above.two += splits;
    task_.cell(kMultiTwoOut, i, j) = sums_.row(j - i - kMinSpan) = above.two;
    if (j == last) sums_.row(j + 1 - i - kMinSpan) = 0;
    ring_.set_terms(j, weights_, above, 0);
    age_rows(above.interior, skip);
    ring_.set(j, above);
    return {above.one, decay};
  }

  RFOLD_KERNEL_CODE void fill_pair(int i, int j, int last) {
    const T splits = task_.are_mates(i, j) ? sums_.along(j - i - kMinSpan) : 0;
    const T trail = Trail<-1, T>::finish(ring_, j, i + kMinSpan, last);
    const T interior = ring_.template gather<kSide>(kTerms, j, 1, last - j);
    Recent<T> above = ring_.recent(j);
    const OutsideCell<T> cell =
        outside_cell(Row<T>(task_, i, j), task_.prefix[i], Column<T>(task_, j), j, trail + splits,
                     interior, task_.cell(kPaired, i, j), above);
    task_.cell(kProbability, i, j) = cell.probability;
    total_ += cell.filling + above.two;
    ring_(kOlder, j) = above.interior[0];
    ring_(kExtra, j) = above.extra;
    ring_(kSentStack, j) = cell.inward.stack;
    ring_(kSentBulgeRight, j) = cell.inward.bulge_right;
    ring_(kSentBulgeLeft, j) = cell.inward.bulge_left;
    ring_(kSentMismatch, j) = cell.inward.mismatch;
    ring_(kSentMulti, j) = cell.inward.multi;
    ring_(kSentInterior, j) = cell.inward.interior;
    if (j == i + kMinSpan) extend_prefix(j, above.extra);
    if (task_.keep) {
      task_.cell(kMultiOneOut, i, j) = above.one;
      task_.cell(kTrailOut, i, j) = trail;
      task_.cell(kFillingOut, i, j) = cell.filling;
    }
  }

  const Task<T>& task_;
  const LoopWeights<T>& weights_;
  const Ring<T> ring_;
  const Sums<T> sums_;
  T total_ = 0;
};

template <class T, bool shared>
__global__ void __launch_bounds__((kPromisedThreads<T, shared>), 1)
    outside(const Task<T>* __restrict__ tasks, const __grid_constant__ LoopWeights<T> weights) {
  const Task<T>& task = tasks[blockIdx.x];
  if (!task.outcome->inside_failed) Outside<T>(task, weights, {task, shared}).run();
}

}  // namespace rfold::gpu
