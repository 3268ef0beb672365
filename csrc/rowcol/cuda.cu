// Spreads a batch's tiles over warps.
//
// Every operation is three steps, and each step needs the last one complete for its matrix. A small
// matrix gets one block, which takes the steps in one launch and finds the scores in the cache for
// its second pass. A large one gets many blocks and a launch per step. The arithmetic and its order
// are the same both ways, so a result depends neither on the batch nor on the run.
#include "rowcol/argmax.h"
#include "rowcol/cuda.h"
#include "rowcol/cuda_lanes.h"
#include "rowcol/softmax.h"

namespace rfold::rowcol {
namespace {

constexpr int kTile = cuda::kWarpSize;
constexpr int kSteps = 3;
constexpr int kMostWarps = 8;
constexpr int kLargestSize = 1 << 20;  // keeps the number of tiles in an int
constexpr int kLargestStride = UINT32_MAX / sizeof(float);
static_assert(kTile == kPitchStep);

RFOLD_PORTABLE int strip_count(const Call& call) { return call.pitch() / kTile; }

RFOLD_PORTABLE int tile_count(const Call& call) {
  const int strips = strip_count(call);
  return call.sides() == 1 ? strips * (strips + 1) / 2 : strips * strips;
}

// In 4-byte words; always even.
RFOLD_PORTABLE std::int64_t workspace_per_matrix(const Call& call) {
  const std::int64_t per_base = call.sides() * call.pitch();
  switch (call.operation) {
    case Operation::softmax:
    case Operation::cross_entropy:
      return 2 * strip_count(call) * per_base;
    case Operation::softmax_backward:
      return (strip_count(call) + 1) * per_base;
    default:
      return 2 * per_base;
  }
}

struct Plan {
  int first_step, last_step;
  int blocks_per_matrix;
  float* workspace;  // null if it is in shared memory, after the warps' buffers
};

// One warp's share of one matrix. Its loops are the same for all 32 threads.
template <class T>
struct Share {
  using Lanes = WarpLanes<T>;
  using Strip = typename Matrix<Lanes>::Strip;

  const Softmax<Lanes> matrix;
  float* const workspace;
  const int warp, warps;

  template <class Visit>
  RFOLD_KERNEL_CODE void for_each_tile(Visit visit) const {
    const int strips = strip_count(matrix.call), length = strips + matrix.symmetric();
    for (int tile = warp; tile < tile_count(matrix.call); tile += warps) {
      int row = tile / length, column = tile % length;
      if (matrix.symmetric()) {
        // A row of the triangle from the top and one from the bottom make strips + 1 tiles.
        const bool from_top = row + column < strips;
        column = from_top ? row + column : column - 1;
        row = from_top ? row : strips - 1 - row;
      }
      visit(matrix.strip(row * kTile), matrix.strip(column * kTile));
    }
  }

  // Calls visit(side, first) for each strip of the first `sides` sides.
  template <class Visit>
  RFOLD_KERNEL_CODE void for_each_strip(int sides, Visit visit) const {
    const int strips = strip_count(matrix.call);
    for (int at = warp; at < sides * strips; at += warps) visit(at / strips, at % strips * kTile);
  }

  template <class Visit>
  RFOLD_KERNEL_CODE void for_each_base(int end, Visit visit) const {
    for (int base = warp * kTile + Lanes::index(); base < end; base += warps * kTile) visit(base);
  }

  // Where a tile leaves its part of a base's total. The layout is [sides, strips, pitch].
  template <class Part>
  RFOLD_KERNEL_CODE Part& part(int side, int first, int across) const {
    const std::int64_t row = side * strip_count(matrix.call) + across / kTile;
    return reinterpret_cast<Part*>(workspace)[row * matrix.call.pitch() + first + Lanes::index()];
  }

  // Calls reduce(rows, columns, sink) for each tile that is not all padding.
  template <class Part, class Reduce>
  RFOLD_KERNEL_CODE void write_parts(Reduce reduce) const {
    const auto sink = [&](int side, int first, int across, const Part& value)
                          RFOLD_INLINE_LAMBDA { part<Part>(side, first, across) = value; };
    for_each_tile([&](const Strip& rows, const Strip& columns) RFOLD_INLINE_LAMBDA {
      if (rows.present && columns.present) return reduce(rows, columns, sink);
      sink(matrix.column_side(), columns.first, rows.first, Part::empty());
      sink(0, rows.first, columns.first, Part::empty());
    });
  }

