// Runs the jobs in a file through the ensemble's CUDA code from two threads, for a sanitizer to
// watch. For each it prints its number, the precision, log Z and each base's chance of pairing.
#include <fstream>
#include <numbers>

#include "ensemble/cuda.cu"

using namespace rfold::ensemble;

int main(int, char** arguments) {
  std::ifstream file(arguments[1], std::ios::binary);
  const auto read = [&]<class Item>(std::vector<Item>& items, std::size_t count) {
    items.resize(count);
    file.read(reinterpret_cast<char*>(items.data()), count * sizeof(Item));
    return count ? items.data() : nullptr;
  };
  std::vector<float> log_weights;
  const std::unique_ptr<Device> device(
      open_device(read(log_weights, Parameters<float>::size()), 0));

  struct Header {
    std::int32_t length, span, evidence, keep;
  };
  const std::int32_t starts[] = {0, 1, 5};
  std::deque<std::vector<std::uint8_t>> codes;
  std::deque<std::vector<Evidence>> evidence;
  std::vector<Job> jobs;
  for (Header job; file.read(reinterpret_cast<char*>(&job), sizeof job);) {
    jobs.push_back({{read(codes.emplace_back(), job.length), job.length, job.span,
                     read(evidence.emplace_back(), job.evidence), job.keep > 0},
                    {starts, 3, 12}});
  }

  std::mutex output;
  const auto solve = [&](std::size_t first, std::size_t count) {
    const auto print = [&]<class T>(std::span<Solved<T>> batch) {
      const std::lock_guard lock(output);
      for (const auto& [job, chart, window_sums] : batch) {
        const double log_z = std::log(double{chart.suffix[0]}) - chart.exponent * std::numbers::ln2;
        std::printf("%zu %zu %.9f", first + job, sizeof(T), log_z);
        for (int t = 0; t < chart.length; ++t) std::printf(" %.9f", double{chart.paired[t]});
        std::puts("");
      }
    };
    device->solve(
        {std::span(jobs).subspan(first, count), SIZE_MAX, nullptr, nullptr, print, print});
  };
  std::thread other(solve, 0, 1);
  solve(1, jobs.size() - 1);
  other.join();
}
