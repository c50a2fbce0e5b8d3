#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/core/timings.hpp"

namespace starmeans {

class Runtime;

/// How long each operation takes on this host, for the schedulers that ask. A task's time is the
/// sum of its operations'. Files are read when first needed, so other schedulers never open one.
/// Any thread may call any method.
class Models {
 public:
  /// By the operations' names.
  using Measured = std::map<std::string, TimeModel>;

  /// What of an operation's old timings outlasts new ones.
  enum class Keep : std::uint8_t { all, other_footprints, nothing };

  /// From this host's timings, or else from the shipped ones, or else from a rough speed.
  double predict(const Work& work, WorkerKind kind);

  /// This host's timings alone.
  TimeModel own(const std::string& operation);

  /// While this is on, tasks time their operations and record them.
  void measure(bool on) { measures_ = on; }
  [[nodiscard]] bool measures() const { return measures_; }
  void record(const Work& work, WorkerKind kind, double seconds);

  /// What was recorded since the last call.
  Measured take_measured();

  /// Adds timings to this host's, and to its files if `save`.
  void learn(const Measured& measured, Keep keep, bool save);

 private:
  using Key = std::tuple<std::string, WorkerKind, std::uint32_t>;

  struct Samples {
    Work work;
    std::vector<double> seconds;
  };

  TimeModel& own_locked(const std::string& operation);
  const TimeModel& shipped_locked(const std::string& operation);

  std::atomic<bool> measures_ = false;
  std::mutex mutex_;
  Measured own_;
  Measured shipped_;
  std::map<Key, double> predictions_;
  std::map<Key, Samples> samples_;
};

Models& models(const Runtime& runtime);

/// STARPU_CALIBRATE: 1 adds a run's times to the models, and 2 starts them anew.
int calibration_level();

}  // namespace starmeans
