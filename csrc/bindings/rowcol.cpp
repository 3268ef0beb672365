#include <sys/mman.h>

#include "bindings/rowcol_call.h"
#include "parallel/parallel_for.h"
#include "rowcol/cpu.h"

namespace py = pybind11;

namespace {

// A large result lies in fresh memory, and faulting it in 4 KiB at a time takes longer than the
// kernel. NumPy asks for huge pages itself; torch does not. It is only a hint, so it may fail.
void prefer_huge_pages([[maybe_unused]] const rfold::rowcol::Call& call) {
#if defined(MADV_HUGEPAGE)
  using rfold::rowcol::Operation;
  if (call.operation == Operation::argmax || call.operation == Operation::cross_entropy) return;
  constexpr std::uintptr_t kPage = 2 << 20;
  const std::size_t cell = call.dtype == rfold::rowcol::Dtype::float64 ? 8 : 4;
  const auto start = reinterpret_cast<std::uintptr_t>(call.out);
  const std::uintptr_t first = (start + kPage - 1) / kPage * kPage;
  const std::uintptr_t end = (start + cell * call.batch * call.size * call.size) / kPage * kPage;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
#endif
}

}  // namespace

PYBIND11_MODULE(_rowcol, module) {
  module.def("run", [](int operation, const py::tuple& settings, const py::tuple& layout,
                       const py::tuple& buffers, int threads) {
    const auto call = rfold::rowcol::read_call(operation, settings, layout, buffers);
    if (std::any_of(call.bases, call.bases + std::size_t(call.batch) * call.width,
                    [](int code) { return code > rfold::rowcol::kPadding; })) {
      throw py::value_error("encoded bases must be 0 to 3 (ACGU), 4 (other) or 5 (padding)");
    }
    const rfold::Level level = rfold::active_level();
    const auto kernel = RFOLD_SELECT(level, run_row_col);
    const py::gil_scoped_release released;
    prefer_huge_pages(call);
    rfold::parallel_for(call.batch, threads, [&](std::size_t item, int) { kernel(call, item); });
  });
}
