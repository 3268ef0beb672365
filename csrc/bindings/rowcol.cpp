#include "bindings/rowcol_call.h"
#include "parallel/parallel_for.h"
#include "rowcol/cpu.h"

namespace py = pybind11;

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
    rfold::parallel_for(call.batch, threads, [&](std::size_t item, int) { kernel(call, item); });
  });
}
