// The recursions, with one sequence in each vector lane.
#include "dhrf/sweeps.h"

#include <numbers>

#include "dhrf/numbers.h"

namespace rfold::RFOLD_LEVEL {
namespace {

constexpr double kInfinity = __builtin_inf();
// A state with less posterior than this is dropped on the way back, before it can turn subnormal.
constexpr double kNegligible = 0x1p-600;

// A group's sequences by lane. Spare lanes repeat the longest.
template <class V>
struct Lanes {
  Span spans[kWidth<V>];
  int used;
  std::int64_t shortest, longest;
  V last_step;

  explicit Lanes(Group group) : used(group.size) {
    for (int lane = 0; lane < kWidth<V>; ++lane) spans[lane] = group.spans[min(lane, used - 1)];
    shortest = spans[0].length;
    longest = spans[kWidth<V> - 1].length;
    last_step = by_lane<V>([&](int lane) { return static_cast<double>(spans[lane].length - 1); });
  }

  // Where the lanes' emissions at step t begin. A finished sequence repeats its last.
  RFOLD_INLINE void find_rows(const Chain& chain, std::int64_t t, std::size_t* rows) const {
    for (int lane = 0; lane < kWidth<V>; ++lane) {
      const std::int64_t step = t < shortest ? t : min(t, spans[lane].length - 1);
      rows[lane] = std::size_t{chain.codes[spans[lane].offset + step]} * chain.states;
    }
  }
};

// kStates is 2 or 3 to unroll the loops over states, or 0 for any number.
template <class N, int kStates>
class Smoother {
  using V = decltype(N::value);

 public:
  Smoother(const Chain& chain, Group group, const Smoothed& out, Scratch scratch)
      : chain_(chain), lanes_(group), out_(out) {
    // A lone plain sequence needs no lattice: each step's posteriors replace its forward values.
    const bool in_place = sizeof(N) == sizeof(double) && out.posteriors;
    const std::size_t steps = in_place ? 0 : out.posteriors ? lanes_.longest : 2;
    const std::size_t edges = out.edge_counts ? chain.out_of.first[states()] : 0;
    work_ = static_cast<N*>(
        scratch.reserve(scratch.owner, ((steps + 2) * states() + edges) * sizeof(N)));
    counts_ = reinterpret_cast<V*>(work_ + 2 * states());
    for (std::size_t edge = 0; edge < edges; ++edge) counts_[edge] = V{};
    lattice_ = in_place ? reinterpret_cast<N*>(out.posteriors + lanes_.spans[0].offset * states())
                        : work_ + 2 * states() + edges;
  }

  void run() {
    const N total = forward();
    if (out_.posteriors == nullptr || gave_up_) return;
    if (out_.edge_counts == nullptr) return backward<false>(total.inverse());
    backward<true>(total.inverse());
    for (int edge = 0; edge < chain_.out_of.first[states()]; ++edge) {
      for (int lane = 0; lane < lanes_.used; ++lane) {
        out_.edge_counts[edge] += lane_of(counts_[edge], lane);
      }
    }
  }

 private:
  RFOLD_INLINE int states() const { return kStates ? kStates : chain_.states; }

  template <class Body>
  RFOLD_INLINE void for_states(Body body) const {
    if constexpr (kStates == 0) {
      for (int q = 0; q < chain_.states; ++q) body(q);
    } else {
      body(0), body(1);
      if (kStates == 3) body(2);
    }
  }

  RFOLD_INLINE static N gather(Edges edges, int state, const N* values) {
    const Edge *edge = edges.edges + edges.first[state],
               *end = edges.edges + edges.first[state + 1];
    if (edge == end) return N::zero();
    N sum = values[edge->state] * N::of(edge->weight);
    while (++edge != end) sum = sum.plus_product(values[edge->state], N::of(edge->weight));
    return sum;
  }

  RFOLD_INLINE V sum_of(const N* row) const {
    V sum = row[0].value;
    for (int q = 1; q < states(); ++q) sum += row[q].value;
    return sum;
  }

