#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "bindings/arrays.h"
#include "layout/relax.h"
#include "layout/spread.h"
#include "layout/trace.h"

namespace py = pybind11;
using namespace rfold::arrays;
using namespace rfold::layout;

namespace {

py::tuple place(const Array<std::int64_t>& pairs, int length) {
  if (length < 1) throw std::invalid_argument("there are no bases");
  const Tree tree = tree_of(span_of(pairs), length);
  Backbone line;
  Point axis;
  int rounds;
  {
    py::gil_scoped_release released;
    const auto [state, taken] = relax(tree, spread(tree));
    rounds = taken;
    line = trace(tree, state.shape, state.pose);
    axis = state.pose[tree[0].children.size() == 1].direction;
  }
  return py::make_tuple(array_of(line.points), array_of(line.positions), axis, rounds);
}

Array<double> distances(const Obstacles& obstacles, const Array<Point>& points) {
  Array<double> result(std::vector(points.shape(), points.shape() + points.ndim()));
  double* next = result.mutable_data();
  for (Point point : span_of(points)) *next++ = obstacles.distance(point);
  return result;
}

}  // namespace

PYBIND11_MODULE(_layout, module) {
  module.attr("HALF_PAIR") = kHalfPair;
  module.attr("CLEARANCE") = kClearance;
  module.def("place", place);
  py::class_<Obstacles>(module, "Obstacles")
      .def(py::init([](const Array<Point>& points, double limit) {
        return Obstacles(span_of(points), limit);
      }))
      .def("distances", distances);
}
