#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "drivers/cli/commands.hpp"
#include "drivers/cli/ending.hpp"
#include "drivers/cli/job.hpp"
#include "drivers/cli/report.hpp"
#include "drivers/cli/sweep.hpp"
#include "runtime/core/error.hpp"
#include "runtime/io/checkpoints.hpp"

namespace starmeans::cli {
namespace {

/// Keeps the start of a fit that goes on from the centroids that it replaces.
constexpr const char* start_name = "start.npy";

class Fit {
 public:
  Fit(Runtime& runtime, const FitOptions& options)
      : job_(runtime, options.job),
        options_(options),
        counts_(options.cluster_counts),
        checkpoints_(runtime, checkpoint_options()),
        stop_handler_([this] { return patience(); }, [this] { return save(); }) {}

  void run() {
    checkpoints_.check(plain_parameters());
    open();
    claim();
    load();
    job_.console().result(job_.describe_input());
    if (const std::optional<std::string> place = checkpoints_.held()) {
      job_.console().result("resuming from " + *place);
    }
    if (is_sweep()) {
      sweep();
    } else {
      summarize(fit_and_write(counts_.front()));
    }
    stop_handler_.ignore_signals();
    job_.folder().commit();
    checkpoints_.remove();
    job_.console().result(fmt::format("results in {} after {:.2f} s", options_.job.output.string(),
                                      job_.total_seconds()));
  }

 private:
  [[nodiscard]] bool is_sweep() const { return counts_.size() > 1; }
  [[nodiscard]] std::string prefix(std::size_t k) const {
    return is_sweep() ? sweep_folder(k) + '/' : "";
  }

  [[nodiscard]] io::Path checkpoint_file() const {
    return options_.job.output / io::ResultFolder::checkpoint_name;
  }

  io::CheckpointOptions checkpoint_options() {
    return {
        .file = checkpoint_file(),
        .scratch_folder = job_.folder().work_folder(),
        .seconds = options_.checkpoint_seconds,
        .resume = options_.resume,
        .settings = {{"sweep of k", is_sweep() ? fmt::to_string(fmt::join(counts_, ",")) : "no"},
                     {"standardize", options_.standardize ? "yes" : "no"}},
        .should_stop = [] { return stop_signal() != 0; },
        .release = [this](MatrixView slice) { job_.rows().release(slice); }};
  }

  /// Open MPI kills a second after its SIGTERM, so a state that is held must not wait for a later.
  [[nodiscard]] double patience() const {
    if (!is_fitting_ || checkpoints_.held()) return 0.3;
    return has_iterated_ && stop_signal() == SIGTERM ? 50 : 4;
  }

  std::string save() {
    checkpoints_.save_held();
    const std::optional<std::string> place = checkpoints_.held();
    if (!place) return "there is nothing to resume from yet";
    return fmt::format("{} holds {}; add --resume to go on", checkpoint_file().string(), *place);
  }

  kmeans::FitResult fit(const kmeans::FitParameters& parameters) {
    is_fitting_ = true;
    try {
      return checkpoints_.fit(job_.rows().view(), parameters);
    } catch (const Error&) {
      if (!checkpoints_.stopped()) throw;
      const Ranks& ranks = job_.runtime().ranks();
      end_by_signal(ranks, std::ranges::max(ranks.gather(stop_signal())),
                    ranks.rank() == 0 ? save() : "");
      throw;
    }
  }

  void open() {
    std::vector<io::Path> side_files;
    if (options_.weights) side_files.push_back(*options_.weights);
    if (options_.start) {
      start_ = io::read_model(job_.runtime(), *options_.start, job_.folder().work_folder());
      replaces_start_ = io::is_among(options_.job.output / "centroids.npy", {&*options_.start, 1});
      if (!replaces_start_) {
        side_files.insert(side_files.end(), {*options_.start, io::metadata_path(*options_.start)});
      }
    }
    job_.open_input(options_.job.table, side_files);
    if (start_) {
      io::check_columns_match(*options_.start, *start_, job_.input());
      if (counts_.empty()) counts_ = {start_->clusters()};
      if (counts_.front() != start_->clusters()) {
        io::reject(*options_.start, fmt::format("has {} centroids, but -k is {}",
                                                start_->clusters(), counts_.front()));
      }
    }
    if (counts_.back() > job_.input().rows()) {
      io::reject("-k", fmt::format("{} clusters are more than the input's {} rows", counts_.back(),
                                   job_.input().rows()));
    }
  }

  void claim() {
    const std::string report_name(io::ResultFolder::report_name);
    std::vector<std::string> names;
    for (const std::size_t k : counts_) {
      std::ranges::copy(job_.model_names(prefix(k)), std::back_inserter(names));
      std::ranges::copy(job_.labelling_names(prefix(k)), std::back_inserter(names));
      names.push_back(prefix(k) + report_name);
    }
    if (is_sweep()) names.insert(names.end(), {"sweep.svg", report_name});
    if (replaces_start_) names.insert(names.end(), {start_name, io::metadata_path(start_name)});
    job_.claim(names);
    for (const std::size_t k : counts_) {
      job_.reserve_labelling(prefix(k));
      job_.reserve_model(prefix(k), k);
    }
  }

