#include "bindings/cuda_failure.h"
#include "bindings/ensemble_arrays.h"
#include "bindings/ensemble_records.h"
#include "bindings/ensemble_threads.h"

using namespace rfold;
using namespace rfold::ensemble;

namespace {

struct Request : FoldSettings {
  int threads;
  std::size_t max_memory;
};

class Engine {
 public:
  Engine(const Array<float>& log_weights, const std::string& letter_codes)
      : model_(checked(log_weights)), letter_codes_(letter_codes) {
    if (letter_codes.size() != 256) throw std::invalid_argument("expected a code for each byte");
  }

  // From now on, all but `counts` runs on a GPU. `opener` holds the CUDA module's open_device.
  void move_to_device(const py::capsule& opener, const Array<float>& log_weights, int index) {
    const auto open = reinterpret_cast<decltype(&open_device)>(opener.get_pointer());
    device_.reset(open(checked(log_weights), index));
  }

  std::size_t device_charts() const { return device_ ? device_->charts.load() : 0; }

  // Gives the first of Results::take, and the Results if they hold more. weigh(record, max_span)
  // gives a record's evidence, or an exception that becomes its result.
  py::tuple fold(const py::object& records, const Request& request, const py::type& structure_type,
                 const py::function& weigh) const {
    const Level level = active_level();
    Results results(records, structure_type);
    std::vector<Item>& items = results.items;
    std::size_t largest = 1;
    double cells = 0;
    int longest = -1;
    for (Item& item : items) {
      admit(item, request, level, longest);
      largest = std::max(largest, item.refusal ? 0 : item.bytes);
      if (item.record.has_evidence()) {
        item.evidence = weigh(item.record.whole(), request.max_span);
        if (PyExceptionInstance_Check(item.evidence.ptr())) item.refusal = kBadEvidence;
        if (!item.refusal) item.problem.evidence = evidence_of(item.evidence, item.problem.length);
      }
      if (item.refusal) continue;
      cells += cells_of(item.problem) + 100.0 * request.samples * item.problem.length;
    }
    const int workers = std::max<std::size_t>(
        1, std::min({items.size(), request.max_memory / largest, std::size_t(request.threads)}));
    if (device_) {
      run_once(request.threads, request.max_memory, cells,
               [&](const Context& context) { fold_together(items, request, context); });
    } else {
      run(model_, level, items.size(), workers, request.threads, cells,
          [&](std::size_t index, const Context& context) {
            fold_one(items[index], request, context);
          });
    }
    const auto [first, remarks] = results.take();
    return py::make_tuple(first, remarks,
                          results.has_more() ? py::cast(std::move(results)) : py::none());
  }

  py::list profiles(const std::vector<Piece>& pieces, int max_span, int accessibility,
                    double least_probability) const {
    if (accessibility < 0) throw std::invalid_argument("a count is negative");
    std::vector<Job> jobs;
    double cells = 0;
    for (const Piece& piece : pieces) {
      cells += cells_of(jobs.emplace_back(job_of(piece, max_span, accessibility > 0)));
    }
    std::vector<std::optional<Details>> found;
    run_once(1, SIZE_MAX, cells, [&](const Context& context) {
      found = profile_each(context, std::move(jobs), {accessibility, least_probability});
    });
    py::list results;
    for (auto& details : found) {
      results.append(details ? py::object(to_dict(std::move(*details))) : py::none());
    }
    return results;
  }

  std::array<double, kStages> stage_seconds(const Array<std::uint8_t>& codes,
                                            const Request& request) const {
    const Problem problem = problem_of(codes, request.max_span, request.keeps());
    Stopwatch stopwatch;
    run_once(request.threads, request.max_memory, cells_of(problem), [&](Context context) {
      context.stopwatch = &stopwatch;
      stopwatch.start();
      if (device_) {
        fold_each(context, {&problem, 1}, request);
      } else {
        ensemble::fold(context, problem, request);
      }
    });
    return stopwatch.seconds;
  }

  // Groups of a fixed size are summed apart, so that the result is the same on any threads.
  py::tuple counts(const std::vector<Array<std::uint8_t>>& codes,
                   const std::vector<py::object>& evidence, const std::vector<float>& factors,
                   int max_span, double cutoff, int threads) const {
    constexpr std::size_t kGroup = 8;
    if (evidence.size() != codes.size() || factors.size() != codes.size() || threads < 1) {
      throw std::invalid_argument("expected evidence and a factor for each sequence");
    }
    std::vector<Problem> problems;
    double cells = 0;
    for (std::size_t index = 0; index < codes.size(); ++index) {
      Problem& problem = problems.emplace_back(problem_of(codes[index], max_span, true));
      problem.evidence = evidence_of(evidence[index], problem.length);
      cells += cells_of(problem);
    }
    std::vector<double> log_z(problems.size());
    std::vector<Parameters<float>> sums((problems.size() + kGroup - 1) / kGroup);
    run(model_, active_level(), sums.size(), threads, threads, cells,
        [&](std::size_t group, const Context& context) {
          for (std::size_t at = group * kGroup;
               at < std::min(problems.size(), (group + 1) * kGroup); ++at) {
            log_z[at] = count(context, problems[at], cutoff, factors[at], sums[group]);
          }
        });
    std::vector<float> total(Parameters<float>::size());
    for (const Parameters<float>& group : sums) {
      std::transform(total.begin(), total.end(), group.data(), total.begin(), std::plus{});
    }
    return py::make_tuple(to_array(std::move(log_z)), to_array(std::move(total)));
  }

