// The largest set of pairs in which no two cross.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace rfold::pairs {

// Each base's partner, or -1.
using Partners = std::span<const std::int32_t>;
using Table = std::vector<std::int32_t>;

// The positions, in order, of the pairs that cross another.
inline Table tangled_positions(Partners partners) {
  struct Group {
    int start, end;
  };
  std::vector<Group> open;
  Table tangled;
  for (int j = 0; j < std::ssize(partners); ++j) {
    const int i = partners[j];
    if (i > j) open.push_back({j, i});
    if (i > j || i < 0) continue;
    // Groups that opened within this pair and are still open cross it.
    int end = open.back().end;
    for (; open.back().start > i; open.pop_back()) end = std::max(end, open.end()[-2].end);
    if (open.back().start != i || end != j) tangled.insert(tangled.end(), {i, j});
    open.back().end = end;
    if (end == j) open.pop_back();
  }
  std::sort(tangled.begin(), tangled.end());
  return tangled;
}

// For points that are all paired: whether each opens a pair that is kept. Of equally large sets,
// the one whose pairs open first. Memory is linear, and time the sum of the pairs' spans.
inline std::vector<bool> untangle(const Table& mate) {
  const int count = std::ssize(mate);
  Table worth(count), most(count + 1);
  const auto with_pair = [&](int a, int end) {
    return a < mate[a] && mate[a] < end ? worth[a] + most[mate[a] + 1] : -1;
  };
  const auto solve = [&](int begin, int end) {
    most[end] = 0;
    for (int a = end - 1; a >= begin; --a) most[a] = std::max(most[a + 1], with_pair(a, end));
    return most[begin];
  };
  for (int a = count - 1; a >= 0; --a) {
    if (a < mate[a]) worth[a] = 1 + solve(a + 1, mate[a]);
  }
  std::vector<bool> kept(count);
  for (std::vector<std::pair<int, int>> ranges{{0, count}}; !ranges.empty();) {
    const auto [begin, end] = ranges.back();
    ranges.pop_back();
    solve(begin, end);
    for (int a = begin; a < end; ++a) {
      if (most[a] != with_pair(a, end)) continue;
      kept[a] = true;
      ranges.emplace_back(a + 1, mate[a]);
      a = mate[a];
    }
  }
  return kept;
}

inline Table largest_nested(Partners partners) {
  Table nested(partners.begin(), partners.end());
  const Table points = tangled_positions(partners);
  Table mate(points.size());
  std::transform(points.begin(), points.end(), mate.begin(), [&](int at) {
    return std::lower_bound(points.begin(), points.end(), partners[at]) - points.begin();
  });
  const std::vector<bool> kept = untangle(mate);
  for (int a = 0; a < std::ssize(points); ++a) {
    if (!kept[std::min(a, mate[a])]) nested[points[a]] = -1;
  }
  return nested;
}

}  // namespace rfold::pairs
