// The time that each stage of a fold takes.
#pragma once

#include <array>
#include <chrono>
#include <utility>

namespace rfold::ensemble {

enum Stage { kEncode, kInside, kOutside, kDecode, kStages };

struct Stopwatch {
  using Clock = std::chrono::steady_clock;
  std::array<double, kStages> seconds{};
  Clock::time_point since;

  void start() { since = Clock::now(); }
  void lap(Stage stage) {
    const Clock::time_point started = std::exchange(since, Clock::now());
    seconds[stage] += std::chrono::duration<double>(since - started).count();
  }
};

}  // namespace rfold::ensemble
