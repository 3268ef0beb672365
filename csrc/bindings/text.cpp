#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "bindings/arrays.h"
#include "text/pair_rows.h"
#include "text/rows.h"

namespace py = pybind11;
using namespace rfold::arrays;
using namespace rfold::text;

namespace {

// With fewer, getting the GIL back could take longer than the work.
constexpr py::ssize_t kRowsWithoutGil = 10'000;

template <class T>
T owned(PyObject* object) {
  if (!object) throw py::error_already_set();
  return py::reinterpret_steal<T>(object);
}

Column column_of(py::handle values, py::ssize_t rows) {
  if (static_cast<py::ssize_t>(py::len(values)) != rows) {
    throw std::invalid_argument("the columns differ in length");
  }
  if (PyBytes_Check(values.ptr())) return {Column::kByte, PyBytes_AS_STRING(values.ptr()), 1};
  if (py::isinstance<py::array>(values)) {
    const auto array = py::reinterpret_borrow<py::array>(values);
    const auto size = array.itemsize();
    const auto as = [&](Column::Type type) {
      return Column{type, static_cast<const char*>(array.data()), array.strides(0)};
    };
    const char order = array.dtype().byteorder();
    const char kind = array.ndim() == 1 && order != '>' ? array.dtype().kind() : 0;
    if (size == 1 && (kind == 'b' || kind == 'u')) return as(Column::kByte);
    if (size == 4 && kind == 'i') return as(Column::kInt32);
    if (size == 8 && kind == 'i') return as(Column::kInt64);
    if (size == 4 && kind == 'f') return as(Column::kFloat);
    if (size == 8 && kind == 'f') return as(Column::kDouble);
  }
  throw py::type_error("a column must be bytes, or a vector of 32- or 64-bit numbers");
}

py::str rows(const py::str& pattern, const py::args& values) {
  // A name that came from a file's name can hold lone surrogates.
  const auto encoded =
      owned<py::bytes>(PyUnicode_AsEncodedString(pattern.ptr(), "utf-8", "surrogatepass"));
  const py::ssize_t count = values.empty() ? 0 : py::len(values[0]);
  std::vector<Column> columns;
  columns.reserve(values.size());
  for (const py::handle each : values) columns.push_back(column_of(each, count));
  const std::vector<Field> fields = parse_template(std::string_view(encoded), columns);
  std::optional<py::gil_scoped_release> release;
  if (count >= kRowsWithoutGil) release.emplace();
  const std::string text = write_rows(fields, count);
  release.reset();
  return owned<py::str>(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogatepass"));
}

py::list pair_rows(std::string_view block, int partner_column) {
  py::list runs;
  std::vector<std::int32_t> numbers, partners;
  std::string bases;
  std::size_t text_begin = 0, text_end = 0;
  const auto end_run = [&](std::size_t end) {
    const py::str before(block.data() + text_begin, text_end - text_begin);
    runs.append(py::make_tuple(before, array_of(numbers), bases, array_of(partners)));
    numbers.clear(), partners.clear(), bases.clear();
    text_begin = text_end = end;
  };
  for (std::size_t at = 0, end; (end = block.find('\n', at)) != block.npos; at = end + 1) {
    const auto row = PairRowReader(block.substr(at, end - at)).read(partner_column);
    if (!numbers.empty() && (!row || row->number == 1)) end_run(at);
    if (!row) {
      text_end = end + 1;
      continue;
    }
    numbers.push_back(row->number);
    partners.push_back(row->partner);
    bases += row->base;
  }
  end_run(block.size());
  return runs;
}

}  // namespace

PYBIND11_MODULE(_text, module) {
  module.def("rows", rows);
  module.def("pair_rows", pair_rows);
}
