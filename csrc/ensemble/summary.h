// Passes over finished matrices: the maxima and sums of the probabilities, and windows' sums.
#pragma once

#include <vector>

#include "ensemble/products.h"
#include "ensemble/row.h"

namespace rfold::RFOLD_LEVEL {

template <class T>
void summarise(Chart<T>& chart) {
  const FlushDenormals flush;
  std::fill_n(chart.paired, chart.padded, T{0});
  std::fill_n(chart.best.as_opener, chart.padded, 0.f);
  const Range rows = chart.outside_rows();
  for (int panel = 0; panel < chart.length; panel += kPanel<T>) {
    Vec<T> column_sum[kPanelVectors] = {}, column_best[kPanelVectors] = {};
    Indices<T> column_opener[kPanelVectors] = {};
    const int end = std::min(chart.padded, panel + kPanel<T>);
    const int bottom = std::min(rows.to, std::min(end, chart.length) - kMinSpan);
    for (int i = std::max(rows.from, panel - chart.span); i < bottom; ++i) {
      const Strip strip = strip_of(chart, i, panel);
      prefetch<kPaired>(chart, i, panel, 1);
      const T* row = cell_at(chart, kProbability, i, panel);
      const int first = (strip.first - panel) / kLanes<T>;
      Vec<T> sum{}, best{};
      for (int v = first; v < first + strip.count; ++v) {
        const Vec<T> probability = load(row + v * kLanes<T>);
        sum += probability;
        best = max(probability, best);
        column_sum[v] += probability;
        column_opener[v] = probability > column_best[v] ? splat<IntFor<T>>(i) : column_opener[v];
        column_best[v] = max(probability, column_best[v]);
      }
      chart.paired[i] += reduce_sum(sum);
      chart.best.as_opener[i] = max(static_cast<float>(reduce_max(best)), chart.best.as_opener[i]);
    }
    for (int j = panel; j < end; j += kLanes<T>) {
      const int v = (j - panel) / kLanes<T>;
      store(chart.paired + j, load(chart.paired + j) + column_sum[v]);
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        chart.best.as_closer[j + lane] = column_best[v][lane];
        chart.best.opener[j + lane] = column_opener[v][lane];
      }
    }
  }
}

// The exterior recursion again, with one window in each lane.
template <class T>
void sum_windows(const Chart<T>& chart, const std::int32_t* starts, int count, int width, T* sums) {
  const FlushDenormals flush;
  struct Suffix {
    Vec<T> lanes;
  };
  struct Weight {
    T value;
  };
  // Of this level's own types, so that the containers' code is this level's own too.
  std::vector<Suffix> suffixes;
  std::vector<Weight> exterior(std::min(width, chart.span) + 3 * kLanes<T>);
  for (int done = 0, group; done < count; done += group) {
    const int begin = starts[done];
    Indices<T> ends{};
    for (group = 0; group < kLanes<T> && done + group < count; ++group) {
      if (starts[done + group] > begin + 2 * width) break;
      ends[group] = starts[done + group] + width;
    }
    const int end = ends[group - 1];
    suffixes.resize(end - begin + 1);
    const auto suffix = [&](int t) -> Vec<T>& { return suffixes[t - begin].lanes; };
    suffix(end) = ends == end ? splat(T{1}) : 0;
    for (int i = end - 1; i >= begin; --i) {
      const int last = std::min({chart.last_partner(i), end - 1, i + width - 1});
      const int first = (i + kMinSpan) & -kLanes<T>;
      T* weights = &exterior[0].value;
      for_each_weighed<kExterior>(chart, i, last, 3, [&](int j, Vec<T> lanes) RFOLD_LAMBDA {
        store(weights + (j - first), lanes);
      });
      const Mates mates = mates_of(chart, i, {i + kMinSpan, last + 1});
      const auto term = [&](int j) { return weights[j - first] * suffix(j + 1); };
      Vec<T> partial[4] = {};
      const std::int32_t* j = mates.begin();
      for (; mates.end() - j >= 4; j += 4) {
        unroll<4>([&](auto part) RFOLD_LAMBDA { partial[part] += term(j[part]); });
      }
      for (; j != mates.end(); ++j) partial[0] += term(*j);
      const Vec<T> sum = (partial[0] + partial[1]) + (partial[2] + partial[3]);
      suffix(i) = ends == i ? splat(T{1}) : sum + suffix(i + 1) * chart.skip[i];
    }
    for (int lane = 0; lane < group; ++lane) sums[done + lane] = suffix(starts[done + lane])[lane];
  }
}

}  // namespace rfold::RFOLD_LEVEL
