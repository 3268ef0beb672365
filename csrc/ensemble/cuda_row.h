// How the threads of a block share a row: thread t takes j = i + kMinSpan + t, and so on in steps
// of the block. A row has phases with a barrier after each. What a phase reads of a neighbouring
// column, only another phase writes.
#pragma once

#include "ensemble/cuda_sums.h"

namespace rfold::gpu {

// What Row::weight reads of column j.
template <class T>
struct Column {
  struct Pairable {
    int code;
    T weight;

    RFOLD_KERNEL_CODE T operator[](int mate) const { return can_pair(mate, code) ? weight : 0; }
  } pairable;
  T flank[kFlankRoles], suffix;
  int choice[kViews];

  RFOLD_KERNEL_CODE Column(const Task<T>& task, int j) : suffix(task.suffix[j + 1]) {
    const Look look = task.looks[j];
    unroll<kViews>([&](auto view) RFOLD_LAMBDA { choice[view] = look.choice[view]; });
    unroll<kFlankRoles>([&](auto role) RFOLD_LAMBDA { flank[role] = task.flank(role, j); });
    pairable = {look.code, task.scale[j] * task.flank(kFlankRoles, j) * flank[kPair]};
  }
};

// Where a block keeps its ring and lists.
template <class T>
struct BlockMemory {
  bool is_shared;  // a constant, so that the compiler can address shared memory
  T* words;

  RFOLD_KERNEL_CODE BlockMemory(const Task<T>& task, bool shared)
      : is_shared(shared), words(shared ? cuda::shared_memory<T>() : task.block_memory) {}
};

// The state of the columns that the current row covers. A column that the rows have left behind
// gives its place to a new one.
template <class T>
class Ring {
 public:
  RFOLD_KERNEL_CODE Ring(const Task<T>& task, BlockMemory<T> memory)
      : memory_(memory), skip_(task.skip), mask_(task.ring_mask) {}

  RFOLD_KERNEL_CODE T& operator()(int field, int j) const {
    const unsigned place = (j + kSide) & mask_;
    return memory_.is_shared ? (memory_.words + place * kFields)[field]
                             : tiled<kFields>(memory_.words, field, place);
  }

  RFOLD_KERNEL_CODE Recent<T> recent(int j) const {
    Recent<T> state;
    for_each_field(state, [&](int field, T& value) RFOLD_LAMBDA { value = (*this)(field, j); });
    return state;
  }
  RFOLD_KERNEL_CODE void set(int j, Recent<T> state) const {
    for_each_field(state, [&](int field, T& value) RFOLD_LAMBDA { (*this)(field, j) = value; });
  }
  RFOLD_KERNEL_CODE void set_terms(int j, const LoopWeights<T>& weights, const Recent<T>& state,
                                   T adjacent) const {
    unroll<kSide>([&](auto right) RFOLD_LAMBDA {
      (*this)(kTerms + right, j) =
          interior_term<right.value>(weights.loop, state.interior, adjacent);
    });
  }

  // Σ_n (field + n) of the column n + 1 steps from j, times the unpaired weights between the two,
  // by Horner's rule. Only `live` columns on that side have a state.
  template <int count>
  RFOLD_KERNEL_CODE T gather(int field, int j, int step, int live) const {
    T sum = 0;
    unroll<count>([&](auto back) RFOLD_LAMBDA {
      const int n = count - 1 - back, from = j + step * (n + 1);
      const T term = (*this)(field + n, from);  // the ring has room for it, live or not
      if (n < live) sum = back == 0 ? term : term + skip_[from] * sum;
    });
    return sum;
  }

 private:
  template <class Visit>
  RFOLD_KERNEL_CODE static void for_each_field(Recent<T>& state, Visit visit) {
    unroll<kSide>([&](auto row) RFOLD_LAMBDA { visit(kOlder + row, state.interior[row]); });
    visit(kNextPair, state.pair[0]);
    visit(kLaterPair, state.pair[1]);
    visit(kOne, state.one);
    visit(kTwo, state.two);
    visit(kExtra, state.extra);
  }

  BlockMemory<T> memory_;
  const T* skip_;
  int mask_;
};

// y[j] = x[j] + decay[j]·y[j - step] along a row, by doubling within groups of kBlock lanes. Such a
// group holds one scale, so the product of its decays stays in range as it does on the CPU.
template <int step, class T>
struct Trail {
  T sum = 0, reach = 0;  // x and decay at first, and zero past the row's end
  T exterior = 0;        // the inside pass also has a plain sum to take

  // The whole warp must call it.
  RFOLD_KERNEL_CODE void scan() {
    const int lane = threadIdx.x % kWarpSize;
    const int earlier = step > 0 ? lane % kBlock : kBlock - 1 - lane % kBlock;
    RFOLD_UNROLL
    for (int distance = 1; distance < kBlock; distance *= 2) {
      Trail other = *this;
      const int from = (lane - step * distance) & (kWarpSize - 1);
      if constexpr (step > 0) {
        cuda::shuffle_all(from, other.sum, other.reach, other.exterior);
      } else {
        cuda::shuffle_all(from, other.sum, other.reach);
      }
      if (distance > earlier) continue;
      sum += reach * other.sum, reach *= other.reach, exterior += other.exterior;
    }
  }
  RFOLD_KERNEL_CODE void save(const Ring<T>& ring, int j) const {
    ring(kTrailSum, j) = sum, ring(kTrailReach, j) = reach;
    if constexpr (step > 0) ring(kExteriorSum, j) = exterior;
  }

  // y[j], in the next phase, for the row's columns `first` to `last`.
  RFOLD_KERNEL_CODE static T finish(const Ring<T>& ring, int j, int first, int last) {
    const auto extend = [&](int at, T y) {
      return ring(kTrailSum, at) + ring(kTrailReach, at) * y;
    };
    T carry = 0;
    // The column at which each earlier group ends.
    RFOLD_ROLLED
    for (int end = step > 0 ? first + kBlock - 1 : last - (last - first) % kBlock;
         step * (j - end) > 0; end += step * kBlock) {
      carry = extend(end, carry);
    }
    return extend(j, carry);
  }
};

// Calls body(j) for this thread's columns, and scans the trails that it returns.
template <int step, class T, class Body>
RFOLD_KERNEL_CODE void scan_row(const Ring<T>& ring, int first, int last, Body body) {
  const int lane = threadIdx.x % kWarpSize;
  for (int j = first + threadIdx.x; j - lane <= last; j += blockDim.x) {
    Trail<step, T> trail;
    if (j <= last) trail = body(j);
    trail.scan();
    if (j <= last) trail.save(ring, j);
  }
}

}  // namespace rfold::gpu
