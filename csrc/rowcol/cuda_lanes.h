// The threads of a warp, for the tile arithmetic of matrix.h. All 32 must make the same calls.
//
// A thread holds a column of the tile in registers. Each load is one element per thread, coalesced
// across the warp, so any alignment will do; bandwidth comes from having all 32 rows in flight.
#pragma once

#include <type_traits>

#include "cuda/kernel.h"

namespace rfold::rowcol {

// One warp's shared memory. The 4 spare floats keep a column's 16-byte reads in different banks.
struct TransposeBuffer {
  struct alignas(16) Quad {
    float values[4];
  };
  Quad rows[cuda::kWarpSize][cuda::kWarpSize / 4 + 1];
};

template <class T>
struct WarpLanes {
  using Element = T;
  using Real = float;
  using Int = int;
  using Reals = float;
  using Ints = int;
  using Bits = unsigned;
  static constexpr int kCount = cuda::kWarpSize;

  struct Tile {
    float rows[kCount];
    RFOLD_KERNEL_CODE float& operator[](int row) { return rows[row]; }
    RFOLD_KERNEL_CODE const float& operator[](int row) const { return rows[row]; }
  };

  static RFOLD_KERNEL_CODE int index() { return threadIdx.x % kCount; }
  static RFOLD_KERNEL_CODE float widen(T value) { return cuda::widen(value); }
  static RFOLD_KERNEL_CODE float max(float a, float b) { return fmaxf(a, b); }
  static RFOLD_KERNEL_CODE float exp(float x) { return cuda::fast_exp(x); }
  static RFOLD_KERNEL_CODE float log(float x) { return logf(x); }
  static RFOLD_KERNEL_CODE void store(float* to, float value) { to[index()] = value; }

  template <class Value>
  static RFOLD_KERNEL_CODE Value load(const Value* from) {
    return from[index()];
  }

  template <class Function>
  static RFOLD_KERNEL_CODE int each(Function of_lane) {
    return of_lane(index());
  }

  static RFOLD_KERNEL_CODE unsigned ballot(bool condition) {
    return __ballot_sync(cuda::kWholeWarp, condition);
  }

  // `rows` and `columns` count what is left of the matrix from `corner` on. Cells beyond it repeat
  // the last row or column, which spares the loads a branch.
  static RFOLD_KERNEL_CODE Tile load_tile(const T* corner, int stride, int rows, int columns) {
    const T* column = corner + (index() < columns ? index() : columns - 1);
    const int last = rows - 1;
    Tile tile;
    RFOLD_UNROLL
    for (int row = 0; row < kCount; ++row) {
      tile[row] = widen(__ldg(rows_down(column, stride, row < last ? row : last)));
    }
    return tile;
  }

  static RFOLD_KERNEL_CODE void store_tile(T* corner, int stride, int rows, int columns,
                                           const Tile& tile) {
    if (index() >= columns) return;
    T* cell = corner + index();
    RFOLD_UNROLL
    for (int row = 0; row < kCount; ++row) {
      if (row == rows) break;
      cuda::store_rounded(cell, tile[row]);
      cell = rows_down(cell, stride, 1);
    }
  }

  static RFOLD_KERNEL_CODE void transpose(Tile& tile) {
    TransposeBuffer& buffer = cuda::shared_memory<TransposeBuffer>()[threadIdx.x / kCount];
    RFOLD_UNROLL
    for (int row = 0; row < kCount; ++row) {
      buffer.rows[row][index() / 4].values[index() % 4] = tile[row];
    }
    __syncwarp();
    RFOLD_UNROLL
    for (int first = 0; first < kCount; first += 4) {
      const TransposeBuffer::Quad quad = buffer.rows[index()][first / 4];
      RFOLD_UNROLL
      for (int at = 0; at < 4; ++at) tile[first + at] = quad.values[at];
    }
    __syncwarp();
  }

 private:
  // Written so that it is one wide multiply-add; pointer arithmetic takes five instructions.
  template <class Cell>
  static RFOLD_KERNEL_CODE Cell* rows_down(Cell* cell, unsigned stride, unsigned rows) {
    using Byte = std::conditional_t<std::is_const_v<Cell>, const char, char>;
    const unsigned bytes = stride * unsigned(sizeof(Cell));
    return reinterpret_cast<Cell*>(reinterpret_cast<Byte*>(cell) + std::uint64_t{bytes} * rows);
  }
};

}  // namespace rfold::rowcol