  template <class Part>
  RFOLD_KERNEL_CODE Part total(int side, int first) const {
    Part total = Part::empty();
    for (int across = 0; across < matrix.call.size; across += kTile) {
      total.merge(part<Part>(side, first, across));
    }
    return total;
  }
};

// Each operation's steps. `kTileSteps` has a bit for each step that goes over tiles.

struct ArgmaxSteps {
  static constexpr int kFirstStep = 0, kTileSteps = 0b010, kBlocksPerProcessor = 2;
  using Key = unsigned long long;

  // Higher for a higher score, then for a lower partner. The key 0 decodes to the partner -1.
  static RFOLD_KERNEL_CODE Key key(float score, int partner) {
    const unsigned bits = __float_as_uint(score == 0 ? 0.0f : score);
    return Key{bits >> 31 ? ~bits : bits | 1u << 31} << 32 | ~unsigned(partner);
  }

  template <class T>
  static RFOLD_KERNEL_CODE void run(const Share<T>& share, int step) {
    const auto& matrix = share.matrix;
    const int pitch = matrix.call.pitch();
    Key* const keys = reinterpret_cast<Key*>(share.workspace);
    if (step == 0) {
      share.for_each_base(matrix.call.sides() * pitch, [&](int at) { keys[at] = 0; });
    } else if (step == 1) {
      const auto offer = [&](int side, int first, int across, const Best<WarpLanes<T>>& best) {
        if (best.score > float(matrix.call.threshold)) {
          atomicMax(keys + side * pitch + first + matrix.lanes.index(),
                    key(best.score, across + best.partner));
        }
      };
      share.for_each_tile([&](const auto& rows, const auto& columns) RFOLD_INLINE_LAMBDA {
        if (rows.present && columns.present) find_best(matrix, rows, columns, offer);
      });
    } else {
      const auto best = [&](int side, int base) {
        return int(~unsigned(keys[side * pitch + base]));
      };
      share.for_each_base(matrix.call.size, [&](int base) { write_partner(matrix, base, best); });
    }
  }
};

// The softmax and its cross-entropy.
struct ForwardSteps {
  static constexpr int kFirstStep = 0, kTileSteps = 0b101, kBlocksPerProcessor = 2;

  template <class T>
  static RFOLD_KERNEL_CODE void run(const Share<T>& share, int step) {
    using Part = ExpSum<WarpLanes<T>>;
    const auto& matrix = share.matrix;
    if (step == 0) {
      share.template write_parts<Part>(
          [&](const auto& rows, const auto& columns, auto sink)
              RFOLD_INLINE_LAMBDA { matrix.sum_exponentials(rows, columns, sink); });
    } else if (step == 1) {
      share.for_each_strip(matrix.call.sides(), [&](int side, int first) {
        matrix.write_norms(side, first, share.template total<Part>(side, first));
      });
    } else if (matrix.call.operation == Operation::softmax) {
      share.for_each_tile([&](const auto& rows, const auto& columns)
                              RFOLD_INLINE_LAMBDA { matrix.write_probabilities(rows, columns); });
    } else {
      share.for_each_base(matrix.call.size, [&](int base) { matrix.write_loss(base); });
    }
  }
};

// The gradients hold three tiles at once, so they get more registers.
struct SoftmaxBackwardSteps {
  static constexpr int kFirstStep = 0, kTileSteps = 0b101, kBlocksPerProcessor = 1;

  template <class T>
  static RFOLD_KERNEL_CODE void run(const Share<T>& share, int step) {
    using Part = Sum<WarpLanes<T>>;
    const auto& matrix = share.matrix;
    const int sides = matrix.call.sides(), pitch = matrix.call.pitch();
    float* const means = share.workspace + std::int64_t{sides} * strip_count(matrix.call) * pitch;
    if (step == 0) {
      share.template write_parts<Part>(
          [&](const auto& rows, const auto& columns, auto sink)
              RFOLD_INLINE_LAMBDA { matrix.sum_upstream(rows, columns, sink); });
    } else if (step == 1) {
      share.for_each_strip(sides, [&](int side, int first) {
        matrix.lanes.store(means + side * pitch + first,
                           share.template total<Part>(side, first).sum);
      });
    } else {
      share.for_each_tile([&](const auto& rows, const auto& columns) RFOLD_INLINE_LAMBDA {
        matrix.write_softmax_gradient(rows, columns, means);
      });
    }
  }
};

struct LossBackwardSteps {
  static constexpr int kFirstStep = 1, kTileSteps = 0b100, kBlocksPerProcessor = 1;

