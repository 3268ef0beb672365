// Threads that do many short jobs in a row, for which parallel_for would spend too long starting
// them. They wait busily between jobs, so a team should not stand idle.
#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace rfold {

template <class Condition>
void spin_until(Condition&& holds) {
  while (!holds()) std::this_thread::yield();
}

class Team {
 public:
  ~Team() {
    if (helpers_.empty()) return;
    job_ = nullptr;
    ++started_;
    for (std::thread& helper : helpers_) helper.join();
  }

  // Calls job(worker) for each worker in [0, threads) at once. The job must not throw.
  void run(int threads, const std::function<void(int)>& job) {
    for (int worker = helpers_.size() + 1; worker < threads; ++worker) {
      helpers_.emplace_back(&Team::help, this, worker, started_.load());
    }
    job_ = &job;
    threads_ = threads;
    busy_ = helpers_.size();
    ++started_;
    job(0);
    spin_until([&] { return busy_ == 0; });
  }

 private:
  void help(int worker, int seen) {
    for (;; ++seen, --busy_) {
      spin_until([&] { return started_ != seen; });
      if (!job_) return;
      if (worker < threads_) (*job_)(worker);
    }
  }

  std::vector<std::thread> helpers_;
  const std::function<void(int)>* job_ = nullptr;
  int threads_ = 0;
  std::atomic<int> started_{0}, busy_{0};
};

}  // namespace rfold
