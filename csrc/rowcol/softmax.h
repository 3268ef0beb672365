// Row-Col Softmax, its cross-entropy, and their gradients, tile by tile.
//
// With R the softmax of the rows of the masked scores S, and C that of the columns, the output is
// (R + C) / 2. Both gradients have the form dS[i,j] = R[i,j] x + C[i,j] y + z.
#pragma once

#include <cfloat>

#include "rowcol/matrix.h"

namespace rfold::rowcol {

// sum(exp(x - top)) over some cells of each lane's base.
template <class Lanes>
struct ExpSum {
  typename Lanes::Reals top, sum;

  // A finite floor for `top` keeps an empty row from computing inf - inf.
  static RFOLD_KERNEL_CODE ExpSum empty() {
    using Real = typename Lanes::Real;
    const typename Lanes::Reals zero{};
    return {zero - Real(sizeof(Real) == 4 ? FLT_MAX : DBL_MAX), zero};
  }

  RFOLD_KERNEL_CODE void merge(const ExpSum& other) {
    const auto higher = Lanes::max(top, other.top);
    sum = sum * Lanes::exp(top - higher) + other.sum * Lanes::exp(other.top - higher);
    top = higher;
  }
};

template <class Lanes>
struct Sum {
  typename Lanes::Reals sum;

  static RFOLD_KERNEL_CODE Sum empty() { return {typename Lanes::Reals{}}; }
  RFOLD_KERNEL_CODE void merge(const Sum& other) { sum += other.sum; }
};

template <class Lanes>
struct Softmax : Matrix<Lanes> {
  using Base = Matrix<Lanes>;
  using Base::call, Base::item, Base::lanes, Base::kTile;
  using typename Base::Mask, typename Base::Strip, typename Base::Tile;
  using typename Base::Real, typename Base::Reals, typename Base::Ints;
  using Int = typename Lanes::Int;

  // Calls sink(side, first, across, ExpSum) for the bases along the tile's two edges.
  template <class Sink>
  RFOLD_KERNEL_CODE void sum_exponentials(const Strip& rows, const Strip& columns,
                                          Sink sink) const {
    Tile tile = masked_tile(rows, columns);
    this->both_ways(rows.first, columns.first, tile,
                    [&](int side, int first, int across, const Tile& view) RFOLD_INLINE_LAMBDA {
                      auto part = ExpSum<Lanes>::empty();
                      RFOLD_UNROLL
                      for (int row = 0; row < kTile; ++row)
                        part.top = Lanes::max(view[row], part.top);
                      RFOLD_UNROLL
                      for (int row = 0; row < kTile; ++row)
                        part.sum += Lanes::exp(view[row] - part.top);
                      sink(side, first, across, part);
                    });
  }

  // The two are kept apart because their sum would lose the digits of large scores.
  RFOLD_KERNEL_CODE void write_norms(int side, int first, const ExpSum<Lanes>& total) const {
    lanes.store(tops(side) + first, total.top);
    lanes.store(log_sums(side) + first, Lanes::log(total.sum == 0 ? Reals{} + 1 : total.sum));
  }

  RFOLD_KERNEL_CODE void write_probabilities(const Strip& rows, const Strip& columns) const {
    const int i = rows.first, j = columns.first;
    Tile tile{};
    if (rows.present && columns.present) {
      tile = masked_tile(rows, columns);
      const Norms norms(*this, i, j);
      RFOLD_UNROLL
      for (int row = 0; row < kTile; ++row) {
        const Reals score = tile[row];
        const Reals mean = (norms.in_row(score, row) + norms.in_column(score)) * Real(0.5);
        tile[row] = score == Base::kAbsent ? Reals{} : mean;
      }
    }
    this->store(i, j, tile);
    this->store_mirror(i, j, tile);
  }

  // Calls sink(side, first, across, Sum) with parts of the upstream gradient's mean under each
  // base's softmax.
  template <class Sink>
  RFOLD_KERNEL_CODE void sum_upstream(const Strip& rows, const Strip& columns, Sink sink) const {
    const int i = rows.first, j = columns.first;
    Tile weighted = upstream_tile(i, j);
    const Tile tile = masked_tile(rows, columns);
    const Norms norms(*this, i, j);
    auto down = Sum<Lanes>::empty(), along = down;
    RFOLD_UNROLL
    for (int row = 0; row < kTile; ++row) {
      const auto absent = tile[row] == Base::kAbsent;
      down.sum += absent ? Reals{} : weighted[row] * norms.in_column(tile[row]);
      weighted[row] = absent ? Reals{} : weighted[row] * norms.in_row(tile[row], row);
    }
    sink(this->column_side(), j, i, down);
    if (this->symmetric() && i == j) return;
    lanes.transpose(weighted);
    RFOLD_UNROLL
    for (int row = 0; row < kTile; ++row) along.sum += weighted[row];
    sink(0, i, j, along);
  }

  // `means` is [sides, pitch]: the totals of sum_upstream.
  RFOLD_KERNEL_CODE void write_softmax_gradient(const Strip& rows, const Strip& columns,
                                                const Real* means) const {
    const int i = rows.first, j = columns.first;
    if (!rows.present || !columns.present) return write_zeros(i, j);
    const Tile upstream = upstream_tile(i, j);
    const Reals column_means = lanes.load(means + this->column_side() * call.pitch() + j);
    write_gradient(rows, columns, [&](int row, Reals in_row, Reals in_column) RFOLD_INLINE_LAMBDA {
      return in_row * (upstream[row] - means[i + row]) + in_column * (upstream[row] - column_means);
    });
  }

