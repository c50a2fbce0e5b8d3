#include "runtime/core/models.hpp"

#include <utility>

#include "runtime/core/machine.hpp"
#include "runtime/core/model_file.hpp"
#include "runtime/core/model_folder.hpp"
#include "runtime/core/starpu_api.hpp"

namespace starmeans {
namespace {

/// These bound the memory of a long run.
constexpr std::size_t most_footprints = 1 << 14;
constexpr std::size_t most_samples = 1 << 10;

/// A scheduler that is told nothing sends work to wherever it knows least.
double guess_seconds(const Timing& call, WorkerKind kind) {
  return kind == gpu_worker ? 5e-6 + call.bytes / 1e12 + call.flops / 5e13
                            : 1e-6 + call.bytes / 1e10 + call.flops / 5e10;
}

}  // namespace

Models& models(const Runtime& /*runtime*/) { return machine().models; }

int calibration_level() { return starpu_getenv_number_default("STARPU_CALIBRATE", 0); }

TimeModel& Models::own_locked(const std::string& operation) {
  const auto [entry, is_new] = own_.try_emplace(operation);
  if (is_new) entry->second = read_model_file(find_model_file(operation));
  return entry->second;
}

const TimeModel& Models::shipped_locked(const std::string& operation) {
  const auto [entry, is_new] = shipped_.try_emplace(operation);
  if (!is_new) return entry->second;
  for (const std::filesystem::path& file : shipped_model_files(operation)) {
    TimeModel model = read_model_file(file);
    for (const WorkerKind kind : worker_kinds) {
      if (entry->second[kind].empty()) entry->second[kind] = std::move(model[kind]);
    }
  }
  return entry->second;
}

TimeModel Models::own(const std::string& operation) {
  const std::scoped_lock lock(mutex_);
  return own_locked(operation);
}

double Models::predict(const Work& work, WorkerKind kind) {
  const std::scoped_lock lock(mutex_);
  if (predictions_.size() >= most_footprints) predictions_.clear();
  const auto [entry, is_new] = predictions_.try_emplace({work.operation, kind, work.footprint});
  if (!is_new) return entry->second;
  std::span<const Timing> timings = own_locked(work.operation)[kind];
  if (timings.empty()) timings = shipped_locked(work.operation)[kind];
  const Timing call{work.footprint, static_cast<double>(work.cost.bytes),
                    static_cast<double>(work.cost.flops)};
  return entry->second =
             timings.empty() ? guess_seconds(call, kind) : predict_seconds(timings, call);
}

void Models::record(const Work& work, WorkerKind kind, double seconds) {
  const std::scoped_lock lock(mutex_);
  const Key key{work.operation, kind, work.footprint};
  if (samples_.size() >= most_footprints && !samples_.contains(key)) return;
  Samples& samples = samples_[key];
  samples.work = work;
  if (samples.seconds.size() < most_samples) samples.seconds.push_back(seconds);
}

Models::Measured Models::take_measured() {
  const std::scoped_lock lock(mutex_);
  Measured measured;
  for (const auto& [key, samples] : std::exchange(samples_, {})) {
    const auto& [operation, kind, footprint] = key;
    measured[operation][kind].push_back(summarise(samples.work, samples.seconds));
  }
  return measured;
}

void Models::learn(const Measured& measured, Keep keep, bool save) {
  const std::scoped_lock lock(mutex_);
  predictions_.clear();
  for (const auto& [operation, news] : measured) {
    TimeModel& model = keep == Keep::nothing ? (own_[operation] = {}) : own_locked(operation);
    for (const WorkerKind kind : worker_kinds) {
      for (const Timing& timing : news[kind]) add_timing(model[kind], timing, keep != Keep::all);
    }
    if (save) write_model_file(operation, model);
  }
}

}  // namespace starmeans
