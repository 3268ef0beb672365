// One sequence on the device, where one block of threads works on it, and its memory.
#pragma once

#include <bit>

#include "ensemble/cell.h"
#include "ensemble/device.h"

namespace rfold::gpu {

using cuda::kWarpSize;

#if defined(RFOLD_EMULATE_CUDA)  // so that short sequences reach what only long ones do on a card
template <class T>
inline constexpr int kMostThreads = 64;
inline constexpr std::size_t kMostShared = 10 << 10;
#else
template <class T>
inline constexpr int kMostThreads = sizeof(T) == 4 ? 512 : 256;
inline constexpr std::size_t kMostShared = cuda::kMostShared;
#endif

template <class T>
inline constexpr int kInFlight = 96 / sizeof(T);  // terms of a cubic sum

// The passes promise to run with more threads than they do, which bounds their registers: at 96,
// one more block fits on a multiprocessor. With global memory they would spill.
template <class T, bool shared>
inline constexpr int kPromisedThreads = shared ? 640 : kMostThreads<T>;

// What the ring holds of each column that the current row covers.
enum Field : int {
  kOlder,  // kSide of these, and the others of Recent
  kNextPair = kOlder + kSide,
  kLaterPair,
  kOne,
  kTwo,
  kExtra,
  kTrailSum,  // the scan along the row, so far as it goes within a group of lanes
  kTrailReach,
  kExteriorSum,
  kTerms,                       // kSide of interior_term
  kSentStack = kTerms + kSide,  // Fillings, for the next row
  kSentBulgeRight,
  kSentBulgeLeft,
  kSentMismatch,
  kSentMulti,
  kSentInterior,
  kLastField = kSentInterior,
};
inline constexpr int kFields = (kLastField + 1) | 1;  // odd, so that columns are in different banks

// A kernel's argument, and so in constant memory: every cell reads all of it.
template <class T>
struct LoopWeights {
  T loop[kSide][kSide], loose_base, open_ended;
};

// What a cell reads of Base j, in one word.
struct alignas(4) Look {
  std::uint8_t code, choice[kViews];
};

struct Outcome {
  int exponent;
  int inside_failed, outside_failed;  // values left the type's range
};

// Hands out arrays, each at the start of a cache line. Without memory it only counts.
struct Cursor {
  std::byte* memory = nullptr;
  std::size_t used = 0;

  template <class Item>
  void take(Item*& pointer, std::size_t count) {
    pointer = memory ? reinterpret_cast<Item*>(memory + used) : nullptr;
    used += (count * sizeof(Item) + 127) / 128 * 128;
  }
};

constexpr int whole_warps(int count) { return (count + kWarpSize - 1) / kWarpSize * kWarpSize; }

// In a table of [j / 32][field][j % 32], a warp's accesses are adjacent, and a column's fields are
// fixed distances apart, so they share one address.
template <int fields, class T>
RFOLD_KERNEL_CODE T& tiled(T* table, int field, unsigned j) {
  return (table +
          (j / kWarpSize * std::size_t{fields * kWarpSize} + j % kWarpSize))[field * kWarpSize];
}

// Row i of a matrix starts, aligned, with j = i + kMinSpan.
template <class T>
struct Task : Chart<T> {
  Windows windows;
  bool every_pair, borrows_scales = false;
  int ring_mask, ring_size;

  Outcome* outcome;
  Look* looks;
  std::int32_t* ranks;  // [code][t]
  T* flanks;
  T* block_memory;  // null if it is shared memory
  T* window_suffixes;
  double* window_sums;

  explicit Task(const Job& job)
      : Chart<T>(job), windows(job.windows), every_pair(job.every_pair || job.keep) {
    this->padded = job.length;
    this->stride = (std::max(job.span - kMinSpan, 0) / kWarpSize + 1) * kWarpSize - 1;
    ring_mask = std::bit_ceil(static_cast<unsigned>(job.span)) - 1;
    ring_size = whole_warps(std::min(ring_mask + 1, job.length + 2 * kSide));
  }

