// Between tables of partners and dot-bracket text.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "pairs/nesting.h"

namespace rfold::pairs {

inline constexpr std::string_view kOpeners = "([{<ABCDEFGHIJKLMNOPQRSTUVWXYZ";
inline constexpr std::string_view kClosers = ")]}>abcdefghijklmnopqrstuvwxyz";
inline constexpr std::string_view kUnpaired = ".,_:-~";

// By symbol: k for the k-th opener, -k for its closer, and 0 for an unpaired base.
inline constexpr int kUnknown = 127;
inline constexpr auto kKinds = [] {
  std::array<std::int8_t, 256> kinds{};
  kinds.fill(kUnknown);
  for (const unsigned char symbol : kUnpaired) kinds[symbol] = 0;
  for (int kind = 1; kind <= std::ssize(kOpeners); ++kind) {
    kinds[static_cast<unsigned char>(kOpeners[kind - 1])] = kind;
    kinds[static_cast<unsigned char>(kClosers[kind - 1])] = -kind;
  }
  return kinds;
}();

// Fills `partners`. Returns the position of a symbol that is unknown or has no match, if any.
inline std::optional<int> parse_brackets(std::string_view text, std::int32_t* partners) {
  // Until a bracket closes, its entry links to the one of its kind that it lies within.
  std::array<int, kOpeners.size()> innermost;
  innermost.fill(-1);
  for (int at = 0; at < std::ssize(text); ++at) {
    const int kind = kKinds[static_cast<unsigned char>(text[at])];
    if (kind == kUnknown) return at;
    if (kind == 0) {
      partners[at] = -1;
    } else if (kind > 0) {
      partners[at] = std::exchange(innermost[kind - 1], at);
    } else {
      if ((partners[at] = innermost[-kind - 1]) < 0) return at;
      innermost[-kind - 1] = std::exchange(partners[partners[at]], at);
    }
  }
  for (const int at : innermost) {
    if (at >= 0) return at;
  }
  return std::nullopt;
}

// `()` for the largest nested set, the next kind for that of the rest, and so on while kinds last.
inline std::optional<std::string> format_brackets(Partners partners) {
  std::string text(partners.size(), '.');
  Table rest(partners.begin(), partners.end());
  for (std::size_t kind = 0; kind < kOpeners.size(); ++kind) {
    const Table layer = largest_nested(rest);
    const bool is_last = layer == rest;
    for (int at = 0; at < std::ssize(layer); ++at) {
      if (layer[at] < 0) continue;
      text[at] = (at < layer[at] ? kOpeners : kClosers)[kind];
      rest[at] = -1;
    }
    if (is_last) return text;
  }
  return std::nullopt;
}

}  // namespace rfold::pairs