  // Writes the scores, and returns each sequence's total on the scale of its last step.
  N forward() {
    const Chain chain = chain_;
    const std::int64_t kept = out_.posteriors ? -1 : 1;
    N total = N::zero();
    Ints<V> scale{}, total_scale{};
    V smallest = all<V>(1), total_smallest = smallest;
    const N* before = nullptr;
    for (std::int64_t t = 0; t < lanes_.longest; ++t) {
      std::size_t rows[kWidth<V>];
      lanes_.find_rows(chain, t, rows);
      N* alpha = lattice_ + (t & kept) * states();
      V rescale = all<V>(1);
      if (N::kSharesScale && t > 0) {
        const V sum = sum_of(before);
        rescale = inverse_scale(sum);
        scale += exponent_of(sum);
      }
      for_states([&](int q) __attribute__((always_inline)) {
        N emission = N::emission(chain, rows, q);
        emission.value *= rescale;
        const N arriving = t > 0 ? gather(chain.into, q, before) : N::of(chain.start[q]);
        const N value = alpha[q] = (arriving * emission).tidy();
        if (N::kSharesScale) smallest = value.value > 0 ? min(smallest, value.value) : smallest;
      });
      before = alpha;
      if (t + 1 >= lanes_.shortest) {
        N sum = N::zero();
        for (int q = 0; q < states(); ++q) sum = sum.plus_product(alpha[q], N::of(chain.end[q]));
        const auto ends = lanes_.last_step == static_cast<double>(t);
        total = N::choose(ends, sum, total);
        total_scale = ends ? scale : total_scale;
        total_smallest = ends ? smallest : total_smallest;
      } else if (t % 64 == 63 && all_below(smallest, kSmallestShare)) {
        total_smallest = smallest;
        break;
      }
    }
    gave_up_ = all_below(total_smallest, kSmallestShare);
    for (int lane = 0; lane < lanes_.used; ++lane) {
      const double twos = lane_of(total_scale + total.scale(), lane);
      const double score =
          __builtin_fma(twos, std::numbers::ln2, __builtin_log(lane_of(total.value, lane)));
      out_.scores[lanes_.spans[lane].sequence] =
          lane_of(total_smallest, lane) < kSmallestShare ? __builtin_nan("") : score;
    }
    return N::choose(total_smallest < kSmallestShare, N::zero(), total);
  }

  // Beta takes alpha's scales and starts from 1 / total, so alpha × beta is the posterior itself.
  template <bool kCount>
  void backward(N inverse_total) {
    const Chain chain = chain_;
    N *ahead = work_, *here = work_ + states();  // beta × emission
    for (int q = 0; q < states(); ++q) ahead[q] = N::zero();
    for (std::int64_t t = lanes_.longest; t-- > 0;) {
      std::size_t rows[kWidth<V>];
      lanes_.find_rows(chain, t, rows);
      N* alpha = lattice_ + t * states();
      const V rescale = N::kSharesScale ? inverse_scale(sum_of(alpha)) : all<V>(1);
      for_states([&](int q) __attribute__((always_inline)) {
        if (kCount) count_edges(q, alpha[q], rescale, ahead);
        N beta = gather(chain.out_of, q, ahead);
        beta.value *= rescale;
        if (t + 1 >= lanes_.shortest) {
          const N ending = N::of(chain.end[q]) * inverse_total;
          beta = N::choose(lanes_.last_step == static_cast<double>(t), ending, beta);
        }
        const V posterior = (alpha[q] * beta).real();
        write_posterior(t, q, min(posterior, all<V>(1)));
        const N onward = (beta * N::emission(chain, rows, q)).tidy();
        here[q] = N::choose(posterior > kNegligible, onward, N::zero());
      });
      N* spare = ahead;
      ahead = here;
      here = spare;
    }
  }

  RFOLD_INLINE void count_edges(int state, N alpha, V rescale, const N* ahead) {
    alpha.value *= rescale;
    for (int index = chain_.out_of.first[state]; index < chain_.out_of.first[state + 1]; ++index) {
      const Edge& edge = chain_.out_of.edges[index];
      counts_[index] += (alpha * N::of(edge.weight) * ahead[edge.state]).real();
    }
  }

