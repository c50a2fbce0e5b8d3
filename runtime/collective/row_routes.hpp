#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

/// Routes for the rows of a matrix that have one owner and copies on a few other ranks. Nothing
/// here communicates, so that the routes of any number of ranks can be checked in one process.
namespace starmeans {

struct SharedRow {
  std::uint32_t row = 0;
  std::int32_t owner = 0;
};

/// One message. Both of its ends list the same rows in the same order, so no indices travel.
struct RowLink {
  int peer = 0;
  std::vector<std::uint32_t> rows{};
  /// If this many short fragments hold it, it travels as those. The same at both ends.
  std::size_t most_fragments = 1;
};

struct RowStep {
  std::vector<RowLink> sends;
  std::vector<RowLink> receives;
};

/// One rank's messages, as partial rows travel to their owners and are added on the way. With the
/// steps reversed and sends and receives swapped, they take each owner's row to all its copies.
struct RowRoutes {
  std::vector<RowStep> steps;
  /// A sum that rides in every message comes back complete, and is not to be added to.
  bool gets_total = false;
};

template <class Routes, class Visit>
void for_each_link(Routes& routes, Visit visit) {
  for (auto& step : routes.steps) {
    for (auto& link : step.sends) visit(link);
    for (auto& link : step.receives) visit(link);
  }
}

/// The steps of an all-reduce by recursive doubling among the first 2^d positions. Each position
/// beyond those hands its addend to the one 2^d below it first, and gets the total from it last.
class Hypercube {
 public:
  static constexpr int nobody = -1;

  /// `ranks` is the rank at each position.
  explicit Hypercube(std::vector<int> ranks);
  /// With each rank at the position of its number.
  static Hypercube of(int ranks);

  [[nodiscard]] int steps() const;
  [[nodiscard]] int receiver(int step, int rank) const;
  [[nodiscard]] int sender(int step, int rank) const;
  /// Whether a row that `holder` has goes with this step's message, on its way to `owner`.
  [[nodiscard]] bool carries(int step, int holder, int owner) const;
  [[nodiscard]] bool is_outside(int rank) const { return position_of(rank) >= corners_; }

 private:
  [[nodiscard]] int size() const { return static_cast<int>(ranks_.size()); }
  [[nodiscard]] int position_of(int rank) const { return positions_[rank]; }
  [[nodiscard]] bool folds_in(int step) const { return size() > corners_ && step == 0; }
  [[nodiscard]] bool folds_out(int step) const { return size() > corners_ && step == steps() - 1; }
  [[nodiscard]] int bit_of(int step) const { return 1 << (step - (size() > corners_ ? 1 : 0)); }

  std::vector<int> ranks_;
  std::vector<int> positions_;
  int corners_;
};

/// Finds one rank's routes through a hypercube by sending the rows' names once along them. In each
/// step, what `leave` returns must reach `arrive` on the receiver.
class CubeRouter {
 public:
  /// `copies` are the rows that this rank holds and others own, in ascending order.
  CubeRouter(const Hypercube& cube, int rank, std::vector<SharedRow> copies);

  [[nodiscard]] std::vector<SharedRow> leave(int step);
  void arrive(int step, std::span<const SharedRow> rows);
  [[nodiscard]] const RowRoutes& routes() const { return routes_; }

 private:
  const Hypercube& cube_;
  int rank_;
  std::vector<SharedRow> held_;
  RowRoutes routes_;
};

/// The steps of an all-reduce that carries no rows.
RowRoutes sum_routes(const Hypercube& cube, int rank);

using RowsByRank = std::vector<std::vector<std::uint32_t>>;

RowsByRank group_by_owner(std::span<const SharedRow> copies, int ranks);

/// One step, straight between copies and owners. `copies` are this rank's, by owner, and `owned`
/// are the other ranks' copies of its rows. `to_all` adds an empty message wherever there is none.
RowRoutes direct_routes(int rank, RowsByRank copies, RowsByRank owned, bool to_all);

}  // namespace starmeans
