// How the threads of a block share a row: thread t takes j = i + kMinSpan + t, and so on in steps
// of the block. A row has two phases with a barrier after each. What a phase reads of a
// neighbouring column, only the other phase writes.
#pragma once

#include "ensemble/cuda_task.h"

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
    const auto flank_of = [&](std::ptrdiff_t role) { return task.flanks[role * task.length + j]; };
    const Look look = task.looks[j];
    unroll<kViews>([&](auto view) RFOLD_LAMBDA { choice[view] = look.choice[view]; });
    unroll<kFlankRoles>([&](auto role) RFOLD_LAMBDA { flank[role] = flank_of(role); });
    pairable = {look.code, task.scale[j] * flank_of(kFlankRoles) * flank[kPair]};
  }
};

// The state of the columns that the current row covers. A column that the rows have left behind
// gives its place to a new one.
template <class T>
class Ring {
 public:
  RFOLD_KERNEL_CODE explicit Ring(const Task<T>& task)
      : words_(task.ring ? task.ring : cuda::shared_memory<T>()),
        skip_(task.skip),
        mask_(task.ring_mask),
        size_(task.ring_size) {}

  RFOLD_KERNEL_CODE T& operator()(int field, int j) const {
    return words_[field * size_ + (j & mask_)];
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
      if (n < live)
        sum = back == 0 ? (*this)(field + n, from) : (*this)(field + n, from) + skip_[from] * sum;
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

  T* words_;
  const T* skip_;
  int mask_, size_;
};

// y[j] = x[j] + decay[j]·y[j - step] along a row, by doubling within groups of kBlock lanes. Such a
// group holds one scale, so the product of its decays stays in range as it does on the CPU.
template <int step, class T>
struct Trail {
  T sum = 0, reach = 0;  // x and decay at first, and zero past the row's end

  // The whole warp must call it.
  RFOLD_KERNEL_CODE void scan() {
    const int lane = threadIdx.x % kWarpSize;
    const int earlier = step > 0 ? lane % kBlock : kBlock - 1 - lane % kBlock;
    RFOLD_UNROLL
    for (int distance = 1; distance < kBlock; distance *= 2) {
      T other_sum = sum, other_reach = reach;
      cuda::shuffle_both(other_sum, other_reach, (lane - step * distance) & (kWarpSize - 1));
      if (distance <= earlier) sum += reach * other_sum, reach *= other_reach;
    }
  }
  RFOLD_KERNEL_CODE void save(const Ring<T>& ring, int j) const {
    ring(kTrailSum, j) = sum, ring(kTrailReach, j) = reach;
  }

  // y[j], in the next phase, for the row's columns `first` to `last`.
  RFOLD_KERNEL_CODE static T finish(const Ring<T>& ring, int j, int first, int last) {
    const auto extend = [&](int at, T y) {
      return ring(kTrailSum, at) + ring(kTrailReach, at) * y;
    };
    T carry = 0;
    // The column at which each earlier group ends.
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

template <class T>
struct Factors {
  T left, right;
};

// Σ left·right of factors(0) ... factors(count - 1). The loads go in groups, to hide their latency,
// and lanes with different counts stay in step, so that theirs coalesce.
template <class T, class Term>
RFOLD_KERNEL_CODE T sum_products(int count, Term factors) {
  constexpr int kInFlight = 8;
  T sum = 0;
  for (int done = 0; done < count; done += kInFlight) {
    Factors<T> loaded[kInFlight];
    unroll<kInFlight>([&](auto n) RFOLD_LAMBDA { loaded[n] = factors(min(done + n, count - 1)); });
    unroll<kInFlight>([&](auto n) RFOLD_LAMBDA {
      if (done + n < count) sum = std::fma(loaded[n].left, loaded[n].right, sum);
    });
  }
  return sum;
}

// The exterior loop from base i to `end`, given suffix(t) for the bases after i.
template <class T, class Suffix>
RFOLD_KERNEL_CODE T exterior_sum(const Task<T>& task, int i, int end, Suffix suffix) {
  const Mates mates = mates_of(task, i, {i + kMinSpan, min(task.last_partner(i) + 1, end)});
  const T paired = sum_products<T>(mates.size(), [&](int n) RFOLD_LAMBDA {
    const int j = mates.first[n];
    return Factors<T>{task.exterior(i, j), suffix(j + 1)};
  });
  return paired + task.skip[i] * suffix(i + 1);
}

}  // namespace rfold::gpu
