// The Row-Col kernels on a GPU.
#pragma once

#include <cstddef>

#include "rowcol/call.h"

namespace rfold::rowcol {

// How much device memory `run_on_device` needs. It does not read the call's pointers.
std::size_t workspace_bytes(const Call& call);

// Queues the call on a cudaStream_t of the current device, and never waits for it. The scores are
// float32, float16 or bfloat16. The workspace is aligned to 8 bytes, and may hold anything; it
// is null if none is needed.
void run_on_device(const Call& call, void* workspace, void* stream);

}  // namespace rfold::rowcol
