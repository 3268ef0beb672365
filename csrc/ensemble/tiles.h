// The order of work: blocks of rows, each cut into the panels of the matrices.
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

// Sums over fewer rows than this are left to each row; longer ones go in steps that stay in cache.
inline constexpr int kLeastFar = 32;
inline constexpr int kFarStep = 256;
inline constexpr int kLongestDot = 512;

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

// The hardware does not foresee the passes' walk through a chart that has outgrown its cache.
inline constexpr int kRowsAhead = 8;

template <Matrix... matrices, class T>
RFOLD_INLINE void prefetch(const Chart<T>& chart, int i, Strip strip, int panels_ahead = 0) {
  if (chart.length < 256) return;
  const std::ptrdiff_t first = chart.column[strip.first] + std::ptrdiff_t{i} * chart.stride +
                               panels_ahead * chart.panel_cells;
  for (int j = 0; j < strip.count * kLanes<T>; j += 64 / sizeof(T)) {
    (__builtin_prefetch(chart.matrix[matrices] + (first + j)), ...);
  }
}

class Progress {
 public:
  explicit Progress(const std::atomic<bool>* cancelled) : cancelled_(cancelled) {}

  long claim() { return claimed_.fetch_add(1, std::memory_order_relaxed); }
  void finish(long tiles) { finished_.store(tiles, std::memory_order_release); }
  bool cancelled() const { return cancelled_ && cancelled_->load(std::memory_order_relaxed); }
  // False if the fold was cancelled.
  bool await(long tiles) const {
    while (finished_.load(std::memory_order_acquire) < tiles && !cancelled()) {
      std::this_thread::yield();
    }
    return !cancelled();
  }

 private:
  const std::atomic<bool>* cancelled_;
  alignas(64) std::atomic<long> claimed_{0};
  alignas(64) std::atomic<long> finished_{0};
};

struct Tile {
  int block, panel;   // its first row and column
  long index;         // how many tiles come before it
  int before, after;  // how many of its block come before and after it
};

// Calls pass(tile, progress), which must await tile.index before it writes to the chart.
template <Direction direction, class T, class Pass>
void for_each_tile(const Chart<T>& chart, Pass&& pass) {
  Progress progress(chart.cancelled);
  const auto work = [&](std::size_t, int) {
    const FlushDenormals flush;
    const bool alone = chart.threads == 1;
    long index = 0, mine = alone ? 0 : progress.claim();
    for (int done = 0; done < chart.padded; done += kBlock) {
      const int block = direction == kRight ? chart.padded - kBlock - done : done;
      const int first = block / kPanel<T>;
      const int count = chart.last_partner(block + kBlock - 1) / kPanel<T> - first + 1;
      for (int before = 0; before < count; ++before, ++index) {
        if (index != mine) continue;
        const int after = count - 1 - before;
        const int panel = first + (direction == kRight ? before : after);
        pass(Tile{block, panel * kPanel<T>, index, before, after}, progress);
        if (progress.cancelled()) return;
        progress.finish(index + 1);
        mine = alone ? index + 1 : progress.claim();
      }
    }
  };
  parallel_for(chart.threads, chart.threads, work);
}

}  // namespace rfold::RFOLD_LEVEL
