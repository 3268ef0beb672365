// Tightens a shape by Levenberg–Marquardt. Only moves that lower the energy are taken, so every
// shape on the way is as free of overlap as the first.
//
// Long RNAs take more rounds because their branches must slide past each other as the loops shrink,
// and a round sees only the contacts that there already are.
#pragma once

#include "layout/springs.h"

namespace rfold::layout {

// Halves `move` until it lowers the energy, and takes it. Returns the number of halvings.
inline int advance(const Springs& springs, State& state, const Shape& move) {
  constexpr int kMostHalvings = 15;
  for (int halvings = 0;; ++halvings) {
    const double share = std::ldexp(1, -halvings);
    Shape shape = state.shape;
    for (int n = 0; n < std::ssize(shape); ++n) {
      shape[n].apothem += share * move[n].apothem;
      shape[n].angle += share * move[n].angle;
    }
    State moved = springs.measure(std::move(shape));
    const bool is_lower = moved.energy <= state.energy;
    if (is_lower) state = std::move(moved);
    if (is_lower || halvings == kMostHalvings) return halvings;
  }
}

struct Relaxed {
  State state;
  int rounds;
};

// `start` must have no overlap.
inline Relaxed relax(const Tree& tree, Shape start) {
  constexpr int kMostRounds = 300, kPatience = 5, kDampedPatience = 20;
  constexpr double kLeastGain = 0.005, kHeavyDamping = 1000;
  constexpr double kRidge = 1e-8;  // Above rounding errors, which a long thin branch would amplify.
  const Springs springs(tree);
  State state = springs.measure(std::move(start));
  if (!std::isfinite(state.energy)) throw std::logic_error("the first layout overlaps itself");
  LeastSquares solver(tree.size());
  std::vector<Row> rows;
  std::vector<double> energies(kDampedPatience, INFINITY);
  double damping = 1;
  int round = 0;
  for (; round < kMostRounds; ++round) {
    // Slow progress under heavy damping is more often a tight spot than the end.
    const double earlier = energies.end()[damping > kHeavyDamping ? -kDampedPatience : -kPatience];
    if (earlier - state.energy < kLeastGain * (state.energy + 0.01)) break;
    energies.push_back(state.energy);
    springs.linearise(state, damping, rows);
    const int halvings =
        advance(springs, state, springs.move_of(state, solver.solve(rows, kRidge)));
    damping *= halvings ? std::pow(1.5, halvings) : 0.5;
  }
  return {std::move(state), round};
}

}  // namespace rfold::layout
