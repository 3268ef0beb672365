// Prepares the chain, groups sequences of like length, and spreads the groups over threads.
#include "dhrf/chain.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <new>
#include <numbers>
#include <vector>

#include "dhrf/sweeps.h"
#include "parallel/parallel_for.h"

namespace rfold {
namespace {

constexpr std::int64_t kTaskSteps = 1 << 15;

double plain_factor(double probability, bool possible) {
  return possible ? std::max(probability, kSmallestFactor) : 0;
}

Weight weight_of(double probability) {
  int exponent;
  const double mantissa = std::frexp(probability, &exponent);
  const bool possible = probability > 0;
  return {plain_factor(probability, possible), std::log(probability), mantissa,
          possible ? exponent : kZeroExponent};
}

class EdgeLists {
 public:
  // Lists the transitions at state × state_stride + other × other_stride for each state.
  EdgeLists(const ChainProblem& problem, std::size_t state_stride, std::size_t other_stride) {
    for (int state = 0; state < problem.states; ++state) {
      for (int other = 0; other < problem.states; ++other) {
        const double probability = problem.transitions[state * state_stride + other * other_stride];
        if (probability > 0) edges_.push_back({other, weight_of(probability)});
      }
      first_.push_back(static_cast<int>(edges_.size()));
    }
  }
  Edges view() const { return {first_.data(), edges_.data()}; }

 private:
  std::vector<int> first_{0};
  std::vector<Edge> edges_;
};

class PreparedChain {
 public:
  explicit PreparedChain(const ChainProblem& problem)
      : problem_(problem), into_(problem, 1, problem.states), out_of_(problem, problem.states, 1) {
    for (int state = 0; state < problem.states; ++state) {
      start_.push_back(weight_of(problem.start[state]));
      end_.push_back(weight_of(problem.end[state]));
    }
  }

  void tabulate(Arithmetic arithmetic, int threads) {
    const std::size_t cells = problem_.patterns * problem_.states;
    values_.resize(cells);
    exponents_.resize(arithmetic == Arithmetic::wide ? cells : 0);
    parallel_for((cells + kTaskSteps - 1) / kTaskSteps, threads, [&](std::size_t task, int) {
      const std::size_t end = std::min<std::size_t>(cells, (task + 1) * kTaskSteps);
      for (std::size_t cell = task * kTaskSteps; cell < end; ++cell) {
        const double log = problem_.log_emissions[cell];
        const bool possible = !std::isinf(log);
        if (arithmetic == Arithmetic::plain) {
          values_[cell] = plain_factor(std::exp(log), possible);
        } else {
          exponents_[cell] = possible ? std::llround(log * std::numbers::log2e) : kZeroExponent;
          values_[cell] = possible ? std::exp(log - exponents_[cell] * std::numbers::ln2) : 0;
        }
      }
    });
  }

  Chain view() const {
    return {problem_.states, start_.data(),     end_.data(),
            into_.view(),    out_of_.view(),    problem_.log_emissions,
            values_.data(),  exponents_.data(), problem_.codes};
  }

 private:
  const ChainProblem& problem_;
  EdgeLists into_, out_of_;
  std::vector<Weight> start_, end_;
  std::vector<double> values_;
  std::vector<std::int64_t> exponents_;
};

// Uninitialised memory, in huge pages where it is large: faulting in small ones would cost as much
// as the recursion.
class Buffer {
 public:
  Scratch scratch() {
    return {
        [](void* self, std::size_t bytes) { return static_cast<Buffer*>(self)->reserve(bytes); },
        this};
  }

