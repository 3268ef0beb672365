// How two sets of pairs agree, and whether one could form.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace rfold::pairs {

using Pair = std::array<std::int64_t, 2>;
// Sorted and distinct, each with i <= j. A base may be in several.
using Pairs = std::span<const Pair>;

// Of the pairs that span more than `reach`: how many were found, are known, and are both.
inline std::array<int, 3> agreement(Pairs found, Pairs known, double reach) {
  const auto counts = [&](const Pair& pair) { return 1. * pair[1] - 1. * pair[0] > reach; };
  int right = 0;
  auto other = known.begin();
  for (const Pair& pair : found) {
    while (other != known.end() && *other < pair) ++other;
    right += other != known.end() && *other == pair && counts(pair);
  }
  return {static_cast<int>(std::count_if(found.begin(), found.end(), counts)),
          static_cast<int>(std::count_if(known.begin(), known.end(), counts)), right};
}

// Only AU, GC and GU, around at least three bases, and one partner a base. ACGU are 0 to 3.
inline bool is_valid(std::span<const std::uint8_t> codes, Pairs pairs) {
  std::vector<char> taken(codes.size());
  return std::all_of(pairs.begin(), pairs.end(), [&](const Pair& pair) {
    const auto [i, j] = pair;
    if (i < 0 || j < i || j >= std::ssize(codes) || j - i < 4) return false;
    const int sum = codes[i] + codes[j];
    return std::max(codes[i], codes[j]) < 4 && (sum == 3 || sum == 5) &&
           !std::exchange(taken[i], 1) && !std::exchange(taken[j], 1);
  });
}

}  // namespace rfold::pairs