  template <class T>
  static RFOLD_KERNEL_CODE void run(const Share<T>& share, int step) {
    const auto& matrix = share.matrix;
    float* const weights = share.workspace;
    int* const targets = reinterpret_cast<int*>(weights + matrix.call.pitch());
    if (step == 1) {
      share.for_each_base(matrix.call.pitch(),
                          [&](int base) { matrix.prepare_target(base, weights, targets); });
    } else {
      share.for_each_tile([&](const auto& rows, const auto& columns) RFOLD_INLINE_LAMBDA {
        matrix.write_loss_gradient(rows, columns, weights, targets);
      });
    }
  }
};

template <class Steps, class T>
__global__ void __launch_bounds__(kMostWarps* kTile, Steps::kBlocksPerProcessor)
    row_col_kernel(const __grid_constant__ Call call, const Plan plan) {
  // A last step on its own goes backwards, to begin with what the cache still holds.
  const int block = plan.first_step == kSteps - 1 ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  const int item = block / plan.blocks_per_matrix, block_warps = blockDim.x / kTile;
  TransposeBuffer* const buffers = cuda::shared_memory<TransposeBuffer>();
  const Share<T> share{{{call, item, {}}},
                       plan.workspace ? plan.workspace + item * workspace_per_matrix(call)
                                      : reinterpret_cast<float*>(buffers + block_warps),
                       block % plan.blocks_per_matrix * block_warps + int(threadIdx.x / kTile),
                       plan.blocks_per_matrix * block_warps};
  RFOLD_UNROLL
  for (int step = Steps::kFirstStep; step < kSteps; ++step) {
    if (plan.first_step <= step && step <= plan.last_step) Steps::run(share, step);
    if (plan.first_step <= step && step < plan.last_step) __syncthreads();
  }
}

constexpr int divide_up(int count, int by) { return (count + by - 1) / by; }

// Of the one block that a matrix gets if it needs few rounds, or if the batch alone fills the card.
// Otherwise 0.
int lone_block_warps(const Call& call) {
  const int tiles = tile_count(call), rounds = divide_up(tiles, kMostWarps);
  return tiles && rounds <= (call.batch < 256 ? 2 : 5) ? divide_up(tiles, rounds) : 0;
}

std::size_t shared_bytes(const Call& call, int warps, bool with_workspace) {
  return warps * sizeof(TransposeBuffer) +
         (with_workspace ? workspace_per_matrix(call) * sizeof(float) : 0);
}

template <class Steps, class T>
void launch_steps(const Call& call, float* workspace, cudaStream_t stream) {
  const auto launch = [&](int first_step, int last_step, int blocks, int warps) {
    const cuda::Grid grid{std::int64_t{call.batch} * blocks, warps * kTile,
                          shared_bytes(call, warps, !workspace)};
    cuda::launch(row_col_kernel<Steps, T>, grid, stream, call,
                 Plan{first_step, last_step, blocks, workspace});
  };
  if (const int warps = lone_block_warps(call)) {
    return launch(Steps::kFirstStep, kSteps - 1, 1, warps);
  }
  constexpr int kWarps = 4;
  for (int step = Steps::kFirstStep; step < kSteps; ++step) {
    const int jobs =
        Steps::kTileSteps >> step & 1 ? tile_count(call) : call.sides() * strip_count(call);
    launch(step, step, divide_up(jobs, kWarps), kWarps);
  }
}

template <class T>
void launch_operation(const Call& call, float* workspace, cudaStream_t stream) {
  switch (call.operation) {
    case Operation::argmax:
      return launch_steps<ArgmaxSteps, T>(call, workspace, stream);
    case Operation::softmax:
    case Operation::cross_entropy:
      return launch_steps<ForwardSteps, T>(call, workspace, stream);
    case Operation::softmax_backward:
      return launch_steps<SoftmaxBackwardSteps, T>(call, workspace, stream);
    case Operation::cross_entropy_backward:
      return launch_steps<LossBackwardSteps, T>(call, workspace, stream);
  }
}

}  // namespace

std::size_t workspace_bytes(const Call& call) {
  const int warps = lone_block_warps(call);
  if (warps && shared_bytes(call, warps, true) <= cuda::kMostShared) return 0;
  return call.batch * workspace_per_matrix(call) * sizeof(float);
}

void run_on_device(const Call& call, void* workspace, void* stream) {
  if (call.batch == 0 || call.size == 0) return;
  if (call.size > kLargestSize || call.row_stride < 0 || call.row_stride > kLargestStride) {
    throw std::length_error("the scores' rows are too long or too far apart for the CUDA kernels");
  }
  if (call.dtype == Dtype::float64) throw std::invalid_argument("float64 needs the CPU");
  const auto launch = call.dtype == Dtype::float32   ? launch_operation<float>
                      : call.dtype == Dtype::float16 ? launch_operation<__half>
                                                     : launch_operation<__nv_bfloat16>;
  launch(call, static_cast<float*>(workspace), static_cast<cudaStream_t>(stream));
}

}  // namespace rfold::rowcol
