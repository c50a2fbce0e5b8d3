#include "runtime/io/checkpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/io/element.hpp"
#include "runtime/io/fingerprint.hpp"
#include "runtime/io/model.hpp"

namespace starmeans::io {
namespace {

namespace fs = std::filesystem;

std::string hex(std::uint64_t checksum) { return fmt::format("{:016x}", checksum); }

/// Holding a state waits for a hundred times its cost in work, within these limits in seconds.
double seconds_until_held(double cost) { return std::clamp(100 * cost, 0.5, 30.0); }

/// Those that are known before the rows are. The names are part of the format.
std::vector<Setting> settings_of(const kmeans::FitParameters& parameters) {
  return {{"metric", std::string(name_of(parameters.metric))},
          {"n_init", std::to_string(parameters.n_init)},
          {"seed", std::to_string(parameters.seed)},
          {"max_iter", std::to_string(parameters.max_iter)},
          {"tol", fmt::format("{}", parameters.tol)},
          {"inertia_tol", fmt::format("{}", parameters.inertia_tol)}};
}

/// Those that depend on the rows, but take no pass over them. A start is in the rows' units.
std::vector<Setting> settings_of(MatrixView rows, const kmeans::FitParameters& parameters) {
  std::string start = parameters.init == kmeans::Init::random ? "random" : "kmeans++";
  if (!parameters.start.empty()) {
    start = "centroids with checksum " + hex(checksum(std::as_bytes(parameters.start)));
  }
  return {{"columns", std::to_string(rows.columns)},
          {"dtype", std::string(traits_of(element_of(rows.dtype)).name)},
          {"init", start}};
}

}  // namespace

Checkpoints::Checkpoints(Runtime& runtime, CheckpointOptions options)
    : runtime_(runtime), options_(std::move(options)), is_first_rank_(runtime.ranks().rank() == 0) {
  runtime_.ranks().together([&] { read(); });
}

void Checkpoints::read() {
  const Path& path = options_.file;
  Mapping file;
  const bool found = runtime_.ranks().any([&] {
    if (!is_first_rank_ || !fs::exists(fs::symlink_status(path))) return false;
    if (!options_.resume) {
      reject(path,
             "is the checkpoint of a fit that has not finished; add --resume to go on with it, or "
             "remove it to start anew");
    }
    if (!fs::is_regular_file(path)) reject(path, "is not a checkpoint of starmeans; move it away");
    file = File::for_reading(path).map();
    return true;
  });
  if (!found) return;
  const std::vector<char> bytes = runtime_.ranks().join<char>(file.bytes());
  checkpoint_ = decode_checkpoint({bytes.data(), bytes.size()}, path);
}

kmeans::FitResult Checkpoints::fit(MatrixView rows, kmeans::FitParameters parameters) {
  const double copy_seconds = 1e-9 * sizeof(double) * static_cast<double>(rows.columns) *
                              static_cast<double>(parameters.n_clusters);
  const double identify_seconds = fingerprint_seconds(runtime_, rows);
  if (!since_held_) since_held_.emplace();
  parameters.wants_state = [&] {
    const double cost = copy_seconds + (identified_ ? 0 : identify_seconds);
    return (options_.should_stop && options_.should_stop()) || is_due() ||
           (is_first_rank_ && since_held_->seconds() >= seconds_until_held(cost));
  };
  parameters.on_state = [&](const kmeans::FitState& state) {
    identify(rows, parameters);
    take(state);
  };

  kmeans::FitResult result;
  runtime_.ranks().together([&] {
    if (fits_ended_ < checkpoint_.fits.size()) {
      identify(rows, parameters);
      const kmeans::FitState& state = checkpoint_.fits[fits_ended_];
      const std::size_t values =
          std::max(state.best.centroids.size(), state.current.centroids.size());
      check_settings({{"k", std::to_string(values / rows.columns)}},
                     {{"k", std::to_string(parameters.n_clusters)}});
      parameters.resume_from = &state;
    }
    result = kmeans::fit(runtime_, rows, parameters);
    hold(kmeans::final_state(result, parameters));
    ++fits_ended_;
  });
  return result;
}

std::vector<Setting> Checkpoints::early_settings(const kmeans::FitParameters& parameters) const {
  std::vector<Setting> own = options_.settings;
  std::ranges::copy(settings_of(parameters), std::back_inserter(own));
  return own;
}

void Checkpoints::check(const kmeans::FitParameters& parameters) const {
  check_settings(checkpoint_.settings, early_settings(parameters));
}

/// Collective. Completes the settings, and compares them with those of the file that was read.
void Checkpoints::identify(MatrixView rows, const kmeans::FitParameters& parameters) {
  if (identified_) return;
  const std::vector<Setting> saved = checkpoint_.settings;
  std::vector<Setting> own = early_settings(parameters);
  std::ranges::copy(settings_of(rows, parameters), std::back_inserter(own));
  // Before the pass, and because some of these change the rows too.
  check_settings(saved, own);

  const Fingerprint data = fingerprint(runtime_, rows, options_.release);
  own.push_back({"rows", std::to_string(data.rows)});
  check_settings(saved, own);
  own.push_back({"data", "values with checksum " + hex(data.checksum)});
  own.push_back({"weights", "none"});
  if (const auto& weights = parameters.weights) {
    const MatrixView column{weights->data(), Dtype::float64, weights->size(), 1};
    own.back().value = "values with checksum " + hex(fingerprint(runtime_, column).checksum);
  }
  check_settings(saved, own);
  const std::scoped_lock lock(mutex_);
  checkpoint_.settings = std::move(own);
  identified_ = true;
}

void Checkpoints::check_settings(const std::vector<Setting>& saved,
                                 const std::vector<Setting>& own) const {
  if (saved.empty()) return;
  std::string differences;
  for (const auto& [name, value] : own) {
    const auto old = std::ranges::find(saved, name, &Setting::name);
    if (old != saved.end() && old->value == value) continue;
    differences += fmt::format("{}: {} then, {} now; ", name,
                               old != saved.end() ? old->value : "not set", value);
  }
  if (differences.empty()) return;
  reject(options_.file,
         fmt::format("is from another fit: {}repeat that fit, or remove the file to start anew",
                     differences));
}

bool Checkpoints::is_due() const {
  return is_first_rank_ && since_written_.seconds() >= options_.seconds;
}

void Checkpoints::take(const kmeans::FitState& state) {
  const Ranks& ranks = runtime_.ranks();
  hold(state);
  since_held_.emplace();
  const bool stops = ranks.any([&] { return options_.should_stop && options_.should_stop(); });
  ranks.together([&] {
    if (!is_first_rank_ || !(stops || is_due())) return;
    save_held();
    since_written_ = {};
  });
  stopped_ = stops;
  if (stops) throw Error(fmt::format("the fit was stopped; {} has it", options_.file.string()));
}

void Checkpoints::hold(kmeans::FitState state) {
  const std::scoped_lock lock(mutex_);
  if (checkpoint_.fits.size() == fits_ended_) checkpoint_.fits.emplace_back();
  checkpoint_.fits[fits_ended_] = std::move(state);
  is_unsaved_ = true;
}

bool Checkpoints::is_whole() const {
  return !checkpoint_.settings.empty() && !checkpoint_.fits.empty();
}

std::optional<std::string> Checkpoints::held() const {
  const std::scoped_lock lock(mutex_);
  if (!is_whole()) return {};
  const kmeans::FitState& state = checkpoint_.fits.back();
  const bool has_begun = !state.current.centroids.empty();
  std::string text = "the end";
  if (has_begun) text = fmt::format("iteration {}", state.current.iteration_seconds.size());
  if (state.runs_ended > 0)
    text += fmt::format(" of run {}", state.runs_ended + (has_begun ? 1 : 0));
  if (checkpoint_.fits.size() > 1) text += fmt::format(" of fit {}", checkpoint_.fits.size());
  return text;
}

void Checkpoints::save_held() {
  const std::scoped_lock lock(mutex_);
  if (!is_whole() || !is_unsaved_) return;
  replace_file(options_.file, partial_file(), encode_checkpoint(checkpoint_));
  is_unsaved_ = false;
}

Path Checkpoints::partial_file() const {
  const Path& folder = options_.scratch_folder;
  return (folder.empty() ? options_.file : folder / options_.file.filename()).string() + ".partial";
}

void Checkpoints::remove() {
  runtime_.ranks().together([&] {
    const std::scoped_lock lock(mutex_);
    checkpoint_ = {};
    identified_ = false;
    fits_ended_ = 0;
    if (is_first_rank_) fs::remove(options_.file);
  });
}

}  // namespace starmeans::io
