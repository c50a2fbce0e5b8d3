#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codelets/matrix.hpp"
#include "runtime/core/host_array.hpp"
#include "runtime/core/runtime.hpp"

/// Exact k-means; docs/contract.md defines every result bit for bit. `fit` and `predict` are
/// collective: each rank passes its own rows, which count as joined in rank order, and the same
/// parameters. They throw the same InputError or Error on every rank.
namespace starmeans::kmeans {

inline constexpr std::size_t max_columns = std::size_t{1} << 20;
inline constexpr std::size_t max_clusters = std::size_t{1} << 28;

enum class Init : std::uint8_t { kmeans_plus_plus, random };

/// Cosine clusters the rows scaled to unit length.
enum class Metric : std::uint8_t { euclidean, cosine };

/// The tensor-core kernel: the best one for the GPU, or the one that all GPUs from sm_75 can run.
enum class GpuRoute : std::uint8_t { best, general };

/// How the work is laid out. None of it changes a bit of the result.
struct Tuning {
  std::size_t batch_rows = 0;          ///< 0 chooses.
  std::size_t gpu_memory = 0;          ///< Bytes that a rank may use on each GPU; 0 chooses.
  std::optional<unsigned> prefetch{};  ///< Batches sent ahead; 0 is single buffering.
  GpuRoute gpu_route = GpuRoute::best;
  bool keep_resident = true;  ///< Off, every batch crosses to the GPU in every pass.
  /// For rows in a file mapping that outgrows host memory: bytes of it to keep in memory. 0 is all.
  std::size_t mapped_window = 0;
};

/// Names a row, given its number from 0 over all ranks, in an error message. Unset: "row 5".
using RowNamer = std::function<std::string(std::uint64_t row)>;

enum class Phase : std::uint8_t { seeding, iterating };

struct Progress {
  Phase phase = Phase::seeding;
  unsigned run = 0;   ///< Of `n_init`, from 0.
  unsigned step = 0;  ///< Seeding rounds or iterations done.
  unsigned max_steps = 0;
  std::uint64_t rows_moved = 0;  ///< In the last iteration, over all ranks.
};

enum class StopReason : std::uint8_t { max_iter, labels_unchanged, tol, inertia_tol };

/// All that a fit needs to go on to the bits of an unbroken one, on any ranks and workers. It is
/// the same on every rank, but for the times. io::Checkpoints keeps it in a file.
struct FitState {
  struct Run {
    std::vector<double> centroids;
    std::vector<double> iteration_seconds;  ///< One for each iteration done.
  };
  struct EndedRun : Run {
    double inertia = 0;
    StopReason stop_reason = StopReason::max_iter;
    std::size_t empty_clusters = 0;
  };

  unsigned runs_ended = 0;
  EndedRun best;  ///< Of those.
  /// The centroids that its last iteration labelled with, or its start; none before it is seeded.
  /// Repeating that iteration restores the labels and all else that the stop rules look back on.
  Run current;
};

struct FitParameters {
  std::size_t n_clusters = 8;
  Init init = Init::kmeans_plus_plus;
  /// n_clusters × columns, the same on every rank. If given, it replaces `init` and `n_init`.
  std::span<const double> start{};
  unsigned n_init = 1;
  std::uint64_t seed = 0;
  unsigned max_iter = 300;
  double tol = 1e-4;
  double inertia_tol = 0;  ///< 0 is off.
  /// One per row of this rank. Set on every rank or on none.
  std::optional<std::span<const double>> weights{};
  Metric metric = Metric::euclidean;
  bool distances = false;
  Tuning tuning{};
  RowNamer name_row{};
  /// Called on every rank after each step. If it throws on any, the fit ends with that error.
  std::function<void(const Progress&)> on_progress{};

  /// Asked on every rank between iterations and runs, and after k-means++. If any says yes, all get
  /// `on_state`, which may make collective calls. Either may throw, as `on_progress` may.
  std::function<bool()> wants_state{};
  std::function<void(const FitState&)> on_state{};
  /// A state to go on from, which must come from the same rows and parameters.
  const FitState* resume_from = nullptr;
};

struct PredictParameters {
  Metric metric = Metric::euclidean;
  bool distances = false;
  Tuning tuning{};
  RowNamer name_row{};
  /// For the inertia; as in FitParameters.
  std::optional<std::span<const double>> weights{};
};

/// Rows labelled by their nearest centroids.
struct Labelling {
  HostArray<std::int32_t> labels;  ///< Of this rank's rows.
  HostArray<double> distances;     ///< Squared, of this rank's rows; empty unless asked for.
  double inertia = 0;              ///< Over all ranks.
  std::vector<std::uint64_t> cluster_sizes;  ///< Rows with each label, over all ranks.
};

struct FitResult : Labelling {
  std::vector<double> centroids;  ///< n_clusters × columns, the same on every rank.
  unsigned n_iter = 0;
  StopReason stop_reason = StopReason::max_iter;
  /// Clusters that end with no weight: after `max_iter` because the run was cut short, otherwise
  /// because the data has too few distinct rows.
  std::size_t empty_clusters = 0;
  double seed_seconds = 0;                ///< Choosing starts, over all `n_init` runs.
  double fit_seconds = 0;                 ///< The rest of the call.
  std::vector<double> iteration_seconds;  ///< `n_iter` entries, of the winning run.
};

FitResult fit(Runtime& runtime, MatrixView rows, const FitParameters& parameters);

/// Collective. Throws what `fit` would before its first pass, as for a model beyond the GPU's
/// memory.
void check_fit(Runtime& runtime, MatrixView rows, const FitParameters& parameters);

/// A rank's rows may lie in several shards of one element type, which count as joined in order.
using Shards = std::span<const MatrixView>;
FitResult fit(Runtime& runtime, Shards shards, const FitParameters& parameters);

/// The state from which a fit has nothing left to do but to label the rows.
FitState final_state(const FitResult& result, const FitParameters& parameters);

/// `centroids` is row-major, with as many columns as `rows`.
Labelling predict(Runtime& runtime, MatrixView rows, std::span<const double> centroids,
                  const PredictParameters& parameters = {});
Labelling predict(Runtime& runtime, Shards shards, std::span<const double> centroids,
                  const PredictParameters& parameters = {});

/// Not collective. Writes each row's distance, not squared, from each centroid: rows × centroids.
void transform(Runtime& runtime, Shards shards, std::span<const double> centroids,
               std::span<double> out, Metric metric = Metric::euclidean);
void transform(Runtime& runtime, Shards shards, std::span<const double> centroids,
               std::span<float> out, Metric metric = Metric::euclidean);

}  // namespace starmeans::kmeans
