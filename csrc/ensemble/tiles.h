// The order of work: tiers of rows, each cut into the panels of the matrices.
//
// A panel's tiles go to one thread, whose cache then holds what they read. A tile starts with its
// sums over the tiles that are finished, for all its rows at once, and then follows the tile before
// it block by block. Each sum is taken in the same order for any number of threads.
#pragma once

#include "ensemble/chart.h"
#include "ensemble/lanes.h"
#include "parallel/team.h"
#include "simd/denormals.h"

namespace rfold::RFOLD_LEVEL {

using namespace ensemble;

// In a wider panel, more of the sums are left to single rows. A narrower one has more overhead.
inline constexpr int kPanelVectors = kVectorBytes == 64 ? 4 : 8;
template <class T>
inline constexpr int kPanel = kPanelVectors * kLanes<T>;

// The first column of the panel that holds column j.
template <class T>
RFOLD_INLINE int panel_of(int j) {
  return j & -kPanel<T>;
}

// Chart::at, with the stride known.
template <class T>
RFOLD_INLINE T* cell_at(const Chart<T>& chart, Matrix matrix, std::ptrdiff_t i, int j) {
  return chart.matrix[matrix] +
         ((matrix == kBranches ? chart.branch_column : chart.column)[j] + i * kPanel<T>);
}

// The vectors of one row within one panel.
struct Strip {
  int first;  // column
  int count;
  int last;  // the last column that can pair
};

template <class T>
RFOLD_INLINE Strip strip_of(const Chart<T>& chart, int i, int panel) {
  const int first = std::max(panel, i + kMinSpan);
  const int last = std::min(chart.last_partner(i), panel + kPanel<T> - 1);
  const int aligned = first & -kLanes<T>;
  return {aligned, first > last ? 0 : (last - aligned) / kLanes<T> + 1, last};
}

template <class T>
RFOLD_INLINE void prefetch(const T* first, int count) {
  for (std::size_t at = 0; at < count * sizeof(T); at += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(first) + at);
  }
}

// The hardware does not foresee the passes' walk through a chart that has outgrown its cache.
template <class T>
RFOLD_INLINE bool outgrows_cache(const Chart<T>& chart) {
  return chart.length >= 256;
}

// Fetches the row of a panel that lies `steps` times chart.ahead after row i.
template <Matrix... matrices, class T>
RFOLD_INLINE void prefetch(const Chart<T>& chart, int i, int panel, int steps) {
  if (!outgrows_cache(chart)) return;
  (prefetch(cell_at(chart, matrices, i, panel) + steps * chart.ahead, kPanel<T>), ...);
}

// Zeroes the cells of row i that follow its strip, up to column `end`.
template <class T>
RFOLD_INLINE void blank_after(const Chart<T>& chart, Matrix matrix, int i, Strip strip, int end) {
  for (int j = strip.first + strip.count * kLanes<T>; j < end; j += kLanes<T>) {
    store(cell_at(chart, matrix, i, j), Vec<T>{});
  }
}

// How many tiles have finished each block of a tier, by the order in which the blocks are done.
class Progress {
 public:
  Progress(int blocks, const std::atomic<bool>* cancelled)
      : blocks_(blocks), cancelled_(cancelled) {}

  int whole_tiles() const { return tiles_[blocks_ - 1].load(std::memory_order_acquire); }
  void finish(int block, int tile) { tiles_[block].store(tile + 1, std::memory_order_release); }
  bool cancelled() const { return cancelled_ && cancelled_->load(std::memory_order_relaxed); }
  // Waits for the tiles before `tile`. False if the fold was cancelled.
  bool await(int block, int tile) const {
    spin_until(
        [&] { return tiles_[block].load(std::memory_order_acquire) >= tile || cancelled(); });
    return !cancelled();
  }

 private:
  const int blocks_;
  const std::atomic<bool>* cancelled_;
  std::atomic<int> tiles_[kTallTier / kBlock] = {};
};

struct Tile {
  Range rows;
  int panel;   // its first column
  int index;   // how many tiles of these rows come before it
  int worker;  // the thread that has it
};

// Has a pass fill some whole blocks of one tier. For each tile it calls pass.begin(tile, progress),
// and with what that returns, pass.fill(tile, block, begun) for each block. False if the fold was
// cancelled.
template <Direction direction, class T, class Pass>
RFOLD_INLINE bool fill_tiles(const Chart<T>& chart, Range rows, Team& team, Pass& pass) {
  const int first = rows.from / kPanel<T>, blocks = (rows.to - rows.from) / kBlock;
  const int count = chart.last_partner(rows.from | (chart.tier - 1)) / kPanel<T> - first + 1;
  const int threads = threads_worth(count * kPanel<T>, chart.threads);
  Progress progress(blocks, chart.cancelled);
  const auto work = [&](int worker) {
    for (int index = 0; index < count; ++index) {
      const int number = first + (direction == kRight ? index : count - 1 - index);
      if (threads > 1 && number % threads != worker) continue;
      const int panel = number * kPanel<T>;
      const int end = std::min({rows.to, panel + kPanel<T>, chart.length});
      const Tile tile{{rows.from, end}, panel, index, worker};
      const int begun = pass.begin(tile, progress);
      for (int done = 0; done < blocks; ++done) {
        const int top = rows.from + kBlock * (direction == kRight ? blocks - 1 - done : done);
        if (!progress.await(done, index)) return;
        if (top < end) pass.fill(tile, {top, std::min(top + kBlock, end)}, begun);
        progress.finish(done, index);
      }
    }
  };
  if (threads == 1) {
    work(0);
  } else {
    team.run(threads, [&](int worker) {
      const FlushDenormals flush;
      work(worker);
    });
  }
  return !progress.cancelled();
}

}  // namespace rfold::RFOLD_LEVEL
