// The memory of one fold: what is known of each base, and the matrices of inside-outside.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "cuda/portable.h"
#include "ensemble/parameters.h"
#include "parallel/buffer.h"

namespace rfold::ensemble {

// Factors on one base's states. They carry constraints, probing data and training labels.
struct Evidence {
  float unpaired = 1;
  float opens = 1;
  float closes = 1;
  float borders = 1;         // for each loop that its pair borders, other than within a helix
  float partner_weight = 1;  // replaces opens·closes for the pair with `partner`
  std::int32_t partner = -1;

  // The base must pair, but has no given partner.
  RFOLD_PORTABLE bool is_open_demand() const { return unpaired == 0 && partner < 0; }
};

struct Problem {
  const std::uint8_t* codes;
  int length;
  int span;                  // the largest j - i, at most length - 1
  const Evidence* evidence;  // one per base, or null
  bool keep;                 // also store what sampling, accessibility and training read
};

// A suffix that holds such a base but not the partner that it needs has no weight to scale by, so
// the scales are then taken from a first pass in which the base is free.
inline bool has_open_demand(const Problem& problem) {
  return problem.evidence &&
         std::any_of(problem.evidence, problem.evidence + problem.length,
                     [](const Evidence& base) { return base.is_open_demand(); });
}

// Rows are done in blocks. One power of two per block, on its last base, keeps values in range.
inline constexpr int kBlock = 16;
// Matrices are stored in panels of this many vectors across, which stay in registers.
inline constexpr int kPanelVectors = 8;

enum Matrix : int {
  kPaired,       // inside: i pairs with j
  kBranches,     // the same as a branch
  kMulti,        // one or more branches
  kMultiTwoOut,  // outside: two or more branches
  kPlainMatrices,
  kProbability = kPlainMatrices,  // overwrites kPaired unless the problem keeps that
  kMultiOne,                      // inside: exactly one branch
  kMultiTwo,                      // two or more
  kTrail,                         // a branch that starts at i, then unpaired bases
  kHairpinLoop,
  kInner,  // kPaired as the inner pair of an interior loop
  kInnerOut,
  kMultiOneOut,
  kTrailOut,
  kBranchesOut,
  kFillingOut,  // outside of whatever fills the pair
  kKeptMatrices,
};

struct Base {
  std::uint8_t code;
  std::uint8_t choice[kViews];   // its index as j into a row of Parameters::context
  std::uint8_t inward, outward;  // its 3-mers as i
  std::uint16_t hairpin;         // its 5-mer as i
  std::uint8_t window[kWindows];
  std::int32_t rank[4];  // how many earlier bases can pair with A, C, G and U
};

// The best partner that a base has on one side.
struct Best {
  float* as_opener;
  float* as_closer;
  std::int32_t* opener;  // of the pair in `as_closer`
};

template <class T>
struct Chart : Problem {
  explicit Chart(const Problem& problem) : Problem(problem) {}

  const Weights<T>* weights;
  int padded;                  // the length in whole blocks
  int panel;                   // columns in a panel
  int stride;                  // between rows of a panel
  std::ptrdiff_t panel_cells;  // from a cell of a band to the same cell of the next panel
  int threads = 1;
  const std::atomic<bool>* cancelled;

  Base* bases;
  std::int32_t* mates[4];  // the positions that can pair with A, C, G and U
  T (*features)[kFeatures];
  T* scale;
  T* skip;            // the scaled weight of leaving a base unpaired
  T* suffix;          // the scaled partition function from a base to the end
  T* prefix;          // its outside value
  T (*near)[kBlock];  // exterior weights of the pairs within a block
  T* paired;          // each base's probability of being paired
  Best best;
  std::ptrdiff_t* column;  // where row 0 would hold each column
  T* matrix[kKeptMatrices];
  void* columns;  // the kernels' state
  int exponent;   // log2 of the product of the scales

