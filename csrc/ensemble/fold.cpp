#include "ensemble/fold.h"

#include <limits>

#include "ensemble/accessibility.h"
#include "ensemble/counts.h"
#include "ensemble/sampling.h"

namespace rfold::ensemble {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kLeastSparseProbability = 1e-6;

template <class T>
std::vector<float> unpaired_probabilities(const Chart<T>& chart) {
  std::vector<float> unpaired(chart.length);
  for (int t = 0; t < chart.length; ++t) unpaired[t] = std::max<float>(1 - chart.paired[t], 0);
  return unpaired;
}

// As for_each_pair, but shrunk where rounding has taken a base's sum past 1.
template <class T, class Visit>
void for_each_bounded_pair(const Chart<T>& chart, double cutoff, Visit&& visit) {
  std::vector<float> shrink(chart.length);
  for (int t = 0; t < chart.length; ++t)
    shrink[t] = 1 / std::max(1.0, chart.paired[t] * (1 + 5e-7));
  for_each_pair(chart, cutoff, [&](int i, int j, T probability) {
    visit(Pair{i, j, static_cast<float>(probability * std::min(shrink[i], shrink[j]))});
  });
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

// Leaves the structure in the workspace, and says whether its pairs cross.
template <class T>
bool decode(const Chart<T>& chart, const FoldSettings& settings, Workspace& space) {
  // A threshold alone would drop a base that must pair but has no favourite partner.
  const bool has_demands =
      chart.evidence && std::any_of(chart.evidence, chart.evidence + chart.length,
                                    [](const Evidence& base) { return base.unpaired == 0; });
  if (has_demands) {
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

// The base that stays unpaired most often when pairing it is a strong wish and not a demand.
int hardest_demand(const Context& context, Problem problem) {
  if (!has_open_demand(problem)) return -1;
  const Evidence* strict = problem.evidence;
  const std::vector<Evidence> relaxed = relax(problem, 1e-10f);
  problem.evidence = relaxed.data();
  problem.keep = false;
  int hardest = -1;
  solve(context, problem, [&](const auto& chart) {
    for (int t = 0; t < chart.length; ++t) {
      if (strict[t].unpaired != relaxed[t].unpaired &&
          (hardest < 0 || chart.paired[t] < chart.paired[hardest])) {
        hardest = t;
      }
    }
  });
  return hardest;
}

// A window's log Z with its surroundings' weights but its own scales.
double window_alone(const Context& context, const Problem& whole, int start, int size) {
  const int first = std::max(0, start - kContextReach);
  const int length = std::min(whole.length, start + size + kContextReach) - first;
  std::vector<Evidence> evidence(length, Evidence{.opens = 0, .closes = 0});
  std::fill_n(evidence.begin() + (start - first), size, Evidence{});
  double result = kNaN;
  solve(context,
        {whole.codes + first, length, std::min(whole.span, length - 1), evidence.data(), false},
        [&](const auto& chart) { result = log_z(chart); });
  return result;
}

// NaN for a window that cuts so strong a helix that its sum is lost below the chart's scales.
template <class T>
std::vector<double> window_log_z(const Chart<T>& chart, Level level,
                                 const ProfileSettings& settings) {
  std::vector<T> sums(settings.windows);
  kernels_at<T>(level).windows(chart, settings.window_starts, settings.windows, settings.window,
                               sums.data());
  std::vector<double> result(settings.windows);
  for (int w = 0; w < settings.windows; ++w) {
    const int start = settings.window_starts[w];
    int exponent = 0;
    for (int t = start | (kBlock - 1); t < start + settings.window; t += kBlock) {
      exponent += std::ilogb(chart.scale[t]);
    }
    const bool trusted = sums[w] > 1e-18 && sums[w] < 1e18;
    result[w] = trusted ? std::log(double{sums[w]}) - exponent * std::numbers::ln2 : kNaN;
  }
  return result;
}

}  // namespace

Fold fold(const Context& context, const Problem& problem, const FoldSettings& settings) {
  Fold result;
  const auto details = [&]() -> Details& {
    if (!result.details) result.details = std::make_unique<Details>();
    return *result.details;
  };
  result.solved = solve(context, problem, [&](const auto& chart) {
    Workspace& space = context.workspace;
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
    if (settings.accessibility)
      details().accessibility = accessibility(chart, settings.accessibility);
    if (settings.samples) {
      Sampler sampler(chart, settings.seed);
      for (int drawn = 0; drawn < settings.samples && !context.is_cancelled(); ++drawn) {
        details().samples.push_back(sampler.draw());
      }
    }
  });
  if (!result.solved) result.unmet = hardest_demand(context, problem);
  return result;
}

std::optional<Details> profile(const Context& context, const Problem& problem,
                               const ProfileSettings& settings) {
  Details result;
  const auto sum_windows = [&](const auto& chart) {
    result.window_log_z = window_log_z(chart, context.level, settings);
  };
  const auto read_out = [&](const auto& chart) {
    result.unpaired = unpaired_probabilities(chart);
    if (settings.least_probability < 1) {
      result.sparse = sparse_probabilities(chart, settings.least_probability);
    }
    if (settings.accessibility) result.accessibility = accessibility(chart, settings.accessibility);
  };
  if (!solve(context, problem, read_out, sum_windows)) return std::nullopt;
  for (int w = 0; w < settings.windows; ++w) {
    if (std::isnan(result.window_log_z[w])) {
      result.window_log_z[w] =
          window_alone(context, problem, settings.window_starts[w], settings.window);
    }
  }
  return result;
}

double count(const Context& context, const Problem& problem, double cutoff, float factor,
             Parameters<float>& sums) {
  double result = kNaN;
  solve(context, problem, [&](const auto& chart) {
    add_counts(chart, cutoff, factor, sums);
    result = log_z(chart);
  });
  return result;
}

}  // namespace rfold::ensemble
