// Draws uniformly from the sequences with given dinucleotide counts and ends.
//
// Such a sequence is an Euler path through a graph with a vertex per letter (Altschul and Erickson
// 1985). The edges by which it last leaves each vertex form a tree, drawn by Wilson's random walks.
#pragma once

#include <array>
#include <random>
#include <vector>

#include "scan/composition.h"

namespace rfold::scan {

class Shuffler {
 public:
  Shuffler(Codes codes, std::uint64_t seed) : codes_(codes), random_(seed) {
    for (std::size_t t = 1; t < codes.size(); ++t) next_[codes[t - 1]].push_back(codes[t]);
  }

  void draw(std::uint8_t* shuffled) {
    if (codes_.empty()) return;
    const std::array<int, kLetters> exits = draw_last_exits();
    for (int letter = 0; letter < kLetters; ++letter) {
      std::vector<std::uint8_t>& edges = next_[letter];
      int free = edges.size();
      if (exits[letter] >= 0) std::swap(edges[exits[letter]], edges[--free]);
      for (; free > 1; --free) std::swap(edges[below(free)], edges[free - 1]);
    }
    int used[kLetters] = {};
    shuffled[0] = codes_[0];
    for (std::size_t t = 1; t < codes_.size(); ++t) {
      shuffled[t] = next_[shuffled[t - 1]][used[shuffled[t - 1]]++];
    }
  }

 private:
  static constexpr int kLetters = ensemble::kOtherBase + 1;

  // The standard distributions differ between libraries; the engine does not.
  int below(std::size_t bound) { return random_() % bound; }

  std::array<int, kLetters> draw_last_exits() {
    std::array<int, kLetters> exits;
    exits.fill(-1);
    bool in_tree[kLetters] = {};
    in_tree[codes_.back()] = true;
    for (int letter = 0; letter < kLetters; ++letter) {
      if (next_[letter].empty()) continue;
      for (int at = letter; !in_tree[at]; at = next_[at][exits[at]]) {
        exits[at] = below(next_[at].size());
      }
      for (int at = letter; !in_tree[at]; at = next_[at][exits[at]]) in_tree[at] = true;
    }
    return exits;
  }

  Codes codes_;
  std::mt19937_64 random_;
  std::vector<std::uint8_t> next_[kLetters];
};

}  // namespace rfold::scan
