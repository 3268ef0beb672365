// One call of a Row-Col kernel, as every backend takes it. ops/calls.py mirrors the enums.
#pragma once

#include <cstdint>

#include "cuda/portable.h"

namespace rfold::rowcol {

enum class Operation { argmax, softmax, softmax_backward, cross_entropy, cross_entropy_backward };
enum class Dtype { float32, float64, float16, bfloat16 };
enum class Symmetry { product, mean, none };
// What becomes of a forbidden cell. Padding counts only under `keep`.
enum class Masking { zero, exclude, keep };

inline constexpr int kBaseKinds = 4;
inline constexpr int kPadding = 5;
// Arrays with a value per base are padded to a multiple of this, so that tiles never leave them.
inline constexpr int kPitchStep = 32;

struct Call {
  Operation operation;
  Dtype dtype;
  Symmetry symmetry;
  Masking masking;
  int min_loop;    // at most `size`
  int pair_types;  // bit 4a + b is set if the bases a and b may pair
  double threshold;
  int batch;
  int size;
  int width;  // of `bases`; at most `size`
  std::int64_t batch_stride;
  std::int64_t row_stride;  // both of `scores`, in elements; all other arrays are contiguous

  // "Real" is double for float64 scores and float for the others.
  const void* scores;           // [batch, size, size]
  const std::uint8_t* bases;    // [batch, width]
  const std::int32_t* targets;  // [batch, size]; the cross-entropy's true partners
  const void* upstream;         // backward: the gradient with respect to the forward's `out`
  // [batch, sides, 2, pitch] Real: each softmax's maximum and log(sum(exp(x - maximum))).
  // A forward writes it, and its backward reads it.
  void* norms;
  // argmax: [batch, size] int32. cross_entropy: [batch, size] Real. Otherwise like `scores`.
  void* out;

  // Rows are side 0. Columns are side 1, unless symmetry makes them the same as the rows.
  RFOLD_PORTABLE int sides() const { return symmetry == Symmetry::none ? 2 : 1; }
  RFOLD_PORTABLE int pitch() const { return (size + kPitchStep - 1) / kPitchStep * kPitchStep; }
};

}  // namespace rfold::rowcol
