#include "runtime/kmeans/kmeans.hpp"

#include <fmt/core.h>

#include <cmath>

#include "runtime/core/error.hpp"
#include "runtime/core/guest.hpp"
#include "runtime/core/stopwatch.hpp"
#include "runtime/kmeans/lloyd.hpp"
#include "runtime/kmeans/passes.hpp"
#include "runtime/kmeans/seeding.hpp"
#include "runtime/kmeans/transform.hpp"

namespace starmeans::kmeans {
namespace {

void check_cluster_count(std::size_t clusters) {
  if (clusters == 0 || clusters > max_clusters) {
    throw InputError(fmt::format("k is {}; it must be from 1 to {}", clusters, max_clusters));
  }
}

void check_parameters(const Shard& shard, const FitParameters& parameters) {
  const std::size_t clusters = parameters.n_clusters;
  check_cluster_count(clusters);
  if (clusters > shard.rows_with_weight()) {
    throw InputError(shard.rows_with_weight() == shard.all_rows()
                         ? fmt::format("k is {}, but there are only {} rows; lower k", clusters,
                                       shard.all_rows())
                         : fmt::format("k is {}, but only {} of the {} rows have a weight above 0",
                                       clusters, shard.rows_with_weight(), shard.all_rows()));
  }
  if (parameters.n_init == 0) throw InputError("n_init is 0; it must be at least 1");
  if (parameters.max_iter == 0) throw InputError("max_iter is 0; it must be at least 1");
  for (const auto& [name, value] :
       {std::pair{"tol", parameters.tol}, std::pair{"inertia_tol", parameters.inertia_tol}}) {
    if (!(value >= 0) || std::isinf(value)) {
      throw InputError(fmt::format("{} is {}; it must be finite and at least 0", name, value));
    }
  }
  if (parameters.wants_state && !parameters.on_state) {
    throw InputError("wants_state is set, but on_state is not");
  }
  if (!parameters.start.empty() && parameters.start.size() != clusters * shard.columns()) {
    throw InputError(fmt::format("the start has {} values, but {} centroids of {} columns have {}",
                                 parameters.start.size(), clusters, shard.columns(),
                                 clusters * shard.columns()));
  }
}

/// The caller's centroids, checked, and for cosine copied to `unit` and scaled there.
std::span<const double> admit(const Shard& shard, std::span<const double> centroids,
                              std::vector<double>& unit) {
  const std::size_t columns = shard.columns();
  for (std::size_t first = 0; first < centroids.size(); first += columns) {
    reject_bad_vector(centroids.subspan(first, columns), shard.metric(),
                      [&] { return fmt::format("centroid {}", first / columns); });
  }
  if (shard.metric() != Metric::cosine) return centroids;
  unit.assign(centroids.begin(), centroids.end());
  for (std::size_t first = 0; first < unit.size(); first += columns)
    make_unit(&unit[first], columns);
  return unit;
}

std::size_t most_clusters(const Shard& shard, const FitParameters& parameters) {
  return parameters.start.empty() ? seeding_clusters(shard, parameters) : parameters.n_clusters;
}

void check_state(const FitState& state, const Shard& shard, const FitParameters& parameters) {
  const auto fits = [&](const FitState::Run& run) {
    return run.centroids.size() == parameters.n_clusters * shard.columns() &&
           run.iteration_seconds.size() <= parameters.max_iter;
  };
  const bool has_begun =
      !state.current.centroids.empty() || !state.current.iteration_seconds.empty();
  if ((has_begun && !fits(state.current)) || (state.runs_ended > 0 && !fits(state.best)) ||
      state.runs_ended > parameters.n_init) {
    throw InputError("the state to resume from is of another k, n_init, max_iter or row length");
  }
}

FitState::EndedRun ended_run(const FitResult& result) {
  return {{result.centroids, result.iteration_seconds},
          result.inertia,
          result.stop_reason,
          result.empty_clusters};
}

/// Collective.
Labelling label_by(Dataset& dataset, std::span<const double> centroids, bool distances) {
  Model model(dataset, centroids);
  label(dataset, model, distances ? Measuring::distances : Measuring::inertia);
  return dataset.take_labelling(model.shape().clusters, distances);
}

/// Collective. The result of a run that ended before the fit was resumed.
FitResult restore(Dataset& dataset, const FitState::EndedRun& run, bool distances) {
  FitResult result;
  static_cast<Labelling&>(result) = label_by(dataset, run.centroids, distances);
  result.centroids = run.centroids;
  result.n_iter = static_cast<unsigned>(run.iteration_seconds.size());
  result.stop_reason = run.stop_reason;
  result.empty_clusters = run.empty_clusters;
  result.iteration_seconds = run.iteration_seconds;
  return result;
}

/// Collective.
void offer(const Ranks& ranks, const FitParameters& parameters, const FitState& state) {
  if (!ranks.any([&] { return parameters.wants_state && parameters.wants_state(); })) return;
  ranks.together([&] { parameters.on_state(state); });
}

FitResult fit_rows(Runtime& runtime, const JoinedRows& rows, const FitParameters& parameters) {
  const Awake awake(runtime);
  const Shard shard(runtime, rows, parameters.weights, parameters.metric, parameters.name_row,
                    parameters.tuning.mapped_window > 0);
  FitState state = parameters.resume_from != nullptr ? *parameters.resume_from : FitState();
  std::vector<double> unit;
  std::span<const double> given;
  runtime.ranks().together([&] {
    check_parameters(shard, parameters);
    check_state(state, shard, parameters);
    given = admit(shard, parameters.start, unit);
  });

  const bool seeds = given.empty();
  Dataset dataset(shard, parameters.tuning, most_clusters(shard, parameters), given, true);
  std::optional<FitResult> best;
  std::optional<double> variance;
  double seed_seconds = 0;
  for (const unsigned runs = seeds ? parameters.n_init : 1; state.runs_ended < runs;) {
    std::vector<double>& own = state.current.centroids;
    if (seeds && own.empty()) {
      const Stopwatch seeding;
      own = choose_start(dataset, parameters, state.runs_ended);
      seed_seconds += seeding.seconds();
      if (parameters.init != Init::random) offer(runtime.ranks(), parameters, state);
    }
    FitResult result = run_lloyd(dataset, own.empty() ? given : own, parameters, state, variance);
    const bool wins = state.runs_ended == 0 || result.inertia < state.best.inertia;
    const bool is_last = ++state.runs_ended == runs;
    if (wins && !is_last) state.best = ended_run(result);
    if (wins) best = std::move(result);
    if (!is_last) offer(runtime.ranks(), parameters, state);
  }
  if (!best) best = restore(dataset, state.best, parameters.distances);
  best->seed_seconds = seed_seconds;
  return std::move(*best);
}

/// As `admit`, for a fitted model of any size.
std::span<const double> admit_model(const Shard& shard, std::span<const double> centroids,
                                    std::vector<double>& unit) {
  if (centroids.size() % shard.columns() != 0) {
    throw InputError(fmt::format("the centroids have {} values, which is no multiple of {} columns",
                                 centroids.size(), shard.columns()));
  }
  check_cluster_count(centroids.size() / shard.columns());
  return admit(shard, centroids, unit);
}

template <class T>
void transform_rows(Runtime& runtime, Shards shards, std::span<const double> centroids,
                    std::span<T> out, Metric metric) {
  const Alone alone(runtime);
  const Awake awake(runtime);
  const Shard shard(runtime, JoinedRows(shards), {}, metric, {});
  std::vector<double> unit;
  write_distances(shard, admit_model(shard, centroids, unit), out);
}

Labelling predict_rows(Runtime& runtime, const JoinedRows& rows, std::span<const double> centroids,
                       const PredictParameters& parameters) {
  const Awake awake(runtime);
  const Shard shard(runtime, rows, parameters.weights, parameters.metric, parameters.name_row);
  const std::size_t clusters = centroids.size() / rows.columns;
  std::vector<double> unit;
  runtime.ranks().together([&] { centroids = admit_model(shard, centroids, unit); });

  // One pass has no use for resident batches.
  Tuning tuning = parameters.tuning;
  tuning.keep_resident = false;
  Dataset dataset(shard, tuning, clusters, centroids, false);
  return label_by(dataset, centroids, parameters.distances);
}

}  // namespace

FitResult fit(Runtime& runtime, MatrixView rows, const FitParameters& parameters) {
  return fit(runtime, Shards(&rows, 1), parameters);
}

FitResult fit(Runtime& runtime, Shards shards, const FitParameters& parameters) {
  const Stopwatch whole;
  FitResult result;
  runtime.ranks().together([&] { result = fit_rows(runtime, JoinedRows(shards), parameters); });
  result.fit_seconds = whole.seconds() - result.seed_seconds;
  return result;
}

void check_fit(Runtime& runtime, MatrixView rows, const FitParameters& parameters) {
  runtime.ranks().together([&] {
    const Awake awake(runtime);
    const Shard shard(runtime, rows, parameters.weights, parameters.metric, parameters.name_row);
    check_parameters(shard, parameters);
    const Dataset planned(shard, parameters.tuning, most_clusters(shard, parameters), {}, true);
  });
}

FitState final_state(const FitResult& result, const FitParameters& parameters) {
  return {parameters.n_init, ended_run(result), {}};
}

Labelling predict(Runtime& runtime, MatrixView rows, std::span<const double> centroids,
                  const PredictParameters& parameters) {
  return predict(runtime, Shards(&rows, 1), centroids, parameters);
}

Labelling predict(Runtime& runtime, Shards shards, std::span<const double> centroids,
                  const PredictParameters& parameters) {
  Labelling result;
  runtime.ranks().together(
      [&] { result = predict_rows(runtime, JoinedRows(shards), centroids, parameters); });
  return result;
}

void transform(Runtime& runtime, Shards shards, std::span<const double> centroids,
               std::span<double> out, Metric metric) {
  transform_rows(runtime, shards, centroids, out, metric);
}

void transform(Runtime& runtime, Shards shards, std::span<const double> centroids,
               std::span<float> out, Metric metric) {
  transform_rows(runtime, shards, centroids, out, metric);
}

}  // namespace starmeans::kmeans
