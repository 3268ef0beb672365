// The grammar one cell at a time, over a kept chart: for sampling and training, which
// visit few cells or need each term apart.
#pragma once

#include "ensemble/chart.h"

namespace rfold::ensemble {

inline int context_of(const Base& base, int role) {
  return view_of(role) == kOutward ? base.outward : base.inward;
}

// Of any role but kPair, and without a hairpin's own table.
template <class T>
T role_weight(const Chart<T>& chart, Role role, int i, int j) {
  const Weights<T>& weights = *chart.weights;
  T weight = weights.context[context_of(chart.bases[i], role)][role - 1]
                            [chart.bases[j].choice[view_of(role)]];
  if (role < kFlankRoles) weight *= chart.features[i][role] * chart.features[j][kFlankRoles + role];
  if (role < kSpanRoles) weight *= weights.span[role][std::min(j - i, kSpans - 1)];
  return weight;
}

// One way to fill the inside of a pair.
struct Filling {
  Role role;
  int left = 0, right = 0;  // unpaired bases between this pair and the next
  bool open_ended = false;
};

// By the unpaired bases on the 5' and the 3' side.
inline constexpr Role kContinuations[2][2] = {{kStack, kBulgeRight}, {kBulgeLeft, kMismatch}};

// Calls visit(filling, weight) for the fillings of (i, j).
template <class T, class Visit>
void for_each_filling(const Chart<T>& chart, int i, int j, Visit&& visit) {
  const T closing = role_weight(chart, kInteriorClose, i, j);
  visit(Filling{kHairpin}, chart.at(kHairpinLoop, i, j));
  visit(Filling{kMultiClose},
        role_weight(chart, kMultiClose, i, j) * chart.get(kMultiTwo, i + 1, j - 1));
  visit(Filling{kInteriorClose, 0, 0, true},
        closing * chart.weights->open_ended * chart.get(kMultiOne, i + 1, j - 1));

  T left_run[kSide] = {1}, right_run = 1;
  const int room = j - i - 2 - kMinSpan;
  for (int left = 1; left < std::min(kSide, room + 1); ++left) {
    left_run[left] = left_run[left - 1] * chart.skip[i + left];
  }
  for (int right = 0; right < std::min(kSide, room + 1); right_run *= chart.skip[j - ++right]) {
    const int sides = std::min(kSide, room - right + 1);
    for (int left = 0; left < sides; ++left) {
      const T run = left_run[left] * right_run;
      const int p = i + 1 + left, q = j - 1 - right;
      if (is_tabled_loop(left, right)) {
        visit(Filling{kInteriorClose, left, right},
              closing * chart.weights->loop[left][right] * run * chart.at(kInner, p, q));
      } else {
        const Role role = kContinuations[left][right];
        visit(Filling{role, left, right},
              role_weight(chart, role, i, j) * run * chart.at(kPaired, p, q));
      }
    }
  }
}

// Calls visit(i, j, probability) for the pairs more probable than `cutoff`, by i and then j.
template <class T, class Visit>
void for_each_pair(const Chart<T>& chart, double cutoff, Visit&& visit) {
  const Range rows = chart.outside_rows();
  for (int i = rows.from; i < std::min(rows.to, chart.length - kMinSpan); ++i) {
    const int code = chart.bases[i].code;
    if (code == kOtherBase) continue;
    const int end = chart.bases[chart.last_partner(i) + 1].rank[code];
    for (int mate = chart.bases[i + kMinSpan].rank[code]; mate < end; ++mate) {
      const int j = chart.mates[code][mate];
      if (const T probability = chart.at(kProbability, i, j); probability > cutoff) {
        visit(i, j, probability);
      }
    }
  }
}

}  // namespace rfold::ensemble