  RFOLD_KERNEL_CODE void write_loss(int base) const {
    Real loss = 0;
    if (this->code(base) < kPadding) {
      const int partner = target(base);
      loss = surprise(0, base, this->score(base, partner));
      if (!this->symmetric()) loss = (loss + surprise(1, base, this->score(partner, base))) / 2;
    }
    static_cast<Real*>(call.out)[item * call.size + base] = loss;
  }

  // Fills one place of the two [pitch] arrays that write_loss_gradient reads.
  RFOLD_KERNEL_CODE void prepare_target(int base, Real* weights, Int* targets) const {
    const bool present = this->code(base) < kPadding;
    const Real* upstream = static_cast<const Real*>(call.upstream) + item * call.size;
    weights[base] = present ? upstream[base] / call.sides() : 0;
    targets[base] = present ? target(base) : -1;
  }

  RFOLD_KERNEL_CODE void write_loss_gradient(const Strip& rows, const Strip& columns,
                                             const Real* weights, const Int* targets) const {
    const int i = rows.first, j = columns.first;
    if (!rows.present || !columns.present) return write_zeros(i, j);
    const Reals column_weights = lanes.load(weights + j);
    const Ints column_targets = lanes.load(targets + j) - i, column_bases = lanes.index() + j;
    write_gradient(rows, columns, [&](int row, Reals in_row, Reals in_column) RFOLD_INLINE_LAMBDA {
      in_row = column_bases == targets[i + row] ? in_row - 1 : in_row;
      in_column = column_targets == row ? in_column - 1 : in_column;
      return in_row * weights[i + row] + in_column * column_weights;
    });
  }

 private:
  RFOLD_KERNEL_CODE Real* tops(int side) const {
    return static_cast<Real*>(call.norms) + (item * call.sides() + side) * 2 * call.pitch();
  }
  RFOLD_KERNEL_CODE Real* log_sums(int side) const { return tops(side) + call.pitch(); }

  // Turns a tile's scores into their shares of their rows and columns.
  struct Norms {
    const Real *row_tops, *row_log_sums;
    Reals column_tops, column_log_sums;

    RFOLD_KERNEL_CODE Norms(const Softmax& matrix, int i, int j)
        : row_tops(matrix.tops(0) + i),
          row_log_sums(matrix.log_sums(0) + i),
          column_tops(matrix.lanes.load(matrix.tops(matrix.column_side()) + j)),
          column_log_sums(matrix.lanes.load(matrix.log_sums(matrix.column_side()) + j)) {}

    RFOLD_KERNEL_CODE Reals in_row(Reals score, int row) const {
      return Lanes::exp(score - row_tops[row] - row_log_sums[row]);
    }
    RFOLD_KERNEL_CODE Reals in_column(Reals score) const {
      return Lanes::exp(score - column_tops - column_log_sums);
    }
  };

  RFOLD_KERNEL_CODE Tile masked_tile(const Strip& rows, const Strip& columns) const {
    Tile tile = this->score_tile(rows.first, columns.first);
    const Mask mask = this->mask(rows, columns);
    RFOLD_UNROLL
    for (int row = 0; row < kTile; ++row) tile[row] = Base::masked(tile[row], mask, row);
    return tile;
  }

  // The gradient that reaches R, and equally C. A symmetric cell also takes its mirror's.
  RFOLD_KERNEL_CODE Tile upstream_tile(int i, int j) const {
    Tile tile = this->load(this->upstream(), call.size, i, j);
    const Tile mirror =
        this->symmetric() ? this->load_mirror(this->upstream(), call.size, i, j) : Tile{};
    RFOLD_UNROLL
    for (int row = 0; row < kTile; ++row) tile[row] = (tile[row] + mirror[row]) * Real(0.5);
    return tile;
  }

  // slope(row, R, C) is the derivative by the score that a cell shares with its mirror. On the
  // diagonal it counts the cell twice, as the chain rule does for H * H.
  template <class Slope>
  RFOLD_KERNEL_CODE void write_gradient(const Strip& rows, const Strip& columns,
                                        Slope slope) const {
    const int i = rows.first, j = columns.first;
    const bool product = call.symmetry == Symmetry::product;
    const Reals factor = Reals{} + Real(this->symmetric() ? 0.5 : 1);
    Tile tile = this->load(this->scores(), call.row_stride, i, j);
    Tile mirror =
        this->symmetric() ? this->load_mirror(this->scores(), call.row_stride, i, j) : Tile{};
    const auto open = this->mask(rows, columns).open;
    const Norms norms(*this, i, j);
    RFOLD_UNROLL
    for (int row = 0; row < kTile; ++row) {
      const auto is_open = Base::has_row(open, row);
      const Reals cell = tile[row], other = mirror[row];
      const Reals score = is_open ? this->symmetrised(cell, other) : Reals{} + Base::kAbsent;
      const Reals change = slope(row, norms.in_row(score, row), norms.in_column(score));
      tile[row] = is_open ? change * (product ? other : factor) : Reals{};
      mirror[row] = is_open ? change * (product ? cell : factor) : Reals{};
    }
    this->store(i, j, tile);
    this->store_mirror(i, j, mirror);
  }

  RFOLD_KERNEL_CODE void write_zeros(int i, int j) const {
    this->store(i, j, Tile{});
    if (this->has_mirror(i, j)) this->store(j, i, Tile{});
  }

  // A base that has no allowed partner is its own target: the diagonal stands for "unpaired".
  RFOLD_KERNEL_CODE int target(int base) const {
    const int partner = call.targets[item * call.size + base];
    return partner >= 0 && this->may_pair(base, partner) ? partner : base;
  }

  RFOLD_KERNEL_CODE Real surprise(int side, int base, Real score) const {
    return tops(side)[base] - score + log_sums(side)[base];
  }
};

}  // namespace rfold::rowcol
