#include "runtime/kmeans/kmeans.hpp"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <exception>
#include <vector>

#include "drivers/python/bindings/session.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/inventory.hpp"
#include "runtime/core/stopwatch.hpp"

namespace starmeans::python {
namespace {

using Matrix = nb::ndarray<nb::ro, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Doubles = Input<double>;

/// Bytes of rows for which the host's free memory is not looked up.
constexpr std::size_t always_fits = std::size_t{16} << 20;

/// The rows of a call, and what all three calls are told about them.
struct Rows {
  std::vector<Matrix> arrays;
  Dtype dtype;
  std::function<bool()> is_mapped;  ///< Too slow to ask in every call.
  bool cosine;
  std::optional<Doubles> weights;
  std::size_t batch_rows;
  std::size_t gpu_memory;

  [[nodiscard]] std::vector<MatrixView> shards() const {
    std::vector<MatrixView> views;
    views.reserve(arrays.size());
    for (const Matrix& array : arrays) {
      if (array.itemsize() != size_of(dtype)) throw InputError("a shard has another element type");
      views.push_back({array.data(), dtype, array.shape(0), array.shape(1)});
    }
    return views;
  }

  /// For FitParameters or PredictParameters.
  template <class Parameters>
  [[nodiscard]] Parameters parameters(const Runtime& runtime) const {
    Parameters common;
    common.metric = metric();
    if (weights) common.weights = span_of(*weights);
    common.tuning = {.batch_rows = batch_rows, .gpu_memory = gpu_memory};
    std::size_t bytes = 0;
    for (const Matrix& array : arrays) bytes += array.nbytes();
    if (bytes > always_fits) {
      // The rest is for the labels and the library's state for each row.
      const std::size_t window = host_budget(runtime.ranks()) / 4 * 3;
      if (bytes > window && is_mapped()) common.tuning.mapped_window = window;
    }
    return common;
  }

  [[nodiscard]] kmeans::Metric metric() const {
    return cosine ? kmeans::Metric::cosine : kmeans::Metric::euclidean;
  }
};

/// Enters Python between a fit's steps, to report them and to let its signal handlers run.
class Listener {
 public:
  explicit Listener(nb::handle report) : report_(report) {}

  void hear(const kmeans::Progress& progress) {
    const bool reports = !report_.is_none() && progress.phase == kmeans::Phase::iterating;
    // Getting the GIL from a busy thread takes 5 ms.
    if (!reports && since_heard_.seconds() < 0.25) return;
    since_heard_ = {};
    const nb::gil_scoped_acquire acquired;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (reports) report_(progress.step, progress.rows_moved);
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
      throw Error("interrupted");
    }
  }

  /// The library passes on only the text of an exception.
  void rethrow() const {
    if (raised_) std::rethrow_exception(raised_);
  }

 private:
  nb::handle report_;
  Stopwatch since_heard_;
  std::exception_ptr raised_;
};

/// The library's arrays take whole pages, and a process may have only so many mappings.
nb::object labels_of(kmeans::Labelling& result) {
  const std::size_t count = result.labels.size();
  return count < 4096 ? to_numpy(std::vector(result.labels.begin(), result.labels.end()), {count})
                      : to_numpy(std::move(result.labels), {count});
}

nb::dict fit(const Call& call, const Rows& rows, std::size_t n_clusters, bool random_init,
             const std::optional<Doubles>& start, unsigned n_init, std::uint64_t seed,
             unsigned max_iter, double tol, double inertia_tol, nb::handle report) {
  Listener listener(report);
  kmeans::FitResult result;
  try {
    call.run([&](Runtime& runtime) {
      auto parameters = rows.parameters<kmeans::FitParameters>(runtime);
      parameters.n_clusters = n_clusters;
      parameters.init = random_init ? kmeans::Init::random : kmeans::Init::kmeans_plus_plus;
      if (start) parameters.start = span_of(*start);
      parameters.n_init = n_init;
      parameters.seed = seed;
      parameters.max_iter = max_iter;
      parameters.tol = tol;
      parameters.inertia_tol = inertia_tol;
      parameters.on_progress = [&](const kmeans::Progress& progress) { listener.hear(progress); };
      result = kmeans::fit(runtime, rows.shards(), parameters);
    });
  } catch (const Error&) {
    listener.rethrow();
    throw;
  }
  constexpr std::array reasons = {"max_iter", "labels_unchanged", "tol", "inertia_tol"};
  nb::dict fitted;
  fitted["centroids"] =
      to_numpy(std::move(result.centroids), {n_clusters, rows.arrays.front().shape(1)});
  fitted["labels"] = labels_of(result);
  fitted["inertia"] = result.inertia;
  fitted["n_iter"] = result.n_iter;
  fitted["stop_reason"] = reasons.at(static_cast<std::size_t>(result.stop_reason));
  fitted["empty_clusters"] = result.empty_clusters;
  return fitted;
}

nb::tuple predict(const Call& call, const Rows& rows, const Doubles& centroids) {
  kmeans::Labelling result;
  call.run([&](Runtime& runtime) {
    result = kmeans::predict(runtime, rows.shards(), span_of(centroids),
                             rows.parameters<kmeans::PredictParameters>(runtime));
  });
  return nb::make_tuple(labels_of(result), result.inertia);
}

template <class T>
void transform(const Call& call, const Rows& rows, const Doubles& centroids,
               const nb::ndarray<T, nb::c_contig, nb::device::cpu>& out) {
  call.run([&](Runtime& runtime) {
    kmeans::transform(runtime, rows.shards(), span_of(centroids), span_of(out), rows.metric());
  });
}

}  // namespace

void bind_kmeans(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<Dtype>(module, "Dtype")
      .value("float32", Dtype::float32)
      .value("float64", Dtype::float64)
      .value("float16", Dtype::float16)
      .value("bfloat16", Dtype::bfloat16)
      .value("uint8", Dtype::uint8)
      .value("int8", Dtype::int8);
  nb::class_<Rows>(module, "Rows")
      .def(nb::init<std::vector<Matrix>, Dtype, std::function<bool()>, bool, std::optional<Doubles>,
                    std::size_t, std::size_t>(),
           "arrays"_a.noconvert(), "dtype"_a, "is_mapped"_a, "cosine"_a, "weights"_a.none(),
           "batch_rows"_a, "gpu_memory"_a);
  module.def("fit", fit, "call"_a, "rows"_a, "n_clusters"_a, "random_init"_a, "start"_a.none(),
             "n_init"_a, "seed"_a, "max_iter"_a, "tol"_a, "inertia_tol"_a, "report"_a.none());
  module.def("predict", predict);
  module.def("transform", transform<float>, "call"_a, "rows"_a, "centroids"_a, "out"_a.noconvert());
  module.def("transform", transform<double>, "call"_a, "rows"_a, "centroids"_a,
             "out"_a.noconvert());
}

}  // namespace starmeans::python
