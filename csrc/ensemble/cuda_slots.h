// The streams that batches run on, each with its memory. While one batch is copied or read, the
// others keep the card busy.
#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "cuda/resources.h"

namespace rfold::gpu {

inline constexpr int kSlots = 6;

struct Slot {
  cuda::Stream stream;
  cuda::DeviceMemory device;
  cuda::PinnedMemory host;
  bool oversized = false;  // it holds more than its share, for one long sequence

  void release_memory() {
    device = {};
    host = {};
    oversized = false;
  }
};

class Slots {
  struct GiveBack {
    Slots* owner;

    void operator()(Slot* slot) const {
      slot->stream.drain();
      if (slot->oversized) slot->release_memory();
      const std::lock_guard lock(owner->mutex_);
      owner->idle_.push_back(slot);
      owner->returned_.notify_one();
    }
  };

 public:
  using Lease = std::unique_ptr<Slot, GiveBack>;

  Slots() {
    for (Slot& slot : slots_) idle_.push_back(&slot);
  }

  // Only a caller that holds no slot may wait, or two could wait for each other.
  Lease take(bool wait) {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return !wait || !idle_.empty(); });
    if (idle_.empty()) return Lease(nullptr, {this});
    Slot* slot = idle_.back();
    idle_.pop_back();
    return Lease(slot, {this});
  }

  void release_idle_memory() {
    const std::lock_guard lock(mutex_);
    for (Slot* slot : idle_) slot->release_memory();
  }

 private:
  Slot slots_[kSlots];
  std::vector<Slot*> idle_;
  std::mutex mutex_;
  std::condition_variable returned_;
};

}  // namespace rfold::gpu
