// The cubic sums. What a row's columns have in common is listed once, in the block's own memory, so
// that a term costs a thread one load and little else.
#pragma once

#include "ensemble/cuda_task.h"

namespace rfold::gpu {

template <class Item>
struct alignas(16) Quad {
  Item items[4];
};

// A lane's loads go in rounds, to hide their latency. The lists are long enough for a whole round
// past any count, and hold finite numbers there.
template <class T>
class Sums {
  static constexpr int kQuads = kInFlight<T> / 4;

 public:
  // Follow it with a barrier.
  RFOLD_KERNEL_CODE Sums(const Task<T>& task, T* memory)
      : factors_(memory + kFields * task.ring_size),
        row_(factors_ + task.list_size()),
        parts_(reinterpret_cast<Quad<T>*>(row_ + task.list_size())),
        offsets_(reinterpret_cast<int*>(parts_ + task.list_size())),
        wanted_(offsets_ + task.list_size()) {
    for (int n = threadIdx.x; n < task.list_size(); n += blockDim.x) {
      factors_[n] = row_[n] = 0, offsets_[n] = 0;
    }
  }

  RFOLD_KERNEL_CODE void list(int n, T factor, int offset) const {
    factors_[n] = factor, offsets_[n] = offset;
  }

  // Σ factor·column[offset] over the first `count` of the list.
  RFOLD_KERNEL_CODE T down(const T* column, int count) const {
    column = cuda::settled(column);
    T sum = 0;
    for (int done = 0; done < count; done += kInFlight<T>) {
      T values[kInFlight<T>];
      unroll<kQuads>([&](auto quad) RFOLD_LAMBDA {
        const auto offsets = reinterpret_cast<const Quad<int>*>(offsets_ + done)[quad];
        unroll<4>([&](auto item) RFOLD_LAMBDA {
          constexpr int n = 4 * quad + item;
          values[n] = n < count - done ? column[offsets.items[item]] : 0;
        });
      });
      unroll<kQuads>([&](auto quad) RFOLD_LAMBDA {
        const auto factors = reinterpret_cast<const Quad<T>*>(factors_ + done)[quad];
        unroll<4>([&](auto item) RFOLD_LAMBDA {
          sum = std::fma(factors.items[item], values[4 * quad + item], sum);
        });
      });
    }
    return sum;
  }

  // The current row of a matrix, from its first column. It must be zero just past its last.
  RFOLD_KERNEL_CODE T& row(int n) const { return row_[n]; }
  // The columns that need a sum along that row.
  RFOLD_KERNEL_CODE int& wanted(int n) const { return wanted_[n]; }

  // For each of `count` wanted columns c, takes Σ row(c + gap + n)·other(c)[n] up to row(last).
  // other(c) starts a matrix's row. Four lanes share a sum, so that their loads are adjacent.
  template <class Other>
  RFOLD_KERNEL_CODE void take_along(int count, int gap, int last, Other other) const {
    const int part = threadIdx.x % 4;
    for (int at = threadIdx.x / 4; at < count; at += blockDim.x / 4) {
      const int column = wanted_[at];
      const auto* quads = cuda::settled(reinterpret_cast<const Quad<T>*>(other(column)) + part);
      T sum = 0;
      RFOLD_ROLLED
      for (int first = column + gap + 4 * part; first <= last;
           first += 16 * kQuads, quads += 4 * kQuads) {
        Quad<T> values[kQuads] = {};
        unroll<kQuads>([&](auto quad) RFOLD_LAMBDA {
          if (16 * quad <= last - first) values[quad] = quads[4 * quad];
        });
        unroll<4 * kQuads>([&](auto n) RFOLD_LAMBDA {
          constexpr int quad = n / 4, item = n % 4;
          if (16 * quad > last - first) return;
          sum = std::fma(row_[first + 16 * quad + item], values[quad].items[item], sum);
        });
      }
      parts_[column].items[part] = sum;
    }
  }

  // After a barrier.
  RFOLD_KERNEL_CODE T along(int column) const {
    const Quad<T> parts = parts_[column];
    return (parts.items[0] + parts.items[1]) + (parts.items[2] + parts.items[3]);
  }

 private:
  T *factors_, *row_;
  Quad<T>* parts_;
  int *offsets_, *wanted_;
};

}  // namespace rfold::gpu
