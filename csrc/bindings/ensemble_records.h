// From structure.py's Record, and to its Structure. A loop in Python would take longer than a GPU's
// fold.
#pragma once

#include <pybind11/pybind11.h>

#include <array>

#include "ensemble/fold.h"

namespace rfold::ensemble {

namespace py = pybind11;

// A Record, or a plain string for one that has only a sequence. Valid while the caller holds it.
class RecordView {
 public:
  RecordView() = default;
  explicit RecordView(py::handle record) : record_(record.ptr()) {
    if (!is_plain() && (!PyTuple_Check(record_) || PyTuple_GET_SIZE(record_) != 5)) {
      throw py::type_error("expected a Record or a str");
    }
  }

  py::handle name() const {
    static PyObject* const none = PyUnicode_InternFromString("");
    return is_plain() ? none : field(0);
  }
  py::handle sequence() const { return is_plain() ? record_ : field(1); }
  bool has_evidence() const {
    return !is_plain() && !(field(2).is_none() && field(3).is_none() && field(4).is_none());
  }

 private:
  bool is_plain() const { return PyUnicode_Check(record_); }
  py::handle field(int at) const { return PyTuple_GET_ITEM(record_, at); }

  PyObject* record_ = nullptr;
};

// It skips __init__, since a short fold takes less time than checking its brackets again would.
inline py::object make_structure(const py::type& type, RecordView record, const Fold& fold) {
  static const auto names = std::to_array(
      {PyUnicode_InternFromString("name"), PyUnicode_InternFromString("sequence"),
       PyUnicode_InternFromString("_dot_bracket"), PyUnicode_InternFromString("_unpaired"),
       PyUnicode_InternFromString("log_z"), PyUnicode_InternFromString("confidence")});
  auto* const kind = reinterpret_cast<PyTypeObject*>(type.ptr());
  auto structure =
      py::reinterpret_steal<py::object>(kind->tp_new(kind, py::tuple().ptr(), nullptr));
  if (!structure) throw py::error_already_set();
  const py::str brackets(fold.brackets);
  const py::bytes unpaired(reinterpret_cast<const char*>(fold.unpaired.data()),
                           fold.unpaired.size() * sizeof(float));
  const py::float_ log_z(fold.log_z), confidence(fold.confidence);
  const py::handle values[] = {record.name(), record.sequence(), brackets, unpaired,
                               log_z,         confidence};
  for (std::size_t at = 0; at < names.size(); ++at) py::setattr(structure, names[at], values[at]);
  return structure;
}

}  // namespace rfold::ensemble
