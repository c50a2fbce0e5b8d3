#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "codelets/collective/sparse_rows.hpp"
#include "runtime/collective/row_routes.hpp"
#include "runtime/core/data.hpp"
#include "runtime/core/ranks.hpp"
#include "runtime/core/task.hpp"

namespace starmeans {

/// Collective. This rank's routes. `copies` are the rows that it holds and others own, ascending.
RowRoutes find_cube_routes(const Ranks& ranks, const Hypercube& cube,
                           std::span<const SharedRow> copies);
RowRoutes find_direct_routes(const Ranks& ranks, std::span<const SharedRow> copies, bool to_all);

/// Moves rows of a matrix along fixed routes, as tasks and StarPU-MPI messages. On a hypercube's
/// routes an array of sums rides in the same messages, and ends with the same bits on every rank.
class RowExchange {
 public:
  enum class Direction : std::uint8_t {
    reduce,  ///< Partial rows are added up at their owners. Relays' rows must start as zeros.
    expand   ///< The owners' rows replace their copies.
  };

  /// The routes name rows of this rank's matrix.
  RowExchange(const Ranks& ranks, const RowRoutes& routes, Direction direction, RowFormat format,
              std::size_t sums);

  /// Collective. Packing and adding run at `place`.
  void submit(Place place, Data<Line>& matrix, Data<double>& sums);

  /// What its messages and lists take where they are packed.
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Message {
    int peer;
    int part;  ///< Of a link that is too long for one message.
    Parcel parcel;
    Data<double> buffer;
  };

  struct Step {
    std::vector<Message> sends;
    std::vector<Message> receives;
  };

  const Ranks& ranks_;
  Data<std::uint32_t> list_;
  std::vector<Step> steps_;
};

/// Collective. Sums `values` along a hypercube's routes, and waits for the total. No task takes
/// part, so that it also works on a rank whose tasks have failed.
void sum_at_once(const Ranks& ranks, const RowRoutes& routes, std::span<double> values);

}  // namespace starmeans
