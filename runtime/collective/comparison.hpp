#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/collective/collective.hpp"

/// Checks and times the standard collectives against MPI's own.
namespace starmeans::collective {

enum class Standard : std::uint8_t {
  broadcast,
  reduce,
  gather,
  scatter,
  all_gather,
  reduce_scatter,
  all_to_all,
  all_reduce,
};

inline constexpr std::array<std::string_view, 8> standard_names = {
    "broadcast",  "reduce",         "gather",     "scatter",
    "all-gather", "reduce-scatter", "all-to-all", "all-reduce"};

/// Whether its largest buffer is a block for each rank.
constexpr bool has_blocks(Standard standard) {
  return standard != Standard::broadcast && standard != Standard::reduce &&
         standard != Standard::all_reduce;
}

struct Trial {
  std::size_t bytes = 0;  ///< Of the largest buffer of any rank.
  Scalar scalar = Scalar::float32;
  Operator operation = Operator::sum;
  int root = 0;
  bool ordinary_buffers = false;  ///< In place of those of `allocate`.
  int repeats = 0;                ///< 0 chooses by size.
  Settings settings = {};
};

/// From buffer 0 to buffer 1, with `count` elements in a block, or in all if it has no blocks. A
/// broadcast works within buffer 1, as MPI's has only one.
Description describe(Standard standard, const Trial& trial, int ranks, std::size_t count);

struct Verdict {
  bool correct = false;
  std::size_t bytes = 0;  ///< The trial's, cut to whole blocks, or raised to one element a block.
  /// Medians over the repeats of the slowest rank's time from a barrier.
  double seconds = 0;
  double mpi_seconds = 0;
  int repeats = 0;
  Settings settings;
  std::vector<std::size_t> bytes_per_level;
  std::string explanation;
};

/// The buffers of one trial. Construction and `measure` are collective. With GPU buffers, MPI's
/// time includes the copies to and from pinned host memory.
class Comparison {
 public:
  Comparison(Runtime& runtime, const Trial& trial);
  ~Comparison();
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;

  Verdict measure(Standard standard);

 private:
  struct Arrays;

  Runtime& runtime_;
  Trial trial_;
  std::unique_ptr<Arrays> arrays_;
};

}  // namespace starmeans::collective
