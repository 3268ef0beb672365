// Expected counts: the derivative of log Z by each log-weight.
#pragma once

#include <array>
#include <vector>

#include "ensemble/loops.h"

namespace rfold::ensemble {

// How many bases are unpaired in multiloops and open-ended interior loops.
template <class T>
double loose_bases(const Chart<T>& chart) {
  double count = 0;
  for (int i = 0; i < chart.length; ++i) {
    double before_branch = 0, after_branch = 0;
    for (int j = i + 1 + kMinSpan; j <= chart.last_partner(i); ++j) {
      before_branch += double{chart.at(kMultiOneOut, i, j)} * chart.at(kMultiOne, i + 1, j) +
                       double{chart.at(kMultiTwoOut, i, j)} * chart.at(kMultiTwo, i + 1, j);
      after_branch +=
          double{chart.at(kTrailOut, i, j)} * chart.at(kTrail, i, j - 1) * chart.skip[j];
    }
    count += before_branch * chart.skip[i] + after_branch;
  }
  return count * chart.weights->loose_base;
}

// Adds factor × the counts to `sums`, leaving out pairs no more probable than `cutoff`.
template <class T>
void add_counts(const Chart<T>& chart, double cutoff, float factor, Parameters<float>& sums) {
  std::vector<std::array<float, kFeatures>> features(chart.length);
  for_each_pair(chart, cutoff, [&](int i, int j, T probability) {
    T counts[kRoles] = {};
    counts[kPair] = probability;
    for_each_filling(chart, i, j, [&](const Filling& filling, T weight) {
      const T count = weight * chart.at(kFillingOut, i, j);
      counts[filling.role] += count;
      if (filling.role != kInteriorClose) return;
      (filling.open_ended ? sums.open_ended : sums.loop[filling.left][filling.right]) +=
          factor * count;
    });
    counts[kExterior] = chart.prefix[i] * role_weight(chart, kExterior, i, j) *
                        chart.at(kPaired, i, j) * chart.suffix[j + 1];
    counts[kBranch] = chart.at(kBranches, i, j) * chart.at(kBranchesOut, i, j);
    counts[kInteriorInner] = chart.at(kInner, i, j) * chart.at(kInnerOut, i, j);

    const Base &opener = chart.bases[i], &closer = chart.bases[j];
    sums.hairpin[opener.hairpin][std::min(j - i - kMinSpan, kChoices - 1)] +=
        factor * counts[kHairpin];
    for (int role = 0; role < kRoles; ++role) {
      const float count = factor * counts[role];
      if (role != kPair) {
        sums.context[context_of(opener, role)][role - 1][closer.choice[view_of(role)]] += count;
      }
      if (role < kFlankRoles) features[i][role] += count, features[j][kFlankRoles + role] += count;
      if (role < kSpanRoles) sums.span[role][std::min(j - i, kSpans - 1)] += count;
    }
  });
  sums.loose_base += factor * loose_bases(chart);

  for (int t = 0; t < chart.length; ++t) {
    const Base& base = chart.bases[t];
    for (int w = 0; w < kWindows; ++w) {
      float* row = sums.window[w][base.window[w]];
      for (int slot = 0; slot < kFeatures; ++slot) row[slot] += features[t][slot];
    }
  }
}

}  // namespace rfold::ensemble
