// One matrix of a batch, seen as masked, symmetrised square tiles.
//
// A tile is an array of rows, and each lane holds one column: a lane of a vector on the CPU, a
// thread of a warp on a GPU. `Lanes` (cpu_lanes.h, cuda_lanes.h) supplies what differs: loads,
// stores, the transpose, the ballot and exp. Reductions run only down columns, so no lane waits for
// another; a tile's rows are reduced as the columns of its transpose.
#pragma once

#include <cmath>

#include "rowcol/call.h"

namespace rfold::rowcol {

template <class Lanes>
struct Matrix {
  using Element = typename Lanes::Element;
  using Real = typename Lanes::Real;
  using Reals = typename Lanes::Reals;
  using Ints = typename Lanes::Ints;
  using Bits = typename Lanes::Bits;
  using Tile = typename Lanes::Tile;
  static constexpr int kTile = Lanes::kCount;
  static constexpr Real kAbsent = -INFINITY;

  // The bases along one edge of a tile. In a bit set, bit r stands for base `first + r`.
  struct Strip {
    Ints codes;
    int first;
    std::uint32_t present;
    std::uint32_t mates[kBaseKinds];  // the bases that may pair with each kind of base
  };

  // Bit sets over a tile's rows, one in each lane.
  struct Mask {
    Bits open;    // cells that keep their score
    Bits zeroed;  // cells that count as 0 unless they are open
  };

  const Call& call;
  const std::int64_t item;
  const Lanes lanes;

  RFOLD_KERNEL_CODE bool symmetric() const { return call.symmetry != Symmetry::none; }
  RFOLD_KERNEL_CODE int column_side() const { return call.sides() - 1; }

  RFOLD_KERNEL_CODE int code(int base) const {
    return base < call.width ? call.bases[item * call.width + base] : kPadding;
  }

  RFOLD_KERNEL_CODE bool may_pair(int i, int j) const {
    const int a = code(i), b = code(j);
    return a < kBaseKinds && b < kBaseKinds && (call.pair_types >> (kBaseKinds * a + b) & 1) &&
           (i < j ? j - i : i - j) > call.min_loop;
  }

  RFOLD_KERNEL_CODE Strip strip(int first) const {
    Strip strip{lanes.each([&](int lane) { return code(first + lane); }), first, 0, {}};
    if (call.masking == Masking::keep) {
      strip.codes = lanes.index() + first < call.size ? Ints{} : Ints{} + kPadding;
    }
    strip.present = lanes.ballot(strip.codes < kPadding);
    RFOLD_UNROLL
    for (int kind = 0; kind < kBaseKinds; ++kind) {
      const Ints pairs =
          (Ints{} + (call.pair_types >> kBaseKinds * kind & 15)) >> (strip.codes & 7);
      strip.mates[kind] = lanes.ballot(((pairs & 1) != 0) & (strip.codes < kPadding));
    }
    return strip;
  }

  RFOLD_KERNEL_CODE Mask mask(const Strip& rows, const Strip& columns) const {
    const Bits present = columns.codes < kPadding ? Bits{} + rows.present : Bits{};
    if (call.masking == Masking::keep) return {present, Bits{}};
    Bits open{};
    RFOLD_UNROLL
    for (int kind = 0; kind < kBaseKinds; ++kind) {
      open = columns.codes == kind ? Bits{} + rows.mates[kind] : open;
    }
    const int offset = columns.first - rows.first;
    if ((offset < 0 ? -offset : offset) < kTile + call.min_loop) {
      const Ints diagonal = lanes.index() + offset;
      open &= rows_before(diagonal - call.min_loop) | ~rows_before(diagonal + call.min_loop + 1);
    }
    if (offset == 0 && call.masking == Masking::exclude && call.operation != Operation::argmax) {
      open |= present & (Bits{} + 1) << Bits(lanes.index());
    }
    return {open, call.masking == Masking::zero ? present : Bits{}};
  }

  static RFOLD_KERNEL_CODE auto has_row(Bits set, int row) {
    return Ints(set << (8 * sizeof(Real) - 1 - row)) < 0;
  }

