#include "rowcol/cuda.h"

#include "bindings/rowcol_call.h"
#include "cuda/errors.h"

namespace py = pybind11;
using namespace rfold;

namespace {

void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const cuda::Error& error) {
    const char* kind = error.code == cudaErrorMemoryAllocation ? "CudaMemoryError" : "CudaError";
    py::set_error(py::module_::import("rfold_fast.cuda").attr(kind), error.what());
  }
}

py::list devices() {
  int count = 0;
  cuda::check(cudaGetDeviceCount(&count));
  py::list found;
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp card;
    cuda::check(cudaGetDeviceProperties(&card, device));
    const std::string capability = std::to_string(card.major) + "." + std::to_string(card.minor);
    found.append(py::make_tuple(std::string(card.name), capability, card.totalGlobalMem));
  }
  return found;
}

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  py::register_local_exception_translator(translate);
  module.def("devices", devices);
  module.def("row_col_workspace", [](int operation, const py::tuple& settings,
                                     const py::tuple& layout, const py::tuple& buffers) {
    return rowcol::workspace_bytes(rowcol::read_call(operation, settings, layout, buffers));
  });
  module.def("row_col", [](int operation, const py::tuple& settings, const py::tuple& layout,
                           const py::tuple& buffers, py::int_ workspace, py::int_ stream) {
    const rowcol::Call call = rowcol::read_call(operation, settings, layout, buffers);
    void *scratch = rowcol::address_of(workspace), *queue = rowcol::address_of(stream);
    const py::gil_scoped_release released;
    rowcol::run_on_device(call, scratch, queue);
  });
}
