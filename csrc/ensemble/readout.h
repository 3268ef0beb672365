// What the host reads from a finished chart, whether the CPU or a GPU has filled it.
#pragma once

#include <limits>

#include "ensemble/fold.h"
#include "ensemble/sampling.h"

namespace rfold::ensemble {

inline constexpr double kLeastSparseProbability = 1e-6;

template <class T>
std::vector<float> unpaired_probabilities(const Chart<T>& chart) {
  std::vector<float> unpaired(chart.length);
  for (int t = 0; t < chart.length; ++t) unpaired[t] = std::max<float>(1 - chart.paired[t], 0);
  return unpaired;
}

template <class T>
std::vector<float> accessibility(const Context& context, const Chart<T>& chart, int size) {
  std::vector<float> result(chart.length);
  kernels_at<T>(context.level).accessibility(chart, size, result.data());
  return result;
}

// As for_each_pair, but shrunk where rounding has taken a base's sum past 1.
template <class T, class Visit>
void for_each_bounded_pair(const Chart<T>& chart, double cutoff, Visit&& visit) {
  std::vector<float> shrink(chart.length);
  for (int t = 0; t < chart.length; ++t)
    shrink[t] = 1 / std::max(1.0, chart.paired[t] * (1 + 5e-7));
  const auto bounded = [&](int i, int j, T probability) {
    visit(Pair{i, j, static_cast<float>(probability * std::min(shrink[i], shrink[j]))});
  };
  if (chart.matrix[kProbability]) return for_each_pair(chart, cutoff, bounded);
  // The matrix has stayed on the device, as the cutoff leaves only each base's best pair.
  std::vector<Pair> pairs;
  std::vector<std::int32_t> partners;
  row_col_argmax(chart, cutoff, pairs, partners);
  for (int i = 0; i < chart.length; ++i) {
    if (partners[i] > i) bounded(i, partners[i], chart.best.as_opener[i]);
  }
}

template <class T>
std::vector<Pair> sparse_probabilities(const Chart<T>& chart, double cutoff) {
  std::vector<Pair> pairs;
  for_each_bounded_pair(chart, cutoff, [&](Pair pair) { pairs.push_back(pair); });
  return pairs;
}

template <class T>
std::vector<float> dense_probabilities(const Chart<T>& chart) {
  const std::size_t length = chart.length;
  std::vector<float> matrix(length * length);
  for_each_bounded_pair(chart, -1, [&](Pair pair) {
    matrix[pair.i * length + pair.j] = matrix[pair.j * length + pair.i] = pair.probability;
  });
  return matrix;
}

// A threshold alone would drop a base that must pair but has no favourite partner.
inline bool has_demands(const Problem& problem) {
  return problem.evidence && std::any_of(problem.evidence, problem.evidence + problem.length,
                                         [](const Evidence& base) { return base.unpaired == 0; });
}

// Leaves the structure in the workspace, and says whether its pairs cross.
template <class T>
bool decode(const Chart<T>& chart, const FoldSettings& settings, Workspace& space) {
  if (has_demands(chart)) {
    for (const double cutoff : {1e-3, 0.0}) {
      if (maximum_expected_accuracy(chart, settings.threshold, cutoff, space.pairs,
                                    space.partners)) {
        return false;
      }
    }
    throw std::logic_error("no structure meets the constraints, yet their weight is not zero");
  }
  row_col_argmax(chart, settings.threshold, space.pairs, space.partners);
  if (!any_cross(space.pairs, space.scratch)) return false;
  if (!settings.pseudoknots) drop_crossing(space.pairs, space.partners);
  return settings.pseudoknots;
}

template <class T>
void read_fold(const Context& context, const Chart<T>& chart, const FoldSettings& settings,
               Workspace& space, Fold& result) {
  const auto details = [&]() -> Details& {
    if (!result.details) result.details = std::make_unique<Details>();
    return *result.details;
  };
  result.solved = true;
  if (decode(chart, settings, space)) details().partners = space.partners;
  result.log_z = log_z(chart);
  result.brackets.assign(chart.length, '.');
  result.unpaired = unpaired_probabilities(chart);
  double certainty = 0;
  for (int t = 0; t < chart.length; ++t) {
    certainty += result.unpaired[t] * (space.partners[t] < 0);
  }
  for (const Pair& pair : space.pairs) {
    result.brackets[pair.i] = '(';
    result.brackets[pair.j] = ')';
    certainty += 2 * pair.probability;
  }
  if (chart.length) result.confidence = std::min(certainty / chart.length, 1.0);

  if (settings.probabilities) {
    if (settings.max_span) {
      details().sparse = sparse_probabilities(chart, kLeastSparseProbability);
    } else {
      details().dense = dense_probabilities(chart);
    }
  }
  if (settings.accessibility) {
    details().accessibility = accessibility(context, chart, settings.accessibility);
  }
  if (settings.samples) {
    Sampler sampler(chart, settings.seed);
    for (int drawn = 0; drawn < settings.samples && !context.is_cancelled(); ++drawn) {
      details().samples.push_back(sampler.draw());
    }
  }
}

// NaN for a window that cuts so strong a helix that its sum is lost below the chart's scales.
template <class T>
std::vector<double> window_log_z(const Chart<T>& chart, const Windows& windows,
                                 const double* sums) {
  std::vector<double> result(windows.count, std::numeric_limits<double>::quiet_NaN());
  for (int w = 0; w < windows.count; ++w) {
    const int start = windows.starts[w];
    int exponent = 0;
    for (int t = start | (kBlock - 1); t < start + windows.width; t += kBlock) {
      exponent += std::ilogb(chart.scale[t]);
    }
    const bool trusted = sums[w] > 1e-18 && sums[w] < 1e18;
    if (trusted) result[w] = std::log(sums[w]) - exponent * std::numbers::ln2;
  }
  return result;
}

}  // namespace rfold::ensemble
