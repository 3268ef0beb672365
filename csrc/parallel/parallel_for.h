// Spreads independent items over threads. The threads live for one call, so a fork is always safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace rfold {

// Calls body(item, worker) for each item in [0, count), with worker in [0, threads). The caller is
// worker 0. The first exception stops the hand-out of items and is rethrown.
template <class Body>
void parallel_for(std::size_t count, int threads, Body&& body) {
  const std::size_t workers = std::min<std::size_t>(std::max(threads, 1), count);
  if (workers <= 1) {
    for (std::size_t item = 0; item < count; ++item) body(item, 0);
    return;
  }
  std::atomic<std::size_t> next{0};
  std::exception_ptr failure;
  std::once_flag failed;
  const auto guarded = [&](auto&& action) {
    try {
      action();
    } catch (...) {
      std::call_once(failed, [&] { failure = std::current_exception(); });
      next = count;
    }
  };
  const auto work = [&](int worker) {
    guarded([&] {
      for (std::size_t item; (item = next++) < count;) body(item, worker);
    });
  };
  std::vector<std::thread> helpers;
  guarded([&] {
    for (std::size_t worker = 1; worker < workers; ++worker) helpers.emplace_back(work, worker);
  });
  work(0);
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace rfold
