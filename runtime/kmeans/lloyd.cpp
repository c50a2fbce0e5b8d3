#include "runtime/kmeans/lloyd.hpp"

#include <algorithm>

#include "runtime/core/stopwatch.hpp"
#include "runtime/core/trace.hpp"
#include "runtime/kmeans/empty_clusters.hpp"

namespace starmeans::kmeans {
namespace {

/// An iteration's centroids are judged by how the next iteration labels with them, so the loop
/// looks one labelling ahead. That labelling is then the one to return.
class Lloyd {
 public:
  Lloyd(Dataset& dataset, std::span<const double> start, const FitParameters& parameters,
        FitState& state, std::optional<double>& variance)
      : dataset_(dataset),
        parameters_(parameters),
        state_(state),
        variance_(variance),
        iteration_(dataset, start) {}

  FitResult run() {
    std::vector<double>& seconds = state_.current.iteration_seconds;
    // A resumed run first repeats its last iteration, which is known not to have ended it.
    const auto first = static_cast<unsigned>(std::max<std::size_t>(seconds.size(), 1) - 1);
    bool placed = false;
    for (unsigned done = first;; ++done, iteration_.advance()) {
      const IterationMark mark(done + 1);
      const Stopwatch stopwatch;
      const bool at_limit = done == parameters_.max_iter;
      label(at_limit);
      if (done > first && !placed) {
        if (const std::optional<StopReason> reason = converged()) return finish(*reason);
      }
      if (at_limit) return finish(StopReason::max_iter);
      shift_ = iteration_.shift();
      placed = place_empty_clusters(dataset_, iteration_);
      const bool is_new = done == seconds.size();
      if (is_new) seconds.push_back(stopwatch.seconds());
      const bool unchanged = !placed && iteration_.rows_moved() == 0;
      report(is_new, !unchanged);
      if (unchanged) return finish(StopReason::labels_unchanged);
    }
  }

 private:
  /// One exchange serves the progress, its errors, and the wish for the state.
  void report(bool is_new, bool goes_on) {
    const Ranks& ranks = dataset_.shard().ranks();
    const bool state_wanted = ranks.any([&] {
      if (is_new && parameters_.on_progress) {
        parameters_.on_progress({Phase::iterating, state_.runs_ended, iterations(),
                                 parameters_.max_iter, iteration_.rows_moved()});
      }
      return is_new && goes_on && parameters_.wants_state && parameters_.wants_state();
    });
    if (!state_wanted) return;
    ranks.together([&] {
      const std::span<const double> centroids = iteration_.centroids().read();
      state_.current.centroids.assign(centroids.begin(), centroids.end());
      parameters_.on_state(state_);
    });
  }

  [[nodiscard]] unsigned iterations() const {
    return static_cast<unsigned>(state_.current.iteration_seconds.size());
  }

  [[nodiscard]] Measuring final_measuring() const {
    return parameters_.distances ? Measuring::distances : Measuring::inertia;
  }

  void label(bool is_last) {
    const bool tracks_inertia = parameters_.inertia_tol > 0;
    Measuring measuring = tracks_inertia ? Measuring::inertia : Measuring::nothing;
    if (is_last && (tracks_inertia || !dataset_.measures_apart())) measuring = final_measuring();
    measured_ = measuring == final_measuring();
    iteration_.run(measuring, !is_last);
    if (tracks_inertia) last_inertia_ = std::exchange(inertia_, dataset_.inertia());
  }

  std::optional<StopReason> converged() {
    if (iteration_.emptied_a_cluster()) return {};
    const double tol = parameters_.tol;
    // The variance costs a pass, so it is the last test.
    if (iteration_.weight_moved() <= 10 * tol * dataset_.shard().total_weight() &&
        (shift_ == 0 || (tol > 0 && shift_ <= tol * variance()))) {
      return StopReason::tol;
    }
    if (parameters_.inertia_tol > 0 &&
        last_inertia_ - inertia_ <= parameters_.inertia_tol * last_inertia_) {
      return StopReason::inertia_tol;
    }
    return {};
  }

  double variance() {
    if (!variance_) {
      const Shard& shard = dataset_.shard();
      variance_ =
          iteration_.total_inertia() / shard.total_weight() / static_cast<double>(shard.columns());
      measured_ = false;
    }
    return *variance_;
  }

  FitResult finish(StopReason reason) {
    FitResult result;
    if (!measured_) measure(dataset_, iteration_.centroids(), final_measuring());
    iteration_.centroids().start_home();
    static_cast<Labelling&>(result) =
        dataset_.take_labelling(parameters_.n_clusters, parameters_.distances);
    const std::span<const double> centroids = iteration_.centroids().read();
    result.centroids.assign(centroids.begin(), centroids.end());
    result.empty_clusters = iteration_.empty_clusters();
    result.stop_reason = reason;
    result.n_iter = iterations();
    result.iteration_seconds = std::exchange(state_.current, {}).iteration_seconds;
    return result;
  }

  Dataset& dataset_;
  const FitParameters& parameters_;
  FitState& state_;
  std::optional<double>& variance_;
  Iteration iteration_;
  bool measured_ = false;  ///< The dataset holds what the result needs of the last labelling.
  double shift_ = 0;
  double inertia_ = 0;
  double last_inertia_ = 0;
};

}  // namespace

FitResult run_lloyd(Dataset& dataset, std::span<const double> start,
                    const FitParameters& parameters, FitState& state,
                    std::optional<double>& variance) {
  return Lloyd(dataset, start, parameters, state, variance).run();
}

}  // namespace starmeans::kmeans
