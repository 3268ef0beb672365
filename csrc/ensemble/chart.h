// The memory of one fold: what is known of each base, and the matrices of inside-outside.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <numeric>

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

struct Range {
  int from = 0, to = 0;
};

struct Problem {
  const std::uint8_t* codes;
  int length;
  int span;                  // the largest j - i, at most length - 1
  const Evidence* evidence;  // one per base, or null
  bool keep;                 // also store what sampling, accessibility and training read
  // The bases whose results are read. The others are only their surroundings.
  Range wanted{0, INT32_MAX};

  // The rows whose outside values those results need.
  Range outside_rows() const {
    return {std::max(0, wanted.from - span), std::min(wanted.to, length)};
  }
};

// A suffix that holds such a base but not the partner that it needs has no weight to scale by, so
// the scales are then taken from a first pass in which the base is free.
inline bool has_open_demand(const Problem& problem) {
  return problem.evidence &&
         std::any_of(problem.evidence, problem.evidence + problem.length,
                     [](const Evidence& base) { return base.is_open_demand(); });
}

// Rows are done in blocks. A power of two on a block's last base keeps values in range.
inline constexpr int kBlock = 16;
// From this span on the matrices outgrow the cache, so a tier of several blocks shares each pass
// over them.
inline constexpr int kTallSpan = 512, kTallTier = 128;

// Threads share a tier's columns. With fewer for each, they spend their time starting and waiting.
inline int threads_worth(int columns, int most) { return std::clamp(columns / 800, 1, most); }

// The CPU takes mates in runs of this many, so it reads past the end of their lists.
inline constexpr int kMatesAtOnce = 4;

// The bytes that the CPU's kernels need at one instruction set.
struct Footprint {
  int vector;
  int panel;             // matrices are stored in panels of columns, this wide
  std::size_t column;    // for each vector of columns
  std::size_t row;       // for each row of a tier
  std::size_t tile_row;  // and again for each thread
};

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
  int padded;            // the length in whole blocks
  int tier;              // the most rows that are done together
  int stride;            // between rows of a panel
  std::ptrdiff_t ahead;  // from a cell to one that the outside pass reaches soon after
  int threads = 1;
  const std::atomic<bool>* cancelled;

  Base* bases;
  std::int32_t* mates[4];  // the positions that can pair with A, C, G and U
  T (*features)[kFeatures];
  T* scale;
  T* skip;    // the scaled weight of leaving a base unpaired
  T* suffix;  // the scaled partition function from a base to the end
  T* prefix;  // its outside value
  T* near;    // exterior weights of the pairs within a tier
  T* paired;  // each base's probability of being paired
  Best best;
  std::ptrdiff_t* column;         // where row 0 would hold each column
  std::ptrdiff_t* branch_column;  // the same in kBranches, which `at` can read only if it is kept
  bool recycles_branches;
  T* matrix[kKeptMatrices];
  std::byte *columns, *rows, *tile_rows;  // the kernels' state, as in Footprint
  int exponent;                           // log2 of the product of the scales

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
  std::size_t lay_out(std::byte* memory, const Footprint& footprint) {
    const int lanes = footprint.vector / sizeof(T), panel = footprint.panel / sizeof(T);
    padded = (length + kBlock - 1) / kBlock * kBlock;
    tier = span < kTallSpan ? kBlock : kTallTier;
    stride = panel;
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
    for (auto& positions : mates) take(positions, padded + kMatesAtOnce);
    take(features, padded);
    take(near, static_cast<std::size_t>(padded) * tier);
    for (T** values : {&scale, &skip, &suffix, &prefix, &paired}) take(*values, padded + kBlock);
    take(best.as_opener, padded);
    take(best.as_closer, padded);
    take(best.opener, padded);
    take(columns, footprint.column * (padded / lanes));
    take(rows, footprint.row * tier);
    take(tile_rows, footprint.tile_row * tier * threads);

    take(column, padded);
    const std::ptrdiff_t cells = place_panels(memory != nullptr);
    // A long band's branches take turns in a few panels, and outside works them out again.
    const int ring = (span + tier) / panel + 2, ring_rows = span + tier + panel;
    recycles_branches = !keep && tier == kBlock && padded > 8 * ring * panel;
    branch_column = column;
    if (recycles_branches) take(branch_column, padded);
    for (int first = 0; memory && recycles_branches && first < padded; first += panel) {
      const std::ptrdiff_t row = first / panel % ring * ring_rows - top_row(first);
      std::iota(branch_column + first, branch_column + std::min(padded, first + panel),
                row * panel);
    }
    for (int which = 0; which < (keep ? kKeptMatrices : kMultiTwoOut); ++which) {
      // The spare cells keep equal cells of different matrices out of one cache set.
      take(matrix[which],
           11 * kBlock +
               (recycles_branches && which == kBranches ? ring * ring_rows * panel : cells));
    }
    if (memory && !keep) {
      matrix[kMultiTwoOut] = matrix[kMulti];
      matrix[kMulti] += tier * stride;
      matrix[kProbability] = matrix[kPaired];
    }
    return used;
  }

 private:
  // Of the first tier that reaches a panel.
  int top_row(int panel) const { return std::max(0, panel - span) & -tier; }

  // Returns the cells in a matrix.
  std::ptrdiff_t place_panels(bool set_columns) {
    // Sums read two rows past a panel, and an odd count moves each panel to other cache sets.
    // Outside writes kMultiTwoOut over the rows of kMulti that it has left a tier behind.
    const int spare_rows = 3 + (keep ? 0 : tier);
    std::ptrdiff_t rows = 0;
    for (int first = 0; first < padded; first += stride) {
      const int top = top_row(first), end = std::min(padded, first + stride);
      for (int j = first; set_columns && j < end; ++j)
        column[j] = (rows - top) * stride + (j - first);
      rows += end - top + spare_rows;
    }
    const bool is_band = tier == kBlock && span < length / 2;
    ahead = stride * (is_band ? stride + spare_rows - (-span & -tier) : kBlock / 2);
    return rows * stride;
  }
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
