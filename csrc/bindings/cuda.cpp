#include "rowcol/cuda.h"

#include "bindings/cuda_failure.h"
#include "bindings/rowcol_call.h"
#include "cuda/errors.h"
#include "ensemble/device.h"

namespace py = pybind11;
using namespace rfold;

namespace {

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
  py::register_local_exception_translator(cuda::translate_failure);
  module.def("devices", devices);
  module.attr("OPEN_ENSEMBLE") = py::capsule(reinterpret_cast<void*>(&ensemble::open_device));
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