 private:
  static const float* checked(const Array<float>& log_weights) {
    if (static_cast<std::size_t>(log_weights.size()) != Parameters<float>::size()) {
      throw std::invalid_argument("the weights have the wrong size");
    }
    return log_weights.data();
  }

  // Only an item past the `longest` that fits needs its memory worked out.
  static void admit(Item& item, const Request& request, Level level, int& longest) {
    const py::handle sequence = item.record.sequence();
    if (!PyUnicode_Check(sequence.ptr())) {
      throw py::type_error(std::string("a sequence must be a str, not ") +
                           Py_TYPE(sequence.ptr())->tp_name);
    }
    const std::size_t length = PyUnicode_GET_LENGTH(sequence.ptr());
    item.letters = static_cast<const char*>(PyUnicode_DATA(sequence.ptr()));
    item.problem =
        problem_of(nullptr, std::min(length, kMaxLength), request.max_span, request.keeps());
    if (!PyUnicode_IS_ASCII(sequence.ptr())) {
      item.refusal = kNotBases;
    } else if (length > kMaxLength || item.problem.span >= kMaxSpan) {
      item.refusal = kTooLong;
    } else if (item.problem.length > longest) {
      item.bytes = bytes_needed(item.problem, level);
      if (request.probabilities && !request.max_span) item.bytes += length * length * sizeof(float);
      if (item.bytes > request.max_memory) item.refusal = kTooLarge;
      if (!item.refusal) longest = item.problem.length;
    }
  }

  // Calls job(context) once, with the device if there is one.
  template <class Work>
  void run_once(int threads, std::size_t max_memory, double cells, Work&& job) const {
    run(model_, active_level(), 1, 1, threads, cells, [&](std::size_t, Context context) {
      context.device = device_.get();
      context.device_memory = max_memory;
      job(context);
    });
  }

  // Gives the item its codes, or else a refusal.
  bool read_letters(Item& item, std::uint8_t* codes) const {
    const char *letters = item.letters, *table = letter_codes_.data();
    std::uint8_t highest = 0;
    for (int t = 0, length = item.problem.length; t < length; ++t) {
      highest = std::max(highest, codes[t] = table[static_cast<unsigned char>(letters[t])]);
    }
    if (highest > kOtherBase) item.refusal = kNotBases;
    item.problem.codes = codes;
    return !item.refusal;
  }

  static void settle(Item& item, Fold&& fold) {
    if (!fold.solved) item.refusal = fold.unmet < 0 ? kOutOfRange : kUnmetConstraint;
    item.fold = std::move(fold);
  }

  void fold_one(Item& item, const Request& request, const Context& context) const {
    if (item.refusal) return;
    std::vector<std::uint8_t>& codes = context.workspace.codes;
    codes.resize(item.problem.length);
    if (read_letters(item, codes.data()))
      settle(item, ensemble::fold(context, item.problem, request));
  }

  void fold_together(std::vector<Item>& items, const Request& request,
                     const Context& context) const {
    std::size_t used = 0;
    for (const Item& item : items) used += item.refusal ? 0 : item.problem.length;
    std::vector<std::uint8_t> codes(std::exchange(used, 0));
    std::vector<Problem> problems;
    for (Item& item : items) {
      if (item.refusal || !read_letters(item, codes.data() + used)) continue;
      used += item.problem.length;
      problems.push_back(item.problem);
    }
    std::vector<Fold> folds = fold_each(context, problems, request);
    auto next = folds.begin();
    for (Item& item : items) {
      if (!item.refusal) settle(item, std::move(*next++));
    }
  }

  Model model_;
  std::string letter_codes_;
  std::unique_ptr<Device> device_;
};

}  // namespace

PYBIND11_MODULE(_ensemble, module) {
  py::register_local_exception_translator(cuda::translate_failure);
  PYBIND11_NUMPY_DTYPE(Evidence, unpaired, opens, closes, borders, partner_weight, partner);
  PYBIND11_NUMPY_DTYPE(Pair, i, j, probability);
  module.attr("EVIDENCE") = py::dtype::of<Evidence>();
  module.attr("MAX_SPAN") = kMaxSpan;
  module.attr("PARAMETERS") = Parameters<float>::size();
  module.attr("LAYOUT") = parameter_layout();

  py::class_<Request>(module, "Request")
      .def(py::init([](float threshold, bool pseudoknots, int max_span, bool probabilities,
                       int accessibility, int samples, std::uint64_t seed, int threads,
                       std::size_t max_memory) {
             if (max_span < 0 || accessibility < 0 || samples < 0 || threads < 1) {
               throw std::invalid_argument("a count is negative");
             }
             return Request{
                 {threshold, pseudoknots, max_span, probabilities, accessibility, samples, seed},
                 threads,
                 max_memory};
           }),
           py::kw_only(), py::arg("threshold"), py::arg("pseudoknots"), py::arg("max_span"),
           py::arg("probabilities"), py::arg("accessibility"), py::arg("samples"), py::arg("seed"),
           py::arg("threads"), py::arg("max_memory"));
  py::class_<Results>(module, "Results").def("take", &Results::take);
  py::class_<Engine>(module, "Engine")
      .def(py::init<const Array<float>&, const std::string&>())
      .def("fold", &Engine::fold)
      .def("move_to_device", &Engine::move_to_device)
      .def("device_charts", &Engine::device_charts)
      .def("profiles", &Engine::profiles)
      .def("stage_seconds", &Engine::stage_seconds)
      .def("counts", &Engine::counts);
}
