#include "ensemble/fold.h"

#include "ensemble/counts.h"
#include "ensemble/readout.h"

namespace rfold::ensemble {
namespace {

// The base that stays unpaired most often when pairing it is a strong wish and not a demand.
int hardest_demand(const Context& context, const Problem& strict) {
  if (!has_open_demand(strict)) return -1;
  const std::vector<Evidence> relaxed = relax(strict, 1e-10f);
  const Job job{{strict.codes, strict.length, strict.span, relaxed.data(), false}};
  int hardest = -1;
  solve_each(context, {&job, 1}, [&](std::size_t, const auto& chart, const double*, Workspace&) {
    for (int t = 0; t < chart.length; ++t) {
      if (strict.evidence[t].is_open_demand() &&
          (hardest < 0 || chart.paired[t] < chart.paired[hardest])) {
        hardest = t;
      }
    }
  });
  return hardest;
}

// Windows that are folded alone: with their surroundings' weights, but their own scales.
class LoneWindows {
 public:
  explicit LoneWindows(const Context& context) : context_(context) {}

  void add(const Problem& whole, int start, int size, double& log_z) {
    constexpr std::size_t kMostWaiting = 1024;
    const int first = std::max(0, start - kContextReach);
    const int length = std::min(whole.length, start + size + kContextReach) - first;
    auto& evidence = evidence_.emplace_back(length, Evidence{.opens = 0, .closes = 0});
    std::fill_n(evidence.begin() + (start - first), size, Evidence{});
    const int span = std::min(whole.span, length - 1);
    jobs_.push_back({{whole.codes + first, length, span, evidence.data(), false}});
    results_.push_back(&log_z);
    if (jobs_.size() == kMostWaiting) fold();
  }

  void fold() {
    solve_each(context_, jobs_, [&](std::size_t at, const auto& chart, const double*, Workspace&) {
      *results_[at] = log_z(chart);
    });
    jobs_.clear(), evidence_.clear(), results_.clear();
  }

 private:
  const Context& context_;
  std::vector<Job> jobs_;
  std::vector<std::vector<Evidence>> evidence_;
  std::vector<double*> results_;
};

}  // namespace

Fold fold(const Context& context, const Problem& problem, const FoldSettings& settings) {
  Fold result;
  solve(context, problem,
        [&](const auto& chart) { read_fold(context, chart, settings, context.workspace, result); });
  if (!result.solved) result.unmet = hardest_demand(context, problem);
  return result;
}

std::vector<Fold> fold_each(const Context& context, std::span<const Problem> problems,
                            const FoldSettings& settings) {
  std::vector<Job> jobs;
  for (const Problem& problem : problems) {
    jobs.push_back({problem, {}, settings.probabilities || has_demands(problem)});
  }
  std::vector<Fold> results(jobs.size());
  solve_each(context, jobs,
             [&](std::size_t at, const auto& chart, const double*, Workspace& space) {
               read_fold(context, chart, settings, space, results[at]);
             });
  for (std::size_t at = 0; at < jobs.size(); ++at) {
    if (!results[at].solved) results[at].unmet = hardest_demand(context, jobs[at]);
  }
  return results;
}

std::vector<std::optional<Details>> profile_each(const Context& context, std::vector<Job> jobs,
                                                 const ProfileSettings& settings) {
  for (Job& job : jobs) job.every_pair = settings.least_probability < 0.5;
  std::vector<std::optional<Details>> results(jobs.size());
  solve_each(context, jobs, [&](std::size_t at, const auto& chart, const double* sums, Workspace&) {
    Details& result = results[at].emplace();
    result.window_log_z = window_log_z(chart, jobs[at].windows, sums);
    result.unpaired = unpaired_probabilities(chart);
    if (settings.least_probability < 1) {
      result.sparse = sparse_probabilities(chart, settings.least_probability);
    }
    if (settings.accessibility) {
      result.accessibility = accessibility(context, chart, settings.accessibility);
    }
  });
  LoneWindows lost(context);
  for (std::size_t at = 0; at < jobs.size(); ++at) {
    const Windows& windows = jobs[at].windows;
    for (int w = 0; results[at] && w < windows.count; ++w) {
      double& log_z = results[at]->window_log_z[w];
      if (std::isnan(log_z)) lost.add(jobs[at], windows.starts[w], windows.width, log_z);
    }
  }
  lost.fold();
  return results;
}

double count(const Context& context, const Problem& problem, double cutoff, float factor,
             Parameters<float>& sums) {
  double result = std::numeric_limits<double>::quiet_NaN();
  solve(context, problem, [&](const auto& chart) {
    add_counts(chart, cutoff, factor, sums);
    result = log_z(chart);
  });
  return result;
}

}  // namespace rfold::ensemble
