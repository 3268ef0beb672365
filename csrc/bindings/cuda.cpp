#include "rowcol/cuda.h"

#include "bindings/cuda_failure.h"
#include "bindings/rowcol_call.h"
#include "cuda/device_scope.h"
#include "ensemble/device.h"
#include "unet/cuda.h"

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

// `place` is a device, a stream of it, and a function that gives a tensor of so many bytes there.
template <class Call>
void queue(const Call& call, const py::tuple& place) {
  // Torch's allocator orders reuse by stream, so the workspace may be freed once it is queued.
  const std::size_t bytes = workspace_bytes(call);
  const py::object workspace = bytes ? place[2](bytes) : py::object();
  void* const scratch = bytes ? rowcol::address_of(workspace.attr("data_ptr")()) : nullptr;
  void* const stream = rowcol::address_of(place[1]);
  const int device = place[0].cast<int>();
  const py::gil_scoped_release released;
  const cuda::DeviceScope scope(device);
  run_on_device(call, scratch, stream);
}

void row_col(int operation, const py::tuple& settings, const py::tuple& layout,
             const py::tuple& buffers, const py::tuple& place) {
  queue(rowcol::read_call(operation, settings, layout, buffers), place);
}

// The arguments follow the fields of NormCall.
void norm_relu(const py::tuple& layout, float epsilon, const py::tuple& buffers,
               const py::tuple& place) {
  const auto number = [&](int at) { return layout[at].cast<int>(); };
  const auto buffer = [&](int at) { return static_cast<float*>(rowcol::address_of(buffers[at])); };
  queue(unet::NormCall{number(0), number(1), number(2), number(3), epsilon, buffer(0), buffer(1),
                       buffer(2), buffer(3), buffer(4), buffer(5), buffer(6)},
        place);
}

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  py::register_local_exception_translator(cuda::translate_failure);
  module.def("devices", devices);
  module.def("row_col", row_col);
  module.def("norm_relu", norm_relu);
  module.attr("OPEN_ENSEMBLE") = py::capsule(reinterpret_cast<void*>(&ensemble::open_device));
}