  static RFOLD_KERNEL_CODE Reals masked(Reals score, const Mask& mask, int row) {
    const Reals forbidden = has_row(mask.zeroed, row) ? Reals{} : Reals{} + kAbsent;
    return has_row(mask.open, row) ? score : forbidden;
  }

  // For one cell or for a row of lanes.
  template <class Value>
  RFOLD_KERNEL_CODE Value symmetrised(Value cell, Value mirror) const {
    if (call.symmetry == Symmetry::product) return cell * mirror;
    return call.symmetry == Symmetry::mean ? (cell + mirror) * Real(0.5) : cell;
  }

  RFOLD_KERNEL_CODE Real score(int i, int j) const {
    return symmetrised(lanes.widen(scores()[i * call.row_stride + j]),
                       lanes.widen(scores()[j * call.row_stride + i]));
  }

  // Symmetrised, and not yet masked.
  RFOLD_KERNEL_CODE Tile score_tile(int i, int j) const {
    Tile tile = load(scores(), call.row_stride, i, j);
    if (!symmetric()) return tile;
    const Tile mirror = load_mirror(scores(), call.row_stride, i, j);
    if (call.symmetry == Symmetry::product) {
      RFOLD_UNROLL
      for (int row = 0; row < kTile; ++row) tile[row] *= mirror[row];
    } else {
      RFOLD_UNROLL
      for (int row = 0; row < kTile; ++row) tile[row] = (tile[row] + mirror[row]) * Real(0.5);
    }
    return tile;
  }

  RFOLD_KERNEL_CODE const Element* scores() const {
    return static_cast<const Element*>(call.scores) + item * call.batch_stride;
  }

  // The gradient with respect to the softmax.
  RFOLD_KERNEL_CODE const Element* upstream() const {
    return static_cast<const Element*>(call.upstream) + item * call.size * call.size;
  }

  RFOLD_KERNEL_CODE Element* out() const {
    return static_cast<Element*>(call.out) + item * call.size * call.size;
  }

  // Cells beyond the matrix may hold anything; the mask removes them.
  RFOLD_KERNEL_CODE Tile load(const Element* matrix, std::int64_t stride, int i, int j) const {
    return lanes.load_tile(matrix + i * stride + j, stride, call.size - i, call.size - j);
  }

  // The tile at (i, j) of the transposed matrix.
  RFOLD_KERNEL_CODE Tile load_mirror(const Element* matrix, std::int64_t stride, int i,
                                     int j) const {
    Tile tile = load(matrix, stride, j, i);
    lanes.transpose(tile);
    return tile;
  }

  RFOLD_KERNEL_CODE void store(int i, int j, const Tile& tile) const {
    lanes.store_tile(out() + std::int64_t{i} * call.size + j, call.size, call.size - i,
                     call.size - j, tile);
  }

  // Only tiles with i <= j are visited in a symmetric matrix, so each also stands for its mirror.
  RFOLD_KERNEL_CODE bool has_mirror(int i, int j) const { return symmetric() && i != j; }

  RFOLD_KERNEL_CODE void store_mirror(int i, int j, Tile& tile) const {
    if (!has_mirror(i, j)) return;
    lanes.transpose(tile);
    store(j, i, tile);
  }

  // Calls reduce(side, first, across, tile) for the tile and for its transpose. Its lanes are then
  // the bases from `first` on, and its rows the bases from `across` on.
  template <class Reduce>
  RFOLD_KERNEL_CODE void both_ways(int i, int j, Tile& tile, Reduce reduce) const {
    reduce(column_side(), j, i, tile);
    if (symmetric() && i == j) return;
    lanes.transpose(tile);
    reduce(0, i, j, tile);
  }

 private:
  static RFOLD_KERNEL_CODE Bits rows_before(Ints row) {
    const Bits some = ((Bits{} + 1) << Bits(row & (kTile - 1))) - 1;
    return row <= 0 ? Bits{} : row >= kTile ? ~Bits{} : some;
  }
};

}  // namespace rfold::rowcol
