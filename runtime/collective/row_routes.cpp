#include "runtime/collective/row_routes.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>
#include <utility>

namespace starmeans {
namespace {

RowLink link_to(int peer, std::span<const SharedRow> rows) {
  RowLink link{peer};
  for (const SharedRow& shared : rows) link.rows.push_back(shared.row);
  return link;
}

}  // namespace

Hypercube::Hypercube(std::vector<int> ranks)
    : ranks_(std::move(ranks)),
      positions_(ranks_.size()),
      corners_(static_cast<int>(std::bit_floor(ranks_.size()))) {
  for (int position = 0; position < size(); ++position) positions_[ranks_[position]] = position;
}

Hypercube Hypercube::of(int ranks) {
  std::vector<int> in_order(ranks);
  std::iota(in_order.begin(), in_order.end(), 0);
  return Hypercube(std::move(in_order));
}

int Hypercube::steps() const {
  return std::countr_zero(static_cast<unsigned>(corners_)) + (size() > corners_ ? 2 : 0);
}

int Hypercube::receiver(int step, int rank) const {
  const int position = position_of(rank);
  if (folds_in(step)) return position >= corners_ ? ranks_[position - corners_] : nobody;
  if (folds_out(step)) return position + corners_ < size() ? ranks_[position + corners_] : nobody;
  return position < corners_ ? ranks_[position ^ bit_of(step)] : nobody;
}

// Played backwards, the steps pair the same ranks.
int Hypercube::sender(int step, int rank) const {
  return receiver(folds_in(step) || folds_out(step) ? steps() - 1 - step : step, rank);
}

bool Hypercube::carries(int step, int holder, int owner) const {
  if (holder == owner || receiver(step, holder) == nobody) return false;
  if (folds_in(step) || folds_out(step)) return true;
  return ((position_of(holder) ^ position_of(owner)) & bit_of(step)) != 0;
}

CubeRouter::CubeRouter(const Hypercube& cube, int rank, std::vector<SharedRow> copies)
    : cube_(cube),
      rank_(rank),
      held_(std::move(copies)),
      routes_{std::vector<RowStep>(cube.steps()), cube.is_outside(rank)} {}

std::vector<SharedRow> CubeRouter::leave(int step) {
  const auto leaves = [&](const SharedRow& row) { return cube_.carries(step, rank_, row.owner); };
  std::vector<SharedRow> leaving;
  std::ranges::copy_if(held_, std::back_inserter(leaving), leaves);
  std::erase_if(held_, leaves);
  if (const int peer = cube_.receiver(step, rank_); peer != Hypercube::nobody) {
    routes_.steps[step].sends.push_back(link_to(peer, leaving));
  }
  return leaving;
}

void CubeRouter::arrive(int step, std::span<const SharedRow> rows) {
  const int peer = cube_.sender(step, rank_);
  if (peer == Hypercube::nobody) return;
  routes_.steps[step].receives.push_back(link_to(peer, rows));
  // Parts of one row that meet here go on as one.
  std::vector<SharedRow> held;
  std::ranges::set_union(held_, rows, std::back_inserter(held), {}, &SharedRow::row,
                         &SharedRow::row);
  held_ = std::move(held);
}

RowRoutes sum_routes(const Hypercube& cube, int rank) {
  CubeRouter router(cube, rank, {});
  for (int step = 0; step < cube.steps(); ++step) router.arrive(step, router.leave(step));
  return router.routes();
}

RowsByRank group_by_owner(std::span<const SharedRow> copies, int ranks) {
  RowsByRank groups(ranks);
  for (const SharedRow& copy : copies) groups[copy.owner].push_back(copy.row);
  return groups;
}

RowRoutes direct_routes(int rank, RowsByRank copies, RowsByRank owned, bool to_all) {
  const auto size = static_cast<int>(copies.size());
  RowStep step;
  // Each rank begins with its neighbour, so that they do not all call on one at once.
  for (int distance = 1; distance < size; ++distance) {
    const int to = (rank + distance) % size;
    const int from = (rank + size - distance) % size;
    if (to_all || !copies[to].empty()) step.sends.push_back({to, std::move(copies[to])});
    if (to_all || !owned[from].empty()) step.receives.push_back({from, std::move(owned[from])});
  }
  return {.steps = {std::move(step)}};
}

}  // namespace starmeans
