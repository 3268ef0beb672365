// The three jobs that one sequence can be given: fold it, profile it for a scan, or count it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ensemble/solver.h"

namespace rfold::ensemble {

struct FoldSettings {
  float threshold;
  bool pseudoknots;
  int max_span;  // 0 for none
  bool probabilities;
  int accessibility;  // the stretch's size, or 0
  int samples;
  std::uint64_t seed;

  bool keeps() const { return accessibility || samples; }
};

// What only some folds ask for.
struct Details {
  std::vector<std::int32_t> partners;  // only if pairs cross
  std::vector<float> unpaired;         // only in a profile
  std::vector<float> dense;            // length × length, without a span
  std::vector<Pair> sparse;            // with one
  std::vector<float> accessibility;
  std::vector<std::string> samples;
  std::vector<double> window_log_z;
};

struct Fold {
  bool solved = false;
  int unmet = -1;  // if not solved: the base whose constraint is hardest to meet, if any
  std::string brackets;
  double log_z = 0;
  double confidence = 1;
  std::vector<float> unpaired;
  std::unique_ptr<Details> details;
};

Fold fold(const Context& context, const Problem& problem, const FoldSettings& settings);

// The same for many at once, on the context's device.
std::vector<Fold> fold_each(const Context& context, std::span<const Problem> problems,
                            const FoldSettings& settings);

struct ProfileSettings {
  int accessibility;
  double least_probability;  // of the pairs to list
};

// Fills `unpaired`, `sparse`, `accessibility` and `window_log_z` of each job that can be solved.
std::vector<std::optional<Details>> profile_each(const Context& context, std::vector<Job> jobs,
                                                 const ProfileSettings& settings);

// Adds factor × the expected counts to `sums` and returns log Z, or NaN if it cannot be solved.
double count(const Context& context, const Problem& problem, double cutoff, float factor,
             Parameters<float>& sums);

}  // namespace rfold::ensemble
