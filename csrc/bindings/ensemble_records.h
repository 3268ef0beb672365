// From structure.py's Record, and to its Structure. A loop in Python would take longer than a GPU's
// fold.
#pragma once

#include <pybind11/pybind11.h>

#include <array>

#include "bindings/ensemble_arrays.h"

namespace rfold::ensemble {

// A Record, or a plain string for one that has only a sequence. Valid while the caller holds it.
class RecordView {
 public:
  explicit RecordView(py::handle record) : record_(record.ptr()) {
    if (!is_plain() && (!PyTuple_Check(record_) || PyTuple_GET_SIZE(record_) != 5)) {
      throw py::type_error("expected a Record or a str");
    }
  }

  py::handle whole() const { return record_; }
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

  PyObject* record_;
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

// Why a sequence has no fold. Python words the message.
enum Refusal : int { kNotBases, kTooLong, kTooLarge, kUnmetConstraint, kOutOfRange, kBadEvidence };

struct Item {
  explicit Item(py::handle record) : record(record) {}

  RecordView record;
  py::object evidence;
  const char* letters = nullptr;
  Problem problem{};
  std::size_t bytes = 0;
  std::optional<Refusal> refusal;
  Fold fold;
};

// A batch's folds. Python's objects are made a few at a time: a caller that drops them as it goes
// then reuses their memory while it is in the cache, and never sets off the garbage collector.
class Results {
 public:
  Results(const py::object& records, const py::type& structure_type)
      : records_(records), structure_type_(structure_type) {
    items.reserve(records_.size());
    for (const py::handle record : records_) items.emplace_back(record);
  }
  Results(Results&&) = default;

  bool has_more() const { return taken_ < items.size(); }

  // The next results, and (place, record, remark) for those that Python must finish. A remark is a
  // dict of details, or a refusal.
  std::pair<py::list, py::list> take() {
    constexpr std::size_t kAtOnce = 128;
    py::list results(std::min(items.size() - taken_, kAtOnce)), remarks;
    for (std::size_t place = 0; place < results.size(); ++place) {
      Item& item = items[taken_++];
      const Fold fold = std::move(item.fold);
      const auto remark = [&](const py::object& what) {
        remarks.append(py::make_tuple(place, item.record.whole(), what));
      };
      if (item.refusal == kBadEvidence) {
        results[place] = item.evidence;
      } else if (item.refusal) {
        results[place] = py::none();
        const std::size_t detail = item.refusal == kUnmetConstraint ? fold.unmet : item.bytes;
        remark(py::make_tuple(int{*item.refusal}, detail));
      } else {
        results[place] = make_structure(structure_type_, item.record, fold);
        if (fold.details) remark(to_dict(std::move(*fold.details)));
      }
    }
    return {results, remarks};
  }

  std::vector<Item> items;

 private:
  py::tuple records_;
  py::type structure_type_;
  std::size_t taken_ = 0;
};

}  // namespace rfold::ensemble