  T& at(Matrix which, int i, int j) const {
    return matrix[which][column[j] + static_cast<std::ptrdiff_t>(i) * stride];
  }
  // Zero outside the band, where `at` has no cell.
  T get(Matrix which, int i, int j) const {
    return j - i >= kMinSpan && j - i <= span ? at(which, i, j) : 0;
  }
  RFOLD_PORTABLE int last_partner(int i) const { return std::min(length - 1, i + span); }
  Evidence evidence_of(int base) const { return evidence ? evidence[base] : Evidence{}; }

  // Points the chart at `memory`, aligned to 64, and returns the bytes it needs. Null only counts.
  std::size_t lay_out(std::byte* memory, int vector_bytes, std::size_t column_bytes) {
    padded = (length + kBlock - 1) / kBlock * kBlock;
    panel = kPanelVectors * vector_bytes / sizeof(T);
    stride = std::min(panel, padded);
    std::size_t used = 0;
    const auto take = [&]<class Item>(Item*& pointer, std::size_t count) {
      const std::size_t bytes = count * sizeof(Item);
      if (memory) {
        pointer = reinterpret_cast<Item*>(memory + used);
        ASAN_UNPOISON_MEMORY_REGION(pointer, bytes);
      }
      used += (bytes + kRedZone + 63) / 64 * 64;
    };
    take(bases, padded + 1);
    for (auto& positions : mates) take(positions, padded + 1);
    take(features, padded);
    take(near, padded);
    for (T** values : {&scale, &skip, &suffix, &prefix, &paired}) take(*values, padded + kBlock);
    take(best.as_opener, padded);
    take(best.as_closer, padded);
    take(best.opener, padded);
    take(column, padded);
    std::byte* state = nullptr;
    take(state, column_bytes * (padded * sizeof(T) / vector_bytes));
    columns = state;

    std::ptrdiff_t cells = 0;
    for (int first = 0; first < padded; first += panel) {
      const int top = std::max(0, first - span), end = std::min(padded, first + panel);
      for (int j = first; memory && j < end; ++j) {
        column[j] = cells + (j - first) - static_cast<std::ptrdiff_t>(top) * stride;
      }
      cells += static_cast<std::ptrdiff_t>(end - top) * stride;
    }
    panel_cells = static_cast<std::ptrdiff_t>(span + panel) * stride;
    // In a band, outside writes over the panels of kMulti that it has left behind, which are
    // still in cache.
    const std::ptrdiff_t lag = (span / panel + 2) * panel_cells;
    const bool reuse = !keep && lag < cells;
    // The spare cells keep equal cells of different matrices out of one cache set.
    for (int which = 0; which < (keep ? kKeptMatrices : kPlainMatrices); ++which) {
      if (reuse && which == kMulti) continue;
      take(matrix[which], cells + 11 * kBlock + (reuse && which == kMultiTwoOut ? lag : 0));
    }
    if (reuse && memory) matrix[kMulti] = matrix[kMultiTwoOut] + lag;
    if (!keep) matrix[kProbability] = matrix[kPaired];
    return used;
  }
};

struct Range {
  int from = 0, to = 0;
};

// The positions in a range that can pair with one base.
struct Mates {
  const std::int32_t* first = nullptr;
  const std::int32_t* last = nullptr;

  RFOLD_PORTABLE const std::int32_t* begin() const { return first; }
  RFOLD_PORTABLE const std::int32_t* end() const { return last; }
  RFOLD_PORTABLE int size() const { return static_cast<int>(last - first); }
};

template <class T>
RFOLD_PORTABLE Mates mates_of(const Chart<T>& chart, int base, Range range) {
  const int code = chart.bases[base].code;
  if (code == kOtherBase || range.from >= range.to) return {};
  const std::int32_t* all = chart.mates[code];
  return {all + chart.bases[range.from].rank[code], all + chart.bases[range.to].rank[code]};
}

}  // namespace rfold::ensemble
