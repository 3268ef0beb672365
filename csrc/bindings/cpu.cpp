#include <pybind11/pybind11.h>

#include "simd/level.h"

namespace py = pybind11;

PYBIND11_MODULE(_cpu, module) {
  module.def("active_isa",
             [] { return rfold::kLevelNames[static_cast<int>(rfold::active_level())]; });
  module.def("supported_isas", [] {
    py::list names;
    for (int level = 0; level <= static_cast<int>(rfold::best_level()); ++level) {
      names.append(rfold::kLevelNames[level]);
    }
    return names;
  });
}
