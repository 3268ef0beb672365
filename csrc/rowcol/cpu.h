// The Row-Col kernels on the CPU.
#pragma once

#include "rowcol/call.h"
#include "simd/level.h"

namespace rfold {

// Does the call's work for one matrix of its batch. The scores are float32 or float64.
RFOLD_PER_LEVEL(void run_row_col(const rowcol::Call& call, std::int64_t item);)

}  // namespace rfold
