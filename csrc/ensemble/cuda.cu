// Cuts an order into batches that fit the card, and redoes in fp64 what fp32 cannot hold.
#include <deque>
#include <numeric>
#include <string>

#include "ensemble/cuda_batch.h"

namespace rfold::gpu {
namespace {

// Each of these is enough to fill a large card, with the other slots' batches.
constexpr std::size_t kMostJobs = 2048;
constexpr std::size_t kMostOnDevice = std::size_t{8} << 30;
constexpr std::size_t kMostOnHost = 512 << 20;

using Indexes = std::span<const std::size_t>;

// The first of the waiting jobs, and as many more as fit `room` and want blocks of a like size.
template <class T>
Extent select(const Order& order, Indexes waiting, std::size_t room) {
  const auto size_class = [&](std::size_t job) {
    const unsigned span = std::clamp(order.jobs[job].span, 32, 1024);
    return std::pair(std::bit_width(span), Task<T>(order.jobs[job]).shared_bytes() > 0);
  };
  const auto first_class = size_class(waiting.front());
  Extent extent;
  for (const std::size_t job : waiting.first(std::min(waiting.size(), kMostJobs))) {
    const Extent grown = extent.with<T>(order.jobs[job]);
    const bool fits = grown.on_device() <= room && grown.on_host() <= kMostOnHost;
    if (extent.jobs && !(fits && size_class(job) == first_class)) break;
    extent = grown;
  }
  return extent;
}

// Doubles where it may, since each allocation stalls the whole card.
void grow(auto& memory, std::size_t needed, std::size_t room) {
  if (needed > memory.size()) memory.resize(std::max(needed, std::min(2 * memory.size(), room)));
}

class CudaDevice final : public Device {
 public:
  CudaDevice(const float* log_weights, int index)
      : index_(index), single_(log_weights), double_(log_weights) {}

  void solve(const Order& order) override {
    const cuda::DeviceScope scope(index_);
    // The longest start first, and the short ones fill the card around them.
    std::vector<std::size_t> jobs(order.jobs.size());
    std::iota(jobs.begin(), jobs.end(), 0);
    std::stable_sort(jobs.begin(), jobs.end(), [&](std::size_t a, std::size_t b) {
      return order.jobs[a].span > order.jobs[b].span;
    });
    jobs = solve_in(order, jobs, single_, order.read_single);
    solve_in(order, jobs, double_, order.read_double);
  }

 private:
  // Returns the jobs whose values left T's range.
  template <class T>
  std::vector<std::size_t> solve_in(const Order& order, Indexes waiting,
                                    const DeviceWeights<T>& weights, const Reader<T>& read) {
    std::vector<std::size_t> unsolved;
    std::deque<Batch<T>> under_way;
    while (!waiting.empty() || !under_way.empty()) {
      const bool alone = under_way.empty();
      Slots::Lease slot = waiting.empty() ? Slots::Lease() : slots_.take(alone);
      if (order.cancelled && *order.cancelled) return {};
      const Extent extent = slot ? make_room<T>(*slot, order, waiting, alone) : Extent{};
      if (extent.jobs) {
        under_way.emplace_back(std::move(slot), order, waiting.first(extent.jobs), extent, weights);
        waiting = waiting.subspan(extent.jobs);
        charts += extent.jobs;
      } else {
        slot.reset();
        under_way.front().finish(read, unsolved);
        under_way.pop_front();
      }
    }
    return unsolved;
  }

  // Chooses the next batch and gives the slot the memory for it. A job that needs more than a
  // slot's share of the card is chosen only when it is `alone`.
  template <class T>
  Extent make_room(Slot& slot, const Order& order, Indexes waiting, bool alone) {
    std::size_t room = std::min(order.max_memory / kSlots, kMostOnDevice);
    Extent extent = select<T>(order, waiting, room);
    if (extent.on_device() > slot.device.size()) {
      const std::size_t held = slot.device.size();
      room = std::min(room, std::max(held, (held + cuda::free_memory()) / kSlots));
      extent = select<T>(order, waiting, room);
    }
    if (extent.on_device() > room) {
      if (!alone) return {};
      free_up(slot, extent.on_device(), order.jobs[waiting.front()].length);
    }
    slot.oversized = extent.on_device() > room || extent.on_host() > kMostOnHost;
    grow(slot.device, extent.on_device(), room);
    grow(slot.host, extent.on_host(), kMostOnHost);
    return extent;
  }

  void free_up(Slot& slot, std::size_t needed, int length) {
    slot.release_memory();
    if (cuda::free_memory() < needed) slots_.release_idle_memory();
    const std::size_t free = cuda::free_memory();
    if (free >= needed) return;
    const auto megabytes = [](std::size_t bytes) { return std::to_string(bytes / 1'000'000); };
    throw cuda::Failure("the GPU is out of memory: " + std::to_string(length) + " nt need " +
                            megabytes(needed + 999'999) + " MB, and " + megabytes(free) +
                            " MB are free; limit how far pairs reach, or use the CPU",
                        true);
  }

  int index_;
  DeviceWeights<float> single_;
  DeviceWeights<double> double_;
  Slots slots_;
};

}  // namespace
}  // namespace rfold::gpu

namespace rfold::ensemble {

Device* open_device(const float* log_weights, int index) {
  const cuda::DeviceScope scope(index);
  return new gpu::CudaDevice(log_weights, index);
}

}  // namespace rfold::ensemble
