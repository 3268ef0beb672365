// Runs the ensemble's jobs on threads, without the GIL, and stops them on Ctrl-C.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <future>

#include "ensemble/solver.h"
#include "parallel/parallel_for.h"

namespace rfold::ensemble {

namespace py = pybind11;

// Borrows idle workspaces. Only threads that hold the GIL touch the store, so forks are safe.
// Small jobs have a store of their own, or large ones beside them would find theirs lent out.
class Workspaces {
 public:
  Workspaces(int count, bool large) : idle_(store(large)), borrowed_(count) {
    for (auto& workspace : borrowed_) {
      if (idle_.empty()) idle_.push_back(std::make_unique<Workspace>());
      workspace = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  ~Workspaces() {
    constexpr std::size_t kLargestKept = 256 << 20;  // holds a chunk of a scan
    for (auto& workspace : borrowed_) {
      if (workspace->chart.size() <= kLargestKept) idle_.push_back(std::move(workspace));
    }
  }
  Workspace& operator[](int worker) { return *borrowed_[worker]; }

 private:
  using Store = std::vector<std::unique_ptr<Workspace>>;

  static Store& store(bool large) {
    static Store stores[2];
    return stores[large];
  }
  Store& idle_;
  Store borrowed_;
};

inline double cells_of(const Problem& problem) { return 1.0 * problem.length * problem.span; }

// Calls job(item, context) for each item without the GIL. If that may take a while, this thread
// watches for Ctrl-C meanwhile.
template <class Job>
void run(const Model& model, Level level, std::size_t items, int workers, int threads, double cells,
         Job&& job) {
  constexpr double kCellsOfAMoment = 1e7, kCellsOfALargeJob = 5e5;
  Workspaces workspaces(workers, cells >= kCellsOfALargeJob * items);
  std::atomic<bool> cancelled{false};
  const auto work = [&] {
    parallel_for(items, workers, [&](std::size_t item, int worker) {
      if (cancelled) return;
      job(item, Context{model, level, workspaces[worker], threads / workers, &cancelled});
    });
  };
  {
    const py::gil_scoped_release release;
    if (cells < kCellsOfAMoment) return work();
    std::future<void> finished = std::async(std::launch::async, work);
    while (finished.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      const py::gil_scoped_acquire acquire;
      if (!cancelled && PyErr_CheckSignals() != 0) cancelled = true;
    }
    if (!cancelled) return finished.get();
  }
  throw py::error_already_set();
}

}  // namespace rfold::ensemble
