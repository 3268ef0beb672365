// Forward-backward and Viterbi over many sequences of one Markov chain.
#pragma once

#include <cstddef>
#include <cstdint>

#include "simd/level.h"

namespace rfold {

struct ChainProblem {
  int states;
  const double* start;        // (states) probabilities
  const double* transitions;  // (states, states) probabilities, from row to column
  const double* end;          // (states): 1 for a final state, else 0
  // (patterns, states), none above 0. Step i of the joined sequences emits row codes[i].
  const double* log_emissions;
  std::size_t patterns;
  const std::uint32_t* codes;
  const std::int64_t* lengths;  // each at least 1
  std::size_t sequences;
};

// Writes each sequence's log pseudo-likelihood. Unless null, `posteriors` (steps, states) is filled
// too, and with it the expected uses of each transition are added to `counts` (states, states).
// An impossible sequence scores -inf and has posteriors of 0.
void forward_backward(const ChainProblem& problem, double* scores, double* posteriors,
                      double* counts, Level level, int threads);

// Writes each best path and its score. An impossible sequence scores -inf and has a path of -1.
void viterbi(const ChainProblem& problem, double* scores, std::int64_t* path, Level level,
             int threads);

}  // namespace rfold