 private:
  void* reserve(std::size_t bytes) {
    if (bytes <= capacity_) return memory_.get();
    constexpr std::size_t kHugePage = 2 << 20;
    const std::size_t alignment = bytes < kHugePage ? 4096 : kHugePage;
    capacity_ = (bytes + alignment - 1) / alignment * alignment;
    memory_.reset(std::aligned_alloc(alignment, capacity_));
    if (!memory_) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (alignment == kHugePage) madvise(memory_.get(), capacity_, MADV_HUGEPAGE);
#endif
    return memory_.get();
  }

  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  std::unique_ptr<void, Free> memory_;
  std::size_t capacity_ = 0;
};

std::vector<Span> spans_by_length(const ChainProblem& problem) {
  std::vector<Span> spans(problem.sequences);
  std::int64_t offset = 0;
  for (std::size_t sequence = 0; sequence < problem.sequences; ++sequence) {
    spans[sequence] = {static_cast<std::int64_t>(sequence), offset, problem.lengths[sequence]};
    offset += problem.lengths[sequence];
  }
  const auto shorter = [](const Span& a, const Span& b) { return a.length < b.length; };
  if (!std::is_sorted(spans.begin(), spans.end(), shorter)) {
    std::stable_sort(spans.begin(), spans.end(), shorter);
  }
  return spans;
}

// Groups, bundled into tasks that do not depend on the number of threads.
class Schedule {
 public:
  Schedule(const std::vector<Span>& spans, Level level) {
    const int lanes = RFOLD_SELECT(level, chain_lanes)();
    std::int64_t steps = kTaskSteps;
    for (std::size_t first = 0; first < spans.size(); first += groups_.back().size) {
      // A far longer sequence would leave the other lanes idle.
      int size = 1;
      while (size < lanes && first + size < spans.size() &&
             spans[first + size].length <= 2 * spans[first].length) {
        ++size;
      }
      if (steps >= kTaskSteps) task_starts_.push_back(groups_.size()), steps = 0;
      groups_.push_back({&spans[first], size});
      steps += size * spans[first].length;
    }
    task_starts_.push_back(groups_.size());
  }

  std::size_t tasks() const { return task_starts_.size() - 1; }

  // Calls body(group, task, scratch), the longest sequences first.
  template <class Body>
  void run(int threads, Body body) const {
    std::vector<Buffer> buffers(std::min<std::size_t>(std::max(threads, 1), tasks()));
    parallel_for(tasks(), threads, [&](std::size_t item, int worker) {
      const std::size_t task = tasks() - 1 - item;
      for (std::size_t group = task_starts_[task]; group < task_starts_[task + 1]; ++group) {
        body(groups_[group], task, buffers[worker].scratch());
      }
    });
  }

 private:
  std::vector<Group> groups_;
  std::vector<std::size_t> task_starts_;
};

// Adds the tasks' counts in a fixed order, so that threads do not change the rounding.
void add_counts(const Chain& chain, const std::vector<double>& by_task, double* counts) {
  for (auto count = by_task.begin(); count != by_task.end();) {
    for (int state = 0; state < chain.states; ++state) {
      for (int edge = chain.out_of.first[state]; edge < chain.out_of.first[state + 1]; ++edge) {
        counts[std::size_t(state) * chain.states + chain.out_of.edges[edge].state] += *count++;
      }
    }
  }
}

}  // namespace

void forward_backward(const ChainProblem& problem, double* scores, double* posteriors,
                      double* counts, Level level, int threads) {
  PreparedChain prepared(problem);
  std::vector<Span> pending = spans_by_length(problem);
  for (const Arithmetic arithmetic : {Arithmetic::plain, Arithmetic::wide}) {
    if (pending.empty()) return;
    prepared.tabulate(arithmetic, threads);
    const Chain chain = prepared.view();
    const Schedule schedule(pending, level);
    const std::size_t edges = counts ? chain.out_of.first[chain.states] : 0;
    std::vector<double> by_task(schedule.tasks() * edges);
    schedule.run(threads, [&](Group group, std::size_t task, Scratch scratch) {
      const Smoothed out{scores, posteriors, edges ? &by_task[task * edges] : nullptr};
      RFOLD_SELECT(level, smooth)(chain, group, arithmetic, out, scratch);
    });
    add_counts(chain, by_task, counts);
    std::erase_if(pending, [&](const Span& span) { return !std::isnan(scores[span.sequence]); });
  }
}

void viterbi(const ChainProblem& problem, double* scores, std::int64_t* path, Level level,
             int threads) {
  const PreparedChain prepared(problem);
  const Chain chain = prepared.view();
  const std::vector<Span> spans = spans_by_length(problem);
  Schedule(spans, level).run(threads, [&](Group group, std::size_t, Scratch scratch) {
    RFOLD_SELECT(level, best_paths)(chain, group, scores, path, scratch);
  });
}

}  // namespace rfold
