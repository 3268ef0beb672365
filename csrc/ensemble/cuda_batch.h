// Jobs that go through the card together: one copy up, a launch for each stage, one copy down.
#pragma once

#include <cstring>

#include "ensemble/cuda_ends.h"
#include "ensemble/cuda_inside.h"
#include "ensemble/cuda_outside.h"
#include "ensemble/cuda_slots.h"

namespace rfold::gpu {

template <class T>
struct DeviceWeights {
  cuda::DeviceMemory tables;
  LoopWeights<T> loops;

  explicit DeviceWeights(const float* log_weights) {
    const auto weights = std::make_unique<Weights<T>>(log_weights);
    std::memcpy(loops.loop, weights->loop, sizeof loops.loop);
    loops.loose_base = weights->loose_base;
    loops.open_ended = weights->open_ended;
    tables.resize(sizeof *weights);
    const cuda::Stream stream;
    stream.upload(tables.data(), weights.get(), tables.size());
    stream.wait();
  }
};

// A batch's memory on the device is its inputs, results and scratch, in that order. The first two
// are at the same places in pinned memory.
struct Extent {
  std::size_t jobs = 0;
  Cursor inputs, results, scratch;

  std::size_t on_host() const { return inputs.used + results.used; }
  std::size_t on_device() const { return on_host() + scratch.used; }

  template <class T>
  Extent with(const Job& job) const {
    Extent grown = *this;
    ++grown.jobs;
    Task<T> task(job), *tasks;
    grown.inputs.take(tasks, 1);
    for_each_input(task, [&](auto*& array, std::size_t count) { grown.inputs.take(array, count); });
    task.lay_out(grown.results, grown.scratch);
    return grown;
  }

  template <class T, class Visit>
  static void for_each_input(Task<T>& task, Visit visit) {
    visit(task.codes, task.length);
    visit(task.windows.starts, task.windows.count);
    if (task.evidence) visit(task.evidence, task.length);
  }
};

template <class T>
class Batch {
 public:
  // Queues the work for the jobs `chosen`. The slot must hold their `extent`, and either all
  // of them use shared memory or none.
  Batch(Slots::Lease slot, const Order& order, std::span<const std::size_t> chosen,
        const Extent& extent, const DeviceWeights<T>& weights)
      : slot_(std::move(slot)), order_(order), chosen_(chosen), inputs_(extent.inputs.used) {
    std::byte *device = slot_->device.data(), *host = slot_->host.data();
    write_inputs(extent, reinterpret_cast<const Weights<T>*>(weights.tables.data()));
    slot_->stream.upload(device, host, inputs_);
    launch_stages(reinterpret_cast<const Task<T>*>(device), weights.loops);
    slot_->stream.download(host + inputs_, device + inputs_, extent.results.used);
  }

  // Waits, hands the charts to `read`, and adds the jobs that have none to `unsolved`.
  void finish(const Reader<T>& read, std::vector<std::size_t>& unsolved) const {
    slot_->stream.wait();
    Cursor results{slot_->host.data() + inputs_}, left_behind;
    std::vector<Solved<T>> solved;
    solved.reserve(chosen_.size());
    for (const std::size_t job : chosen_) {
      Task<T> task(order_.jobs[job]);
      task.lay_out(results, left_behind);
      task.exponent = task.outcome->exponent;
      if (task.outcome->inside_failed || task.outcome->outside_failed) {
        unsolved.push_back(job);
      } else {
        solved.push_back({job, task, task.window_sums});
      }
    }
    if (!solved.empty()) read(solved);
  }

 private:
  void write_inputs(const Extent& extent, const Weights<T>* weights) {
    std::byte *device = slot_->device.data(), *host = slot_->host.data();
    Cursor inputs{device}, results{device + inputs_}, scratch{device + extent.on_host()};
    Task<T>* tasks;
    inputs.take(tasks, chosen_.size());
    for (std::size_t at = 0; at < chosen_.size(); ++at) {
      Task<T> task(order_.jobs[chosen_[at]]);
      task.weights = weights;
      task.borrows_scales = has_open_demand(task);
      Extent::for_each_input(task, [&]<class Item>(const Item*& array, std::size_t count) {
        std::copy_n(array, count, reinterpret_cast<Item*>(host + inputs.used));
        inputs.take(array, count);
      });
      task.lay_out(results, scratch);
      std::memcpy(host + at * sizeof task, &task, sizeof task);
      threads_ = std::max(threads_, task.block_threads());
      shared_bytes_ = std::max(shared_bytes_, task.shared_bytes());
      has_windows_ |= task.windows.count > 0;
    }
  }

  void launch_stages(const Task<T>* tasks, const LoopWeights<T>& loops) const {
    const auto run = [&](auto kernel, std::size_t shared_bytes, const auto&... arguments) {
      const cuda::Grid grid{static_cast<std::int64_t>(chosen_.size()), threads_, shared_bytes};
      cuda::launch(kernel, grid, slot_->stream.get(), tasks, arguments...);
    };
    const auto finished = [&](Stage stage) {
      if (!order_.stopwatch) return;
      slot_->stream.wait();
      order_.stopwatch->lap(stage);
    };
    run(&encode<T>, threads_ * sizeof(Ranks));
    finished(kEncode);
    constexpr bool kMayShare = sizeof(T) == 4;
    run(shared_bytes_ ? &inside<T, kMayShare> : &inside<T, false>, shared_bytes_, loops);
    finished(kInside);
    if (has_windows_) run(&sum_windows<T>, 0);
    run(shared_bytes_ ? &outside<T, kMayShare> : &outside<T, false>, shared_bytes_, loops);
    finished(kOutside);
    run(&summarise<T>, 0);
  }

  Slots::Lease slot_;
  const Order& order_;
  std::span<const std::size_t> chosen_;
  std::size_t inputs_, shared_bytes_ = 0;
  int threads_ = 0;
  bool has_windows_ = false;
};

}  // namespace rfold::gpu
