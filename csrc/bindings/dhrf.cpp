#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>
#include <tuple>

#include "dhrf/chain.h"
#include "dhrf/tables.h"

namespace py = pybind11;
using namespace rfold;

namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;
using Indices = std::vector<std::uint32_t>;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

Array<double> zeros(const std::vector<py::ssize_t>& shape) {
  Array<double> array(shape);
  std::fill_n(array.mutable_data(), array.size(), 0.0);
  return array;
}

template <class Symbol>
struct TableBindings {
  static Observations<Symbol> view(const Array<Symbol>& observed) {
    require(observed.ndim() == 2, "observations must be (steps, variables)");
    return {observed.data(), std::size_t(observed.shape(0)), std::size_t(observed.shape(1))};
  }

  static Scope scope_of(Observations<Symbol> observed, Indices variables, Indices sizes) {
    require(variables.size() == sizes.size(), "a table needs one size for each variable");
    double cells = 1;
    for (std::size_t axis = 0; axis < variables.size(); ++axis) {
      require(variables[axis] < observed.width, "no such variable");
      cells *= sizes[axis];
    }
    require(cells < 0x1p32, "the table is too large");
    return {std::move(variables), std::move(sizes)};
  }

  static Array<std::uint32_t> index(const Array<Symbol>& array, Indices variables, Indices sizes,
                                    int threads) {
    const auto observed = view(array);
    const Scope scope = scope_of(observed, variables, sizes);
    Array<std::uint32_t> cells(observed.rows);
    std::uint32_t* out = cells.mutable_data();
    py::gil_scoped_release released;
    Tables<Symbol>::index(observed, scope, out, threads);
    return cells;
  }

  static Array<double> count(const Array<Symbol>& array, Indices variables, Indices sizes,
                             const Array<double>& weights) {
    const auto observed = view(array);
    const Scope scope = scope_of(observed, variables, sizes);
    require(std::size_t(weights.size()) == observed.rows, "expected one weight for each step");
    Array<double> table = zeros({sizes.begin(), sizes.end()});
    double* out = table.mutable_data();
    py::gil_scoped_release released;
    Tables<Symbol>::count(observed, scope, weights.data(), out);
    return table;
  }

  static Array<double> emit(const Array<Symbol>& array,
                            const std::vector<std::tuple<int, Indices, Array<double>>>& terms,
                            int states, int threads) {
    const auto observed = view(array);
    std::vector<Factor> factors;
    for (const auto& [state, variables, table] : terms) {
      require(0 <= state && state < states, "no such state");
      const Indices sizes(table.shape(), table.shape() + table.ndim());
      factors.push_back({state, scope_of(observed, variables, sizes), table.data()});
    }
    Array<double> logs({array.shape(0), py::ssize_t{states}});
    double* out = logs.mutable_data();
    py::gil_scoped_release released;
    Tables<Symbol>::emit(observed, factors, states, out, threads);
    return logs;
  }

  static void define(py::module_& module) {
    module.def("index", index).def("count", count).def("emit", emit);
  }
};

// Keeps the arrays of a checked ChainProblem alive.
class Trellis {
 public:
  Trellis(Array<double> start, Array<double> transitions, Array<double> end,
          Array<double> log_emissions, Array<std::uint32_t> codes, Array<std::int64_t> lengths)
      : arrays_(py::make_tuple(start, transitions, end, log_emissions, codes, lengths)),
        steps_(codes.size()) {
    const py::ssize_t states = start.size();
    require(states > 0 && end.size() == states && transitions.size() == states * states &&
                log_emissions.ndim() == 2 && log_emissions.shape(1) == states,
            "the arrays disagree on the number of states");
    problem_ = {static_cast<int>(states),
                start.data(),
                transitions.data(),
                end.data(),
                log_emissions.data(),
                std::size_t(log_emissions.shape(0)),
                codes.data(),
                lengths.data(),
                std::size_t(lengths.size())};
    py::gil_scoped_release released;
    std::int64_t left = steps_;
    for (std::size_t sequence = 0; sequence < problem_.sequences; ++sequence) {
      require(problem_.lengths[sequence] > 0 && problem_.lengths[sequence] <= left, kBadLengths);
      left -= problem_.lengths[sequence];
    }
    require(left == 0, kBadLengths);
    std::uint32_t largest = 0;
    for (py::ssize_t step = 0; step < steps_; ++step) {
      largest = std::max(largest, problem_.codes[step]);
    }
    require(steps_ == 0 || largest < problem_.patterns, "a code has no row of emissions");
  }

  Array<double> score(int threads) const { return sweep(nullptr, nullptr, threads); }

  py::tuple smooth(int threads) const {
    Array<double> posteriors({steps_, py::ssize_t{problem_.states}});
    return py::make_tuple(sweep(posteriors.mutable_data(), nullptr, threads), posteriors);
  }

  py::tuple expect(int threads) const {
    Array<double> posteriors({steps_, py::ssize_t{problem_.states}});
    Array<double> counts = zeros({problem_.states, problem_.states});
    const Array<double> scores = sweep(posteriors.mutable_data(), counts.mutable_data(), threads);
    return py::make_tuple(scores, posteriors, counts);
  }

  std::pair<Array<double>, Array<std::int64_t>> decode(int threads) const {
    const Level level = active_level();
    Array<double> scores(problem_.sequences);
    Array<std::int64_t> path(steps_);
    {
      py::gil_scoped_release released;
      viterbi(problem_, scores.mutable_data(), path.mutable_data(), level, threads);
    }
    return {scores, path};
  }

 private:
  static constexpr const char* kBadLengths = "lengths must be positive and add up to the steps";

  Array<double> sweep(double* posteriors, double* counts, int threads) const {
    const Level level = active_level();
    Array<double> scores(problem_.sequences);
    double* out = scores.mutable_data();
    py::gil_scoped_release released;
    forward_backward(problem_, out, posteriors, counts, level, threads);
    return scores;
  }

  py::tuple arrays_;
  py::ssize_t steps_;
  ChainProblem problem_;
};

}  // namespace

PYBIND11_MODULE(_dhrf, module) {
  TableBindings<std::uint8_t>::define(module);
  TableBindings<std::int64_t>::define(module);
  py::class_<Trellis>(module, "Trellis")
      .def(py::init<Array<double>, Array<double>, Array<double>, Array<double>,
                    Array<std::uint32_t>, Array<std::int64_t>>())
      .def("score", &Trellis::score)
      .def("smooth", &Trellis::smooth)
      .def("expect", &Trellis::expect)
      .def("decode", &Trellis::decode);
}
