// The third cubic sum: the derivative by branch(i, k), which is Σ_j outside(i, j)·multi(k+1, j).
//
// It is wanted only where i can pair with k, so the vectors run along j, and their lanes are summed
// once, when the row is filled.
#pragma once

#include "ensemble/products.h"

namespace rfold::RFOLD_LEVEL {

// The mates of row i within a panel, up to `end`.
struct PanelMates : Mates {
  int skipped;  // the mates before them in the panel, which have places in TileRow::dots too
};

template <class T>
RFOLD_INLINE PanelMates mates_in_panel(const Chart<T>& chart, int i, int panel, int end) {
  const int first = std::max(panel, i + kMinSpan);
  return {mates_of(chart, i, {first, end}), mates_of(chart, i, {panel, first}).size()};
}

// Fetches, a little with each call, what add_dots will read of kMulti in its next step.
template <class T>
struct NextStep {
  const Chart<T>& chart;
  int panel, end;   // the step's columns lie between these
  int fetched = 0;  // rows of panels

  RFOLD_INLINE void fetch() {
    const int all = std::min(kLongestDot, end - panel - kPanel<T>);
    for (const int stop = std::min(all, fetched + kLongestDot / kPanel<T> / 2); fetched < stop;
         ++fetched) {
      const int other = end - kPanel<T> - (fetched & -kPanel<T>);
      prefetch(cell_at(chart, kMulti, panel + fetched % kPanel<T>, other), kPanel<T>);
    }
  }
};

// Adds the terms of `columns`, which are whole panels to the right, for some rows and the k of one
// panel. The `first` call starts the sums.
template <bool first, class T>
void add_dots(const Chart<T>& chart, Range rows, int panel, Range columns, TileRows<T> sums) {
  NextStep<T> next{chart, panel, columns.from};
  for_each_group(chart, rows, panel, 0, [&](const int* group, auto count) {
    const PanelMates mates = mates_in_panel(chart, group[0], panel, panel + kPanel<T>);
    const int end = std::min(columns.to, chart.last_partner(group[count - 1]) + 1);
    for (int done = 0; done < mates.size(); done += kMatesAtOnce) {
      std::ptrdiff_t below[kMatesAtOnce];
      unroll<kMatesAtOnce>([&](auto m) RFOLD_LAMBDA {
        below[m] = std::min(mates.first[done + m] + 1, panel + kPanel<T>);
      });
      Held<count, kMatesAtOnce, T> held;
      const auto dots = [&](int r) { return sums[group[r]].dots + (mates.skipped + done); };
      held.each([&](Vec<T>& sum, int r, int m)
                    RFOLD_LAMBDA { sum = first ? Vec<T>{} : dots(r)[m]; });
      next.fetch();
      // From the right, as the steps go, so that their size changes no rounding.
      for (int other = panel_of<T>(end - 1); other >= columns.from; other -= kPanel<T>) {
        const T* outside = cell_at(chart, kMultiTwoOut, 0, other);
        const T* multi = cell_at(chart, kMulti, 0, other);
        for (int j = 0; j < std::min(kPanel<T>, end - other); j += kLanes<T>) {
          held.each([&](Vec<T>& sum, int r, int m) RFOLD_LAMBDA {
            sum += load(outside + std::ptrdiff_t{group[r]} * kPanel<T> + j) *
                   load(multi + below[m] * kPanel<T> + j);
          });
        }
      }
      held.each([&](Vec<T>& sum, int r, int m) RFOLD_LAMBDA { dots(r)[m] = sum; });
    }
  });
}

// Finishes the sums of row i with the columns of its strip. `sums` starts at the panel, and has one
// place more.
template <bool started, class T>
RFOLD_INLINE void finish_dots(const Chart<T>& chart, int i, int panel, Strip strip,
                              const Vec<T>* dots, T* sums) {
  const int end = started ? strip.last + 1 : strip.last - kMinSpan;
  const PanelMates mates = mates_in_panel(chart, i, panel, end);
  if (mates.size() == 0) return;
  const T* outside = cell_at(chart, kMultiTwoOut, i, strip.first);
  const T* rows = cell_at(chart, kMulti, 1, strip.first);
  dots += mates.skipped;
  sums -= panel;
  with_constant<kPanelVectors>(strip.count, [&](auto vectors) RFOLD_LAMBDA {
    Vec<T> held[vectors];
    unroll<vectors>([&](auto v) RFOLD_LAMBDA { held[v] = load(outside + v * kLanes<T>); });
    for (const std::int32_t* mate = mates.first; mate < mates.last;
         mate += kQuad<T>, dots += kQuad<T>) {
      std::size_t ends[kQuad<T>];
      Vec<T> partial[kQuad<T>];
      unroll<kQuad<T>>([&](auto m) RFOLD_LAMBDA {
        ends[m] = std::min<unsigned>(mate[m], end);
        const T* row = rows + ends[m] * kPanel<T>;
        partial[m] = started ? dots[m] + held[0] * load(row) : held[0] * load(row);
        unroll<vectors - 1>([&](auto v) RFOLD_LAMBDA {
          partial[m] += held[v + 1] * load(row + (v + 1) * kLanes<T>);
        });
      });
      const Vec<T> totals = sum_each<T>(partial);
      unroll<kQuad<T>>([&](auto m) RFOLD_LAMBDA { sums[ends[m]] = totals[int{m}]; });
    }
  });
  sums[end] = 0;  // what the last run took past the end
}

}  // namespace rfold::RFOLD_LEVEL
