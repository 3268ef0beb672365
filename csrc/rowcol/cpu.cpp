// Walks the tiles of one matrix on one core. Compiled once per instruction set.
#include "rowcol/cpu.h"

#include <memory>

#include "rowcol/argmax.h"
#include "rowcol/cpu_lanes.h"
#include "rowcol/softmax.h"

namespace rfold::RFOLD_LEVEL {
namespace {

using namespace rowcol;

constexpr int kBandRows = 128;
constexpr std::size_t kCachedBytes = 2 << 20;

// A pass that only reads skips the padding.
enum class Pass { reads, writes };

template <class T>
class Walk {
  using Lanes = VectorLanes<T>;
  using Strip = typename Matrix<Lanes>::Strip;
  using Int = typename Lanes::Int;
  static constexpr int kTile = Lanes::kCount;

 public:
  Walk(const Call& call, std::int64_t item)
      : call_(call),
        item_(item),
        count_(call.pitch() / kTile),
        tiles_((call.size + kTile - 1) / kTile),
        strips_(new Strip[count_]) {
    for (int at = 0; at < tiles_; ++at) {
      strips_[at] = matrix().strip(at * kTile);
      if (strips_[at].present) occupied_ = at + 1;
    }
  }

  void run() const {
    switch (call_.operation) {
      case Operation::argmax:
        return argmax();
      case Operation::softmax:
        return softmax();
      case Operation::softmax_backward:
        return softmax_backward();
      case Operation::cross_entropy:
        return cross_entropy();
      case Operation::cross_entropy_backward:
        return cross_entropy_backward();
    }
  }

 private:
  // One running result per side and strip. It is the sink of a pass over the tiles.
  template <class Part>
  struct Totals {
    int count;
    std::unique_ptr<Part[]> parts;

    Totals(const Walk& walk, Part start)
        : count(walk.count_), parts(new Part[walk.call_.sides() * count]) {
      for (int at = 0; at < walk.call_.sides() * count; ++at) parts[at] = start;
    }
    RFOLD_INLINE Part& of(int side, unsigned base) const {
      return parts[side * count + base / kTile];
    }
    RFOLD_INLINE auto sink() const {
      return [this](int side, int first, int, const Part& part)
                 RFOLD_INLINE_LAMBDA { of(side, first).merge(part); };
    }
  };

  RFOLD_INLINE Softmax<Lanes> matrix() const { return {{call_, item_, {}}}; }

  // Each base meets its partners in rising order, as Best::merge needs. Going down a band of rows
  // before moving right makes the mirror tiles follow each other in memory.
  template <class Visit>
  RFOLD_INLINE void for_each_tile(Pass pass, Visit visit) const {
    const int tiles = pass == Pass::reads ? occupied_ : tiles_;
    const bool symmetric = matrix().symmetric();
    const bool large = std::size_t(call_.size) * call_.size * sizeof(T) > kCachedBytes;
    const int height = symmetric ? kBandRows / kTile : 1;
    for (int band = 0; band < tiles; band += height) {
      for (int column = symmetric ? band : 0; column < tiles; ++column) {
        const int end = min(band + height, symmetric ? column + 1 : tiles);
        for (int row = band; row < end; ++row) {
          if (large && symmetric && column + 2 < tiles)
            prefetch(pass, row * kTile, (column + 1) * kTile);
          visit(strips_[row], strips_[column]);
        }
      }
    }
  }

  // The hardware follows neither a band's many rows nor the mirror's short runs.
  RFOLD_INLINE void prefetch(Pass pass, int i, int j) const {
    const auto both_tiles = [&](const T* cells, std::int64_t stride) RFOLD_INLINE_LAMBDA {
      const T *upper = cells + i * stride + j, *lower = cells + j * stride + i;
      for (int row = 0; row < kTile; ++row, upper += stride, lower += stride) {
        __builtin_prefetch(upper + kTile - 1, 0, 2);
        __builtin_prefetch(lower + kTile - 1, 0, 2);
      }
    };
    both_tiles(matrix().scores(), call_.row_stride);
    if (call_.operation == Operation::softmax_backward) {
      both_tiles(matrix().upstream(), call_.size);
    }
    if (pass == Pass::writes) both_tiles(matrix().out(), call_.size);
  }

  void argmax() const {
    const Totals<Best<Lanes>> best(*this, {splat(T(call_.threshold)), splat(Int{-1})});
    for_each_tile(Pass::reads, [&](const Strip& rows, const Strip& columns) {
      find_best(matrix(), rows, columns,
                [&](int side, int first, int across, const Best<Lanes>& part)
                    RFOLD_INLINE_LAMBDA { best.of(side, first).merge(part, across); });
    });
    for (int base = 0; base < call_.size; ++base) {
      write_partner(matrix(), base, [&](int side, unsigned of) -> int {
        return best.of(side, of).partner[of % kTile];
      });
    }
  }

  void write_norms() const {
    const Totals<ExpSum<Lanes>> sums(*this, ExpSum<Lanes>::empty());
    for_each_tile(Pass::reads, [&](const Strip& rows, const Strip& columns) {
      matrix().sum_exponentials(rows, columns, sums.sink());
    });
    for (int side = 0; side < call_.sides(); ++side) {
      for (int first = 0; first < call_.pitch(); first += kTile) {
        matrix().write_norms(side, first, sums.of(side, first));
      }
    }
  }

  void softmax() const {
    write_norms();
    for_each_tile(Pass::writes, [&](const Strip& rows, const Strip& columns) {
      matrix().write_probabilities(rows, columns);
    });
  }

  void softmax_backward() const {
    const Totals<Sum<Lanes>> means(*this, Sum<Lanes>::empty());
    for_each_tile(Pass::reads, [&](const Strip& rows, const Strip& columns) {
      matrix().sum_upstream(rows, columns, means.sink());
    });
    for_each_tile(Pass::writes, [&](const Strip& rows, const Strip& columns) {
      matrix().write_softmax_gradient(rows, columns, reinterpret_cast<const T*>(means.parts.get()));
    });
  }

  void cross_entropy() const {
    write_norms();
    for (int base = 0; base < call_.size; ++base) matrix().write_loss(base);
  }

  void cross_entropy_backward() const {
    const std::unique_ptr<T[]> weights(new T[call_.pitch()]);
    const std::unique_ptr<Int[]> targets(new Int[call_.pitch()]);
    for (int base = 0; base < call_.pitch(); ++base) {
      matrix().prepare_target(base, weights.get(), targets.get());
    }
    for_each_tile(Pass::writes, [&](const Strip& rows, const Strip& columns) {
      matrix().write_loss_gradient(rows, columns, weights.get(), targets.get());
    });
  }

  const Call call_;
  const std::int64_t item_;
  const int count_;   // strips in the pitch
  const int tiles_;   // strips in the matrix
  int occupied_ = 0;  // strips up to the last that is not all padding
  const std::unique_ptr<Strip[]> strips_;
};

}  // namespace

void run_row_col(const rowcol::Call& call, std::int64_t item) {
  if (call.dtype == rowcol::Dtype::float64) {
    Walk<double>(call, item).run();
  } else {
    Walk<float>(call, item).run();
  }
}

}  // namespace rfold::RFOLD_LEVEL
