// The line through all bases, with further points where a stretched step follows its loop.
#pragma once

#include "layout/tree.h"

namespace rfold::layout {

struct Backbone {
  std::vector<Point> points;
  std::vector<double> positions;  // In the sequence: whole at a base, fractional in between.
};

inline Backbone trace(const Tree& tree, const Shape& shape, const Pose& pose) {
  Backbone line;
  const auto add = [&](Point point, double position) {
    if (position < 0 || position > tree[0].last - 1) return;
    line.points.push_back(point);
    line.positions.push_back(position);
  };
  const auto add_pair = [&](int n, int pair, int side) {
    add(pose[n].start + pose[n].direction * Point(tree[n].offset(pair), side * kHalfPair),
        side > 0 ? tree[n].first + pair : tree[n].last - pair);
  };
  std::vector<int> next_gap(tree.size());
  for (int n = 0;;) {
    const Gap& gap = tree[n].gaps[next_gap[n]++];
    const Place& loop = pose[n];
    const auto [start, span] = arc_of(gap, shape, loop);
    const int pieces = std::max(span * loop.radius / gap.steps + 0.5, 1.0);
    for (int k = 1; k < gap.steps * pieces; ++k) {
      const double step = static_cast<double>(k) / pieces;
      add(loop.centre - loop.direction * std::polar(loop.radius, -start - span * step / gap.steps),
          gap.first + step);
    }
    if (gap.after) {
      n = gap.after;
      for (int pair = 0; pair < tree[n].size; ++pair) add_pair(n, pair, 1);
    } else if (n) {
      for (int pair = tree[n].size; pair--;) add_pair(n, pair, -1);
      n = tree[n].parent;
    } else {
      return line;
    }
  }
}

}  // namespace rfold::layout