  RFOLD_INLINE void write_posterior(std::int64_t t, int state, V posterior) const {
    double* step = out_.posteriors + t * states() + state;
    for (int lane = 0; lane < kWidth<V>; ++lane) {
      const Span& span = lanes_.spans[lane];
      if (t < lanes_.shortest || t < span.length) {
        step[span.offset * states()] = lane_of(posterior, lane);
      }
    }
  }

  static bool all_below(V values, double limit) {
    for (int lane = 0; lane < kWidth<V>; ++lane) {
      if (lane_of(values, lane) >= limit) return false;
    }
    return true;
  }

  const Chain& chain_;
  const Lanes<V> lanes_;
  const Smoothed out_;
  N *work_, *lattice_;
  V* counts_;
  bool gave_up_ = false;
};

template <class N>
void smooth_in(const Chain& chain, Group group, const Smoothed& out, Scratch scratch) {
  if (chain.states == 2) return Smoother<N, 2>(chain, group, out, scratch).run();
  if (chain.states == 3) return Smoother<N, 3>(chain, group, out, scratch).run();
  Smoother<N, 0>(chain, group, out, scratch).run();
}

// Walks back through the lattice of best scores, finding each step's winning edge again.
template <class V>
double trace_back(const Chain& chain, const V* lattice, int lane, Span span, std::int64_t* path) {
  const V* row = lattice + (span.length - 1) * chain.states;
  double score = -kInfinity;
  int state = -1;
  for (int q = 0; q < chain.states; ++q) {
    const double ending = lane_of(row[q], lane) + chain.end[q].log;
    if (ending > score) score = ending, state = q;
  }
  for (std::int64_t t = span.length; t-- > 0;) {
    path[span.offset + t] = state;
    if (t == 0 || state < 0) continue;
    row -= chain.states;
    double best = -kInfinity;
    const int first = chain.into.first[state], end = chain.into.first[state + 1];
    for (int index = first; index < end; ++index) {
      const Edge& edge = chain.into.edges[index];
      const double arriving = lane_of(row[edge.state], lane) + edge.weight.log;
      state = arriving >= best ? edge.state : state;  // Ties fall as in hmmlearn.
      best = max(arriving, best);
    }
  }
  return score;
}

template <class V>
void best_paths_in(const Chain& chain, Group group, double* scores, std::int64_t* path,
                   Scratch scratch) {
  const Lanes<V> lanes(group);
  V* lattice =
      static_cast<V*>(scratch.reserve(scratch.owner, lanes.longest * chain.states * sizeof(V)));
  for (std::int64_t t = 0; t < lanes.longest; ++t) {
    std::size_t rows[kWidth<V>];
    lanes.find_rows(chain, t, rows);
    V* row = lattice + t * chain.states;
    for (int q = 0; q < chain.states; ++q) {
      V best = all<V>(t > 0 ? -kInfinity : chain.start[q].log);
      for (int index = chain.into.first[q]; t > 0 && index < chain.into.first[q + 1]; ++index) {
        const Edge& edge = chain.into.edges[index];
        best = max(best, row[edge.state - chain.states] + edge.weight.log);
      }
      row[q] = best + by_lane<V>([&](int lane) { return chain.logs[rows[lane] + q]; });
    }
  }
  for (int lane = 0; lane < lanes.used; ++lane) {
    scores[lanes.spans[lane].sequence] = trace_back(chain, lattice, lane, lanes.spans[lane], path);
  }
}

}  // namespace

int chain_lanes() { return kLanes<double>; }

void smooth(const Chain& chain, Group group, Arithmetic arithmetic, const Smoothed& out,
            Scratch scratch) {
  const bool plain = arithmetic == Arithmetic::plain;
  const auto sweep = group.size == 1
                         ? (plain ? smooth_in<Plain<double>> : smooth_in<Wide<double>>)
                         : (plain ? smooth_in<Plain<Vec<double>>> : smooth_in<Wide<Vec<double>>>);
  sweep(chain, group, out, scratch);
}

void best_paths(const Chain& chain, Group group, double* scores, std::int64_t* path,
                Scratch scratch) {
  const auto sweep = group.size == 1 ? best_paths_in<double> : best_paths_in<Vec<double>>;
  sweep(chain, group, scores, path, scratch);
}

}  // namespace rfold::RFOLD_LEVEL
