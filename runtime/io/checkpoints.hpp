#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/stopwatch.hpp"
#include "runtime/io/checkpoint_file.hpp"

namespace starmeans::io {

struct CheckpointOptions {
  Path file;  ///< Only rank 0 needs to see it.
  /// Where the file is written before it takes its name, on the same file system. Unset: beside it.
  Path scratch_folder{};
  double seconds = 300;  ///< Between checkpoints; 0 is after every iteration.
  bool resume = false;   ///< Without it, a file that is there is an error.
  /// What else the caller's results depend on.
  std::vector<Setting> settings{};
  /// Asked on every rank between iterations. If any says yes, the fit saves its state and throws.
  std::function<bool()> should_stop{};
  /// For rows in a `mapped_window`: gets each slice that has been read for the fingerprint.
  std::function<void(MatrixView)> release{};
};

/// Runs fits that survive the end of their process. Construction, `fit` and `remove` are
/// collective.
///
/// It also holds a recent state in memory, at least every 30 s and more often if that is cheap.
/// So `save_held` can answer a signal at once, however long the iteration that it interrupts.
class Checkpoints {
 public:
  /// Reads the file, if there is one.
  Checkpoints(Runtime& runtime, CheckpointOptions options);

  /// Throws now, before any rows are read, what `fit` would for these parameters.
  void check(const kmeans::FitParameters& parameters) const;

  /// As kmeans::fit. Throws InputError, naming the difference, if the checkpoint is from other data
  /// or parameters. Later calls, for a sweep, may differ from the first in `n_clusters` alone.
  kmeans::FitResult fit(MatrixView rows, kmeans::FitParameters parameters);

  /// For when the results are safe.
  void remove();

  /// Whether `fit` threw because `should_stop` said so.
  [[nodiscard]] bool stopped() const { return stopped_; }

  // Any thread of rank 0 may call these.

  /// How far the held state has come, as in "iteration 12 of run 2".
  [[nodiscard]] std::optional<std::string> held() const;
  /// Writes the held state, unless the file has it already.
  void save_held();

 private:
  void read();
  [[nodiscard]] std::vector<Setting> early_settings(const kmeans::FitParameters& parameters) const;
  void identify(MatrixView rows, const kmeans::FitParameters& parameters);
  void check_settings(const std::vector<Setting>& saved, const std::vector<Setting>& own) const;
  [[nodiscard]] bool is_due() const;
  void take(const kmeans::FitState& state);
  void hold(kmeans::FitState state);
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] Path partial_file() const;

  Runtime& runtime_;
  CheckpointOptions options_;
  bool is_first_rank_;
  std::size_t fits_ended_ = 0;
  bool identified_ = false;  ///< The settings are complete, and are those of the caller.
  bool stopped_ = false;
  Stopwatch since_written_;
  std::optional<Stopwatch> since_held_;

  mutable std::mutex mutex_;
  Checkpoint checkpoint_;
  bool is_unsaved_ = false;
};

}  // namespace starmeans::io
