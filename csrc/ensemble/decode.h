// From pair probabilities to one structure.
#pragma once

#include <vector>

#include "ensemble/loops.h"

namespace rfold::ensemble {

struct Pair {
  int i, j;
  float probability;
};

// Row-Col Argmax, from the maxima that the summary kernel left: the pairs above `threshold` that
// are the most probable of both their bases. Ties go to the lower partner.
template <class T>
void row_col_argmax(const Chart<T>& chart, float threshold, std::vector<Pair>& pairs,
                    std::vector<std::int32_t>& partners) {
  const Best& best = chart.best;
  pairs.resize(chart.length + 1);
  std::size_t count = 0;
  for (int j = 0; j < chart.length; ++j) {
    const float probability = best.as_closer[j];
    const int i = best.opener[j];
    pairs[count] = {i, j, probability};
    count += int{probability > threshold} & int{probability >= best.as_opener[j]} &
             int{probability == best.as_opener[i]} & int{probability > best.as_closer[i]};
  }
  pairs.resize(count);
  partners.assign(chart.length, -1);
  std::erase_if(pairs, [&](const Pair& pair) {
    if (partners[pair.i] >= 0) return true;
    partners[pair.i] = pair.j;
    partners[pair.j] = pair.i;
    return false;
  });
}

// The pairs must be in order of j. `outermost` is scratch.
inline bool any_cross(const std::vector<Pair>& pairs, std::vector<Pair>& outermost) {
  outermost.clear();
  for (const Pair& pair : pairs) {
    while (!outermost.empty() && outermost.back().i > pair.i) outermost.pop_back();
    if (!outermost.empty() && outermost.back().j > pair.i) return true;
    outermost.push_back(pair);
  }
  return false;
}

// Of pairs that cross, keeps the more probable.
inline void drop_crossing(std::vector<Pair>& pairs, std::vector<std::int32_t>& partners) {
  std::sort(pairs.begin(), pairs.end(), [](const Pair& a, const Pair& b) {
    return a.probability != b.probability ? a.probability > b.probability : a.j < b.j;
  });
  std::fill(partners.begin(), partners.end(), -1);
  std::erase_if(pairs, [&](const Pair& pair) {
    int crossings = 0;
    for (int t = pair.i + 1; t < pair.j; ++t) {
      crossings += int{partners[t] >= 0} & (int{partners[t] < pair.i} | int{partners[t] > pair.j});
    }
    if (crossings) return true;
    partners[pair.i] = pair.j;
    partners[pair.j] = pair.i;
    return false;
  });
}

// The nested structure with the largest sum of probability - threshold among those that pair every
// base that must pair, out of the pairs above `cutoff`. False if there is none.
template <class T>
bool maximum_expected_accuracy(const Chart<T>& chart, float threshold, double cutoff,
                               std::vector<Pair>& pairs, std::vector<std::int32_t>& partners) {
  constexpr float kImpossible = -1e30f;
  const int length = chart.length, width = chart.span + 2;
  std::vector<std::vector<Pair>> opened_at(length);
  for_each_pair(chart, cutoff, [&](int i, int j, T probability) {
    opened_at[i].push_back({i, j, static_cast<float>(probability)});
  });
  // within(i)[n] scores the n bases from i; suffix[i] all those from i on.
  std::vector<float> table(static_cast<std::size_t>(length + 1) * width), suffix(length + 1);
  const auto within = [&](int i) { return table.data() + static_cast<std::size_t>(i) * width; };
  const auto unpaired = [&](int i) { return chart.evidence_of(i).unpaired > 0 ? 0 : kImpossible; };
  const auto gain = [&](const Pair& pair) {
    return pair.probability - threshold + within(pair.i + 1)[pair.j - pair.i - 1];
  };
  for (int i = length - 1; i >= 0; --i) {
    const int most = std::min(width - 1, length - i);
    float* row = within(i);
    for (int n = 1; n <= most; ++n) row[n] = within(i + 1)[n - 1] + unpaired(i);
    suffix[i] = suffix[i + 1] + unpaired(i);
    for (const Pair& pair : opened_at[i]) {
      const int size = pair.j + 1 - i;
      const float closed = gain(pair), *rest = within(pair.j + 1);
      for (int n = size; n <= most; ++n) row[n] = std::max(row[n], closed + rest[n - size]);
      suffix[i] = std::max(suffix[i], closed + suffix[pair.j + 1]);
    }
  }
  if (suffix[0] < kImpossible / 2) return false;

  pairs.clear();
  partners.assign(length, -1);
  std::vector<int> ends{length};
  for (int i = 0; i < length; ++i) {
    const int end = ends.back();
    if (i == end) {
      ends.pop_back();
      continue;
    }
    const auto rest = [&](int from) {
      return end == length ? suffix[from] : within(from)[end - from];
    };
    const Pair* chosen = nullptr;
    float best = rest(i + 1) + unpaired(i);
    for (const Pair& pair : opened_at[i]) {
      if (pair.j >= end || gain(pair) + rest(pair.j + 1) <= best) continue;
      best = gain(pair) + rest(pair.j + 1);
      chosen = &pair;
    }
    if (!chosen) continue;
    pairs.push_back(*chosen);
    partners[i] = chosen->j;
    partners[chosen->j] = i;
    ends.push_back(chosen->j);
  }
  return true;
}

}  // namespace rfold::ensemble
