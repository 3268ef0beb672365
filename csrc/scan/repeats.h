// Finds tandem repeats of short units, which fold better than their shuffles for no reason of note.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "scan/composition.h"

namespace rfold::scan {

inline constexpr int kLongestUnit = 32;
inline constexpr int kRepeatScore = 16;

// For each unit length, a base scores +1 if it equals the base one unit back, and -2 if not.
// Where a running score reaches kRepeatScore, the bases that earned it are marked.
inline void mark_repeats(Codes codes, bool* marks) {
  using Scores = std::int8_t __attribute__((vector_size(16)));
  constexpr int kLanes = sizeof(Scores);
  constexpr std::int8_t kCeiling = kRepeatScore + 4;  // so that a score fades soon after its repeat
  std::fill_n(marks, codes.size(), false);
  std::vector<std::int8_t> padded(kLongestUnit + codes.size(), -1);
  std::transform(codes.begin(), codes.end(), padded.begin() + kLongestUnit,
                 [](int code) { return code < ensemble::kOtherBase ? code : -1; });

  for (int longest = kLongestUnit; longest > 0; longest -= kLanes) {
    Scores scores{};
    for (int t = 0; t < std::ssize(codes); ++t) {
      Scores earlier;
      std::memcpy(&earlier, &padded[kLongestUnit + t - longest], kLanes);
      const Scores same = earlier == static_cast<std::int8_t>(codes[t]);
      scores += (same & 3) - 2;
      scores = (scores & (scores > 0)) + (scores > kCeiling);
      const Scores found = same & (scores >= kRepeatScore);
      std::uint64_t words[2];
      std::memcpy(words, &found, kLanes);
      if (!(words[0] | words[1])) continue;
      int unit = longest - kLanes + 1;
      while (!found[longest - unit]) ++unit;
      std::fill(marks + std::max(0, t + 1 - kRepeatScore - unit), marks + t + 1, true);
    }
  }
}

}  // namespace rfold::scan
