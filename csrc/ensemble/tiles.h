// The order of work: tiers of rows, each cut into the panels of the matrices.
//
// Tiles finish strictly in order, but most of a long sequence's work is a tile's sums over tiles
// that finished long before. Threads take tiles in turn and do those sums ahead of time. The
// arithmetic is the same for any number of threads.
#pragma once

#include <thread>

#include "ensemble/chart.h"
#include "ensemble/lanes.h"
#include "parallel/parallel_for.h"
#include "simd/denormals.h"

namespace rfold::RFOLD_LEVEL {

using namespace ensemble;

template <class T>
inline constexpr int kPanel = kPanelVectors * kLanes<T>;

// Chart::at, with the stride known.
template <class T>
RFOLD_INLINE T* cell_at(const Chart<T>& chart, Matrix matrix, std::ptrdiff_t i, int j) {
  return chart.matrix[matrix] + (chart.column[j] + i * kPanel<T>);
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

class Progress {
 public:
  explicit Progress(const std::atomic<bool>* cancelled) : cancelled_(cancelled) {}

  int claim() { return claimed_.fetch_add(1, std::memory_order_relaxed); }
  void finish(int tiles) { finished_.store(tiles, std::memory_order_release); }
  bool cancelled() const { return cancelled_ && cancelled_->load(std::memory_order_relaxed); }
  // False if the fold was cancelled.
  bool await(int tiles) const {
    while (finished_.load(std::memory_order_acquire) < tiles && !cancelled()) {
      std::this_thread::yield();
    }
    return !cancelled();
  }

 private:
  const std::atomic<bool>* cancelled_;
  alignas(64) std::atomic<int> claimed_{0};
  alignas(64) std::atomic<int> finished_{0};
};

struct Tile {
  Range rows;
  int panel;   // its first column
  int index;   // how many tiles of these rows come before it
  int worker;  // the thread that has it
};

// Calls pass(tile, progress) for the tiles of some rows of one tier. It must await tile.index
// before it writes to the chart. False if the fold was cancelled.
template <Direction direction, class T, class Pass>
RFOLD_INLINE bool for_each_tile(const Chart<T>& chart, Range rows, Pass&& pass) {
  const int first = rows.from / kPanel<T>;
  const int count = chart.last_partner(rows.from | (chart.tier - 1)) / kPanel<T> - first + 1;
  const int threads = threads_worth(count * kPanel<T>, chart.threads);
  Progress progress(chart.cancelled);
  const auto work = [&](int worker) {
    for (int index = -1; (index = threads == 1 ? index + 1 : progress.claim()) < count;) {
      const int panel = (first + (direction == kRight ? index : count - 1 - index)) * kPanel<T>;
      pass(Tile{{rows.from, std::min({rows.to, panel + kPanel<T>, chart.length})},
                panel,
                index,
                worker},
           progress);
      if (progress.cancelled()) return;
      progress.finish(index + 1);
    }
  };
  if (threads == 1) {
    work(0);
  } else {
    parallel_for(threads, threads, [&](std::size_t worker, int) {
      const FlushDenormals flush;
      work(worker);
    });
  }
  return !progress.cancelled();
}

}  // namespace rfold::RFOLD_LEVEL
