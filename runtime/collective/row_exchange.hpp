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

/// MPI holds a long message back until its receiver has answered, which triples its latency. Short
/// fragments leave at once, but each takes time to handle. So messages between hosts are cut only
/// where that costs less than the round trip.
class Network {
 public:
  /// Collective. Times a round trip between two hosts, if there are two.
  explicit Network(const Ranks& ranks);

  /// In one step of the routes, a rank sends at most `messages_at_once`.
  void allow_fragments(RowRoutes& routes, std::size_t messages_at_once) const;

 private:
  std::vector<int> hosts_;
  int own_host_;
  double round_trip_seconds_ = 0;
};

/// Of the messages that `sent_traffic` has counted, those that were only the second or a later
/// fragment of one.
std::uint64_t later_fragments_sent();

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
  struct Fragment {
    int peer;
    int number;  ///< Within its message.
    Parcel parcel;
    Data<double> buffer;
  };

  struct Step {
    std::vector<Fragment> sends;
    std::vector<Fragment> receives;
  };

  const Ranks& ranks_;
  Data<std::uint32_t> list_;
  std::vector<Step> steps_;
};

/// Collective. Sums `values` along a hypercube's routes, and waits for the total. No task takes
/// part, so that it also works on a rank whose tasks have failed.
void sum_at_once(const Ranks& ranks, const RowRoutes& routes, std::span<double> values);

}  // namespace starmeans