  void load() {
    if (options_.weights) job_.load_weights(*options_.weights);
    job_.load_rows();
    if (options_.standardize) {
      units_ = kmeans::measure_columns(job_.runtime(), job_.rows().view(), job_.weights(),
                                       [&](MatrixView slice) { job_.rows().release(slice); });
      job_.standardize(*units_);
    }
    if (replaces_start_) job_.write_centroids(start_name, *start_);
  }

  [[nodiscard]] kmeans::FitParameters plain_parameters() const {
    kmeans::FitParameters parameters = options_.parameters;
    parameters.metric = options_.job.metric.value_or(kmeans::Metric::euclidean);
    return parameters;
  }

  [[nodiscard]] kmeans::FitParameters parameters_for(std::size_t k) const {
    kmeans::FitParameters parameters = plain_parameters();
    parameters.n_clusters = k;
    parameters.weights = job_.weights();
    parameters.distances = job_.needs_distances() || is_sweep();
    parameters.tuning = job_.tuning();
    parameters.name_row = job_.row_namer();
    return parameters;
  }

  kmeans::FitResult fit_and_write(std::size_t k) {
    const std::vector<double> start = start_ ? start_->centroids_in(units_) : std::vector<double>();
    kmeans::FitParameters parameters = parameters_for(k);
    parameters.start = start;
    parameters.on_progress = [&](const kmeans::Progress& progress) {
      std::string title = is_sweep() ? fmt::format("k = {}, ", k) : "";
      if (parameters.n_init > 1) title += fmt::format("run {}, ", progress.run + 1);
      if (progress.phase == kmeans::Phase::iterating) has_iterated_ = true;
      job_.console().progress(title, progress);
    };
    kmeans::FitResult result = fit(parameters);

    if (is_sweep()) scores_ = kmeans::score(job_.runtime(), result, job_.weights());
    job_.write_model(prefix(k), {result.centroids, job_.input().columns(), parameters.metric,
                                 units_, job_.input().column_names()});
    job_.write_labelling(prefix(k), result);
    write_fit_report(job_, prefix(k), options_, result, scores_);
    if (result.empty_clusters > 0) {
      job_.console().warn(fmt::format("{} of {} clusters {} empty, because {}",
                                      result.empty_clusters, k,
                                      result.empty_clusters == 1 ? "is" : "are",
                                      result.stop_reason == kmeans::StopReason::max_iter
                                          ? "the run was cut short; raise --max-iter"
                                          : "the data has too few distinct rows; lower -k"));
    }
    return result;
  }

  void summarize(const kmeans::FitResult& result) {
    const auto [smallest, largest] = std::ranges::minmax(result.cluster_sizes);
    job_.console().result(fmt::format(
        "{} clusters of {} to {} rows, inertia {}\n"
        "{} iterations, stopped by {}; read {:.2f} s, seed {:.2f} s, fit {:.2f} s",
        result.cluster_sizes.size(), smallest, largest, result.inertia, result.n_iter,
        name_of(result.stop_reason), job_.read_seconds(), result.seed_seconds, result.fit_seconds));
  }

  void sweep() {
    kmeans::check_fit(job_.runtime(), job_.rows().view(), parameters_for(counts_.back()));
    std::vector<SweepRow> rows;
    for (const std::size_t k : counts_) {
      const kmeans::FitResult result = fit_and_write(k);
      const auto [smallest, largest] = std::ranges::minmax(result.cluster_sizes);
      rows.push_back({k, result.inertia, *scores_, smallest, largest, result.seed_seconds,
                      result.fit_seconds});
      if (rows.size() == 1) job_.console().result(sweep_heading());
      job_.console().result(sweep_line(rows.back()));
    }
    job_.write_text("sweep.svg", sweep_svg(rows));
    write_sweep_report(job_, options_, rows);
  }

  Job job_;
  const FitOptions& options_;
  std::vector<std::size_t> counts_;
  std::optional<io::Model> start_;
  bool replaces_start_ = false;
  io::Units units_;
  std::optional<kmeans::Scores> scores_;  ///< Of the last fit of a sweep.
  std::atomic<bool> is_fitting_ = false;
  std::atomic<bool> has_iterated_ = false;
  io::Checkpoints checkpoints_;
  StopHandler stop_handler_;
};

Command parse(const Arguments& arguments) {
  FitOptions options;
  if (auto reply = parse_options(arguments, options)) return *reply;
  return [options](Runtime& runtime) { Fit(runtime, options).run(); };
}

const Subcommand subcommand("fit", "Cluster rows", parse);

}  // namespace
}  // namespace starmeans::cli
