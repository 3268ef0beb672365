#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/arrays.h"
#include "pairs/brackets.h"
#include "pairs/scoring.h"

namespace py = pybind11;
using namespace rfold::arrays;
using namespace rfold::pairs;

namespace {

// The first base whose partner is out of range, is itself, or has another partner.
std::optional<int> disagreement(const Array<std::int32_t>& array) {
  const Partners partners = span_of(array);
  if (partners.size() > INT32_MAX) throw std::invalid_argument("the structure is too long");
  for (int i = 0; i < std::ssize(partners); ++i) {
    const int j = partners[i];
    if (j != -1 && (j < 0 || j == i || j >= std::ssize(partners) || partners[j] != i)) return i;
  }
  return std::nullopt;
}

Partners checked(const Array<std::int32_t>& array) {
  if (disagreement(array)) throw std::invalid_argument("the partners disagree");
  return span_of(array);
}

Pairs rows_of(const Array<std::int64_t>& array) {
  return {reinterpret_cast<const Pair*>(array.data()), static_cast<std::size_t>(array.size() / 2)};
}

py::object parse(std::string_view text) {
  if (text.size() > INT32_MAX) throw std::invalid_argument("the structure is too long");
  Array<std::int32_t> partners(text.size());
  if (const auto wrong = parse_brackets(text, partners.mutable_data())) return py::int_(*wrong);
  return partners;
}

Array<std::int64_t> listed(const Array<std::int32_t>& array) {
  const Partners partners = checked(array);
  const auto unpaired = std::count(partners.begin(), partners.end(), -1);
  Array<std::int64_t> pairs({(array.size() - unpaired) / 2, py::ssize_t{2}});
  std::int64_t* next = pairs.mutable_data();
  for (int i = 0; i < std::ssize(partners); ++i) {
    if (i < partners[i]) *next++ = i, *next++ = partners[i];
  }
  return pairs;
}

py::tuple likely(const Array<float>& matrix, float least) {
  if (matrix.ndim() != 2) throw std::invalid_argument("probabilities must be a matrix");
  const auto cell = matrix.unchecked<2>();
  Table rows, columns;
  std::vector<float> values;
  for (int i = 0; i < cell.shape(0); ++i) {
    for (int j = i + 1; j < cell.shape(1); ++j) {
      if (!(cell(i, j) >= least)) continue;
      rows.push_back(i);
      columns.push_back(j);
      values.push_back(cell(i, j));
    }
  }
  return py::make_tuple(array_of(rows), array_of(columns), array_of(values));
}

}  // namespace

PYBIND11_MODULE(_pairs, module) {
  module.attr("OPENERS") = kOpeners;
  module.attr("CLOSERS") = kClosers;
  module.def("parse", parse);
  module.def("format",
             [](const Array<std::int32_t>& array) { return format_brackets(checked(array)); });
  module.def("nested", [](const Array<std::int32_t>& array) {
    return array_of(largest_nested(checked(array)));
  });
  module.def("disagreement", disagreement);
  module.def("listed", listed);
  module.def("likely", likely);
  module.def("agreement",
             [](const Array<std::int64_t>& found, const Array<std::int64_t>& known, double reach) {
               return agreement(rows_of(found), rows_of(known), reach);
             });
  module.def("is_valid", [](std::string_view codes, const Array<std::int64_t>& pairs) {
    return is_valid({reinterpret_cast<const std::uint8_t*>(codes.data()), codes.size()},
                    rows_of(pairs));
  });
}
