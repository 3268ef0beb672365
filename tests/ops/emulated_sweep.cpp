// Runs every Row-Col CUDA kernel on buffers of exactly the right size, for a sanitizer to watch.
#include <random>

#include "rowcol/cuda.cu"

using namespace rfold::rowcol;

template <class T>
void run_all(Dtype dtype, Symmetry symmetry, int batch, int size) {
  std::mt19937 random(0);
  std::vector<T> scores(batch * size * size), matrices(scores.size());
  for (T& score : scores) rfold::cuda::store_rounded(&score, random() % 9 - 4.0f);
  std::vector<std::uint8_t> bases(batch * (size - 1));
  for (auto& base : bases) base = random() % 5;
  if (batch > 1) std::fill(bases.end() - size + 3, bases.end(), kPadding);
  std::vector<std::int32_t> targets(batch * size), partners(targets.size());
  for (auto& target : targets) target = random() % (size + 9) - 4;
  std::vector<float> losses(targets.size());

  Call call{{},
            dtype,
            symmetry,
            Masking::exclude,
            3,
            0x5a48,
            0,
            batch,
            size,
            size - 1,
            size * size,
            size,
            scores.data(),
            bases.data(),
            targets.data()};
  std::vector<float> norms(batch * call.sides() * 2 * call.pitch());
  call.norms = norms.data();
  const auto run = [&](Operation operation, const void* upstream, void* out) {
    call.operation = operation, call.upstream = upstream, call.out = out;
    std::vector<std::byte> workspace(workspace_bytes(call));
    run_on_device(call, workspace.data(), nullptr);
  };
  run(Operation::argmax, nullptr, partners.data());
  run(Operation::softmax, nullptr, matrices.data());
  run(Operation::softmax_backward, scores.data(), matrices.data());
  run(Operation::cross_entropy, nullptr, losses.data());
  run(Operation::cross_entropy_backward, losses.data(), matrices.data());
}

int main() {
  // A block for each matrix, then many blocks and a launch for each step.
  run_all<float>(Dtype::float32, Symmetry::product, 2, 45);
  run_all<__half>(Dtype::float16, Symmetry::none, 1, 33);
  run_all<__nv_bfloat16>(Dtype::bfloat16, Symmetry::mean, 1, 161);
}
