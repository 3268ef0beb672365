// The Row-Col CUDA kernels as a host library, for ctypes.
#include "rowcol/cuda.cu"

using rfold::rowcol::Call;

extern "C" std::size_t row_col_workspace(const Call* call) { return workspace_bytes(*call); }

extern "C" void row_col(const Call* call, void* workspace) {
  run_on_device(*call, workspace, nullptr);
}
