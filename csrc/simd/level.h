// The run-time choice of instruction set.
#pragma once

#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

namespace rfold {

enum class Level { baseline, avx2, avx512 };
inline constexpr const char* kLevelNames[] = {"baseline", "avx2", "avx512"};

inline Level best_level() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return Level::baseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? Level::avx512 : Level::avx2;
#else
  return Level::baseline;
#endif
}

// The level that RFOLD_FAST_ISA names, or the best one. It reads the environment, so call it once
// per binding, while the GIL is still held.
inline Level active_level() {
  const Level best = best_level();
  const char* forced = std::getenv("RFOLD_FAST_ISA");
  if (forced == nullptr || *forced == '\0') return best;
  std::string supported;
  for (int level = 0; level <= static_cast<int>(best); ++level) {
    if (std::strcmp(forced, kLevelNames[level]) == 0) return static_cast<Level>(level);
    supported += (level ? ", " : "") + std::string(kLevelNames[level]);
  }
  throw std::invalid_argument("RFOLD_FAST_ISA is '" + std::string(forced) +
                              "', but this CPU runs: " + supported);
}

}  // namespace rfold

// RFOLD_PER_LEVEL(declarations) declares kernels in each level's namespace; use it directly inside
// `namespace rfold`. RFOLD_SELECT(level, name) is then that level's copy of a kernel.
// clang-format off
#if defined(__x86_64__)
#define RFOLD_PER_LEVEL(...)         \
  namespace baseline { __VA_ARGS__ } \
  namespace avx2 { __VA_ARGS__ }     \
  namespace avx512 { __VA_ARGS__ }
#define RFOLD_SELECT(level, ...)                                      \
  ((level) == ::rfold::Level::avx512 ? ::rfold::avx512::__VA_ARGS__   \
   : (level) == ::rfold::Level::avx2 ? ::rfold::avx2::__VA_ARGS__     \
                                     : ::rfold::baseline::__VA_ARGS__)
#else
#define RFOLD_PER_LEVEL(...) namespace baseline { __VA_ARGS__ }
#define RFOLD_SELECT(level, ...) (static_cast<void>(level), ::rfold::baseline::__VA_ARGS__)
#endif
// clang-format on
