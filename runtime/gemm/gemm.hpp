#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "codelets/gemm/matrix.hpp"
#include "runtime/core/runtime.hpp"

/// Dense matrix products on all of a job's GPUs, cores and ranks. See docs/gemm.md.
namespace starmeans::gemm {

enum class Precision : std::uint8_t {
  automatic,  ///< Large float32 tiles are split for the tensor cores, where that is safe.
  plain
};

/// Which parts of A and B a rank passes.
enum class Cut : std::uint8_t {
  bands,  ///< Some rows of A, and the columns of B that it gets of C.
  slabs   ///< Some columns of A, and the same rows of B. Only C crosses between the ranks.
};

/// Every rank passes the same.
struct Parameters {
  double alpha = 1;
  double beta = 0;
  Precision precision = Precision::automatic;
  std::size_t gpu_memory = 0;  ///< The most bytes of a rank's tiles on one GPU; 0 is what is free.
  /// The share of the work that cores take beside a GPU, from 0 to 1. Unset, it is what pays.
  std::optional<double> cpu_share = {};
  bool check = false;
  Cut cut = Cut::bands;
};

/// Ranks in one row of the grid share their bands of A, and those in one column their bands of B.
/// The layers split the inner dimension.
struct Grid {
  int rows = 1;
  int columns = 1;
  int layers = 1;
};

/// Over all ranks.
struct Counts {
  std::uint64_t bytes_to_gpus = 0;
  std::uint64_t bytes_from_gpus = 0;
  std::uint64_t bytes_between_ranks = 0;
  /// With the same tiles and memory, but every round walked in one direction.
  std::uint64_t plain_bytes_to_gpus = 0;
  /// With every band of A sent to every rank.
  std::uint64_t plain_bytes_between_ranks = 0;
  std::uint64_t gpu_products = 0;
  std::uint64_t split_products = 0;  ///< Of those.
  std::uint64_t cpu_products = 0;
};

/// How C x differs from alpha A (B x) + beta C x, for random signs x, relative to the magnitudes
/// that a row adds up.
struct Check {
  double residual = 0;  ///< Of the worst row.
  double tolerance = 0;
  std::size_t worst_row = 0;
  std::size_t skipped_rows = 0;     ///< Their input has a NaN or an infinity, or they may overflow.
  std::size_t skipped_columns = 0;  ///< Those of B that have a NaN or an infinity.

  [[nodiscard]] bool passed() const { return residual <= tolerance; }
};

struct Result {
  Grid grid;
  Counts counts;
  std::optional<Check> check;
};

/// Collective. C = alpha A B + beta C, with BLAS' rules: C is not read if beta is 0, nor A and B if
/// alpha is 0. For a transpose, pass `a.transposed()`.
///
/// A rank passes its band of the rows of A and its band of the columns of B, and gets the same
/// columns of C, with all their rows. The bands follow one another in rank order and may have any
/// size; so do slabs, if `cut` asks for those. C must not overlap A or B. Bad arguments throw
/// InputError on every rank.
Result multiply(Runtime& runtime, Matrix<const float> a, Matrix<const float> b, Matrix<float> c,
                const Parameters& parameters = {});
Result multiply(Runtime& runtime, Matrix<const double> a, Matrix<const double> b, Matrix<double> c,
                const Parameters& parameters = {});

}  // namespace starmeans::gemm
