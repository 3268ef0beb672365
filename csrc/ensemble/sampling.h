// Structures drawn in proportion to their weight, by a stochastic walk back through the inside.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "ensemble/loops.h"

namespace rfold::ensemble {

template <class T>
class Sampler {
 public:
  Sampler(const Chart<T>& chart, std::uint64_t seed) : chart_(chart), random_(seed) {}

  std::string draw() {
    std::string brackets(chart_.length, '.');
    for (int i = 0; i < chart_.length; ++i) {
      if (const int j = exterior_partner(i); j > i) {
        open_.push_back({kPaired, i, j});
        i = j;
      }
    }
    while (!open_.empty()) {
      const Cell cell = open_.back();
      open_.pop_back();
      if (cell.matrix == kPaired) {
        brackets[cell.i] = '(';
        brackets[cell.j] = ')';
        open_pair(cell);
      } else {
        open_branches(cell);
      }
    }
    return brackets;
  }

 private:
  struct Cell {
    Matrix matrix;
    int i, j;
  };

  // Offered weights that sum to `total`, it accepts each until the drawn one is reached. So if
  // rounding leaves something over, the last possible choice stands.
  struct Lottery {
    double remaining;

    bool open() const { return remaining >= 0; }
    bool accepts(double weight) {
      if (!open() || weight <= 0) return false;
      remaining -= weight;
      return true;
    }
  };

  Lottery lottery(double total) { return {total * std::ldexp(random_() >> 11, -53)}; }

  int exterior_partner(int i) {
    Lottery choice = lottery(chart_.suffix[i]);
    int partner = i;
    choice.accepts(chart_.skip[i] * chart_.suffix[i + 1]);
    for (int j = i + kMinSpan; choice.open() && j <= chart_.last_partner(i); ++j) {
      if (choice.accepts(chart_.at(kPaired, i, j) * role_weight(chart_, kExterior, i, j) *
                         chart_.suffix[j + 1])) {
        partner = j;
      }
    }
    return partner;
  }

  void open_pair(Cell cell) {
    double total = 0;
    for_each_filling(chart_, cell.i, cell.j, [&](const Filling&, T weight) { total += weight; });
    Lottery choice = lottery(total);
    Filling chosen{kHairpin};
    for_each_filling(chart_, cell.i, cell.j, [&](const Filling& filling, T weight) {
      if (choice.accepts(weight)) chosen = filling;
    });
    if (chosen.role == kHairpin) return;
    const Matrix next = chosen.role == kMultiClose ? kMultiTwo
                        : chosen.open_ended        ? kMultiOne
                                                   : kPaired;
    open_.push_back({next, cell.i + 1 + chosen.left, cell.j - 1 - chosen.right});
  }

  void open_branches(Cell cell) {
    const auto [matrix, i, j] = cell;
    const T loose = chart_.weights->loose_base;
    Lottery choice = lottery(chart_.at(matrix, i, j));
    Cell next{};
    const auto offer = [&](Matrix part, int from, int to, T factor) {
      if (choice.accepts(factor * chart_.get(part, from, to))) next = {part, from, to};
    };
    if (matrix == kMulti) {
      offer(kMultiOne, i, j, 1);
      offer(kMultiTwo, i, j, 1);
    } else if (matrix == kTrail) {
      offer(kTrail, i, j - 1, loose * chart_.skip[j]);
      offer(kPaired, i, j, role_weight(chart_, kBranch, i, j));
    } else {
      offer(matrix, i + 1, j, loose * chart_.skip[i]);
      if (matrix == kMultiOne) offer(kTrail, i, j, 1);
      for (int k = i + kMinSpan; matrix == kMultiTwo && choice.open() && k < j; ++k) {
        offer(kMulti, k + 1, j, chart_.at(kBranches, i, k));
      }
      if (next.matrix == kMulti) open_.push_back({kPaired, i, next.i - 1});
    }
    if (next.j > next.i) open_.push_back(next);
  }

  const Chart<T>& chart_;
  std::mt19937_64 random_;
  std::vector<Cell> open_;
};

}  // namespace rfold::ensemble