  int block_threads() const { return std::min(this->stride + 1, kMostThreads<T>); }
  RFOLD_PORTABLE int list_size() const { return this->stride + 1 + kInFlight<T>; }
  // The ring, and the lists of Sums.
  std::size_t block_words() const { return kFields * ring_size + 8 * list_size(); }
  // None in fp64, which is too rare to be compiled twice.
  std::size_t shared_bytes() const {
    const std::size_t bytes = sizeof(T) * block_words();
    return sizeof(T) == 4 && bytes <= kMostShared ? bytes : 0;
  }

  // Chart::at, without its look-up of the column.
  RFOLD_KERNEL_CODE T& cell(Matrix which, int i, int j) const {
    T* const row = this->matrix[which] + static_cast<std::ptrdiff_t>(i) * this->stride;
    return row[j - kMinSpan];
  }
  // How many bases before t can pair with `code`.
  RFOLD_KERNEL_CODE std::int32_t& rank(int code, int t) const {
    return (ranks + code * (this->length + std::ptrdiff_t{1}))[t];
  }
  // Of the bases that can pair with i, how many lie within its row before column j.
  RFOLD_KERNEL_CODE int mates_before(int i, int j) const {
    return rank(looks[i].code, j) - rank(looks[i].code, i + kMinSpan);
  }
  RFOLD_KERNEL_CODE bool are_mates(int i, int j) const {
    return can_pair(looks[i].code, looks[j].code);
  }
  // Base j's factor in each role, and then Evidence::closes.
  RFOLD_KERNEL_CODE T& flank(int role, int j) const {
    return tiled<kFlankRoles + 1>(flanks, role, j);
  }
  // A pair's weight in the exterior loop, until the outside pass takes its place.
  RFOLD_KERNEL_CODE T& exterior(int i, int j) const { return cell(kMultiTwoOut, i, j); }

  // What the host reads goes in `results`, which is copied back in one piece.
  void lay_out(Cursor& results, Cursor& scratch) {
    const std::size_t length = this->length, cells = length * (this->stride + 1);
    results.take(outcome, 1);
    results.take(this->scale, length);
    results.take(this->suffix, length + 1);
    results.take(this->paired, length);
    results.take(this->best.as_opener, length);
    results.take(this->best.as_closer, length);
    results.take(this->best.opener, length);
    results.take(window_sums, windows.count);

    Cursor& for_pairs = every_pair ? results : scratch;
    for_pairs.take(this->bases, length + 1);
    for (auto& positions : this->mates) for_pairs.take(positions, length);
    for_pairs.take(this->column, length);
    for_pairs.take(this->matrix[kProbability], cells);

    Cursor& for_loops = this->keep ? results : scratch;
    for_loops.take(this->features, length);
    for_loops.take(this->skip, length);
    for_loops.take(this->prefix, length + 1);
    for (int which = 0; which < (this->keep ? kKeptMatrices : kPlainMatrices); ++which) {
      const bool only_for_counts = which == kInnerOut || which == kBranchesOut;
      if (which == kPaired && !this->keep) {
        this->matrix[kPaired] = this->matrix[kProbability];
      } else if (which != kProbability && !only_for_counts) {
        for_loops.take(this->matrix[which], cells);
      }
    }

    scratch.take(looks, length);
    scratch.take(ranks, (kOtherBase + 1) * (length + 1));
    scratch.take(flanks, (kFlankRoles + std::size_t{1}) * whole_warps(length));
    scratch.take(window_suffixes,
                 (windows.width + std::size_t{1}) * std::min(windows.count, kMostThreads<T>));
    block_memory = nullptr;
    if (!shared_bytes()) scratch.take(block_memory, block_words());
  }
};

}  // namespace rfold::gpu
