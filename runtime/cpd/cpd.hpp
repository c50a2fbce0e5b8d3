#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "codelets/cpd/limits.hpp"
#include "codelets/matrix.hpp"
#include "runtime/core/runtime.hpp"
#include "runtime/cpd/tensor.hpp"

/// CP decomposition of a sparse tensor by alternating least squares; docs/cpd.md is its manual.
namespace starmeans::cpd {

/// How rows travel between their owners and their copies.
enum class Exchange : std::uint8_t { point_to_point, all_to_all, embedded };

enum class OwnerRule : std::uint8_t {
  spread,   ///< Round robin, whoever uses the row.
  balanced  ///< The least loaded of the ranks that use it.
};

/// Which rank gets what. None of it changes the result beyond rounding.
struct Distribution {
  /// The rank of each nonzero that this rank passes. Unset: slices are kept together.
  std::optional<std::span<const std::int32_t>> nonzero_ranks{};
  OwnerRule owner_rule = OwnerRule::balanced;
  /// In place of the rule: for each mode, the owner of every row.
  std::vector<std::vector<std::int32_t>> owners{};
  /// For each mode, the rank at each position of the hypercube. Empty: in order.
  std::vector<std::vector<std::int32_t>> positions{};
  /// Unset: the one that the counts and volumes of the messages favour.
  std::optional<Exchange> exchange{};
};

inline constexpr std::size_t min_batch_nonzeros = 1024;

struct Tuning {
  /// Unset: the fastest for the device, mode by mode.
  std::optional<Storage> storage{};
  std::optional<std::size_t> gpu_memory{};
  std::size_t batch_nonzeros = std::size_t{1} << 23;
};

/// The same on every rank, but for `nonzero_ranks`.
struct Parameters {
  unsigned rank = 16;
  unsigned max_iter = 10;
  double tol = 1e-5;  ///< Stops once the fit changes by less.
  std::uint64_t seed = 0;
  /// In place of a random start: for each mode, all rows of a factor, row-major.
  std::vector<std::span<const double>> start{};
  Dtype dtype = Dtype::float64;  ///< Or float32.
  Distribution distribution{};
  Tuning tuning{};
  /// Called on every rank after each iteration. If it throws on any, the call fails on all.
  std::function<void(unsigned iteration, double fit)> progress{};
};

/// Consecutive rows of a factor, row-major. With one rank they are all of it.
struct FactorRows {
  std::uint64_t first = 0;
  HostArray<double> values{};
};

/// What is sent in one iteration.
struct Volume {
  std::uint64_t messages = 0;     ///< By the rank that sends the most.
  std::uint64_t fragments = 0;    ///< Likewise. On slow links a long message travels as several.
  std::uint64_t bytes = 0;        ///< Likewise.
  std::uint64_t total_bytes = 0;  ///< By all ranks.
};

/// The longest that any rank took. The last three are over all iterations.
struct PhaseSeconds {
  double partition = 0;
  double build = 0;
  double mttkrp = 0;
  double solve = 0;
  double exchange = 0;  ///< All between the other two: messages, and waiting.
};

struct Result {
  /// This rank's share of each factor. Columns have norm 1, or are zeros where `lambda` is 0.
  std::vector<FactorRows> factors;
  std::vector<double> lambda;
  std::vector<double> fits;  ///< 1 − ‖X − model‖/‖X‖ after each iteration.
  bool converged = false;

  std::uint64_t nonzeros = 0;    ///< At distinct coordinates.
  std::uint64_t duplicates = 0;  ///< Those that were added to another.
  Exchange exchange = Exchange::embedded;
  Volume volume;
  PhaseSeconds seconds;
  std::vector<double> iteration_seconds;

  std::vector<int> ranks_on_cores;  ///< Those that used no GPU.
  std::vector<Storage> storages;    ///< This rank's, by mode.
  bool on_gpu = false;
  std::uint64_t resident_bytes = 0;  ///< Of this rank's stored nonzeros, on its GPU.
  std::uint64_t stored_bytes = 0;

  [[nodiscard]] double fit() const { return fits.back(); }
};

/// Collective. Each rank passes the sizes of the whole tensor, and any share of its nonzeros.
Result decompose(Runtime& runtime, TensorView tensor, const Parameters& parameters = {});
/// The same, but it works in the tensor's memory where the other makes a copy.
Result decompose(Runtime& runtime, Tensor&& tensor, const Parameters& parameters = {});

/// No mode with more rows than this fits in memory. A reader can so name the index at fault.
std::uint64_t most_rows(const Ranks& ranks, unsigned rank);

}  // namespace starmeans::cpd
