#include "runtime/gemm/schedule.hpp"

#include <algorithm>
#include <utility>

namespace starmeans::gemm {

Schedule::Schedule(const Bands& bands, Grid grid) : grid_(grid), held_(bands.of_rank) {
  std::vector<Range> rows(grid.rows);
  std::vector<Range> columns(grid.columns);
  for (int rank = 0; rank < ranks(); ++rank) {
    Range& own_row = rows[row_of(rank)];
    if (own_row.count == 0) own_row.first = held(of_a, rank).rows.first;
    own_row.count = held(of_a, rank).rows.end() - own_row.first;
    Range& own_columns = held_[rank][of_c].columns;
    own_columns.first = columns[column_of(rank)].count;
    columns[column_of(rank)].count += own_columns.count;
  }
  for (int column = 1; column < grid.columns; ++column) {
    columns[column].first = columns[column - 1].end();
  }
  for (int rank = 0; rank < ranks(); ++rank) {
    auto& [a, b, c] = held_[rank];
    const Range own_rows = rows[row_of(rank)];
    const Range own_columns = columns[column_of(rank)];
    Range inner = a.columns;
    c.columns.first += own_columns.first;
    if (bands.cut == Cut::bands) {
      b.columns = c.columns;
      inner = even_part(bands.shape.k, grid.layers, rank % grid.layers);
    }
    Areas& box = boxes_.emplace_back();
    if (Shape{own_rows.count, own_columns.count, inner.count}.empty()) continue;
    box = {Area{own_rows, inner, a.order}, Area{inner, own_columns, b.order},
           Area{own_rows, own_columns, c.order}};
  }
}

Area Schedule::used(Role role, int rank, Pace pace, std::size_t piece) const {
  Area area = boxes_[rank][role];
  if (pace.stays(role)) return area;
  Range& side = pace.by_panels && role == of_a ? area.columns : area.rows;
  const Range part = even_part(side.count, pace.turns, piece);
  side = {side.first + part.first, part.count};
  return area;
}

Area Schedule::buffered(Role role, int rank, Pace pace, std::size_t piece) const {
  const Area& box = boxes_[rank][role];
  const bool has_all = box.within(held(role, rank)).size() == box.size();
  const bool is_in_place = has_all && (role != of_c || grid_.layers == 1);
  return is_in_place ? Area{} : used(role, rank, pace, piece);
}

Shape Schedule::largest_product(int rank, Pace pace) const {
  const Area a = used(of_a, rank, pace);
  return {a.rows.count, used(of_b, rank, pace).columns.count, a.columns.count};
}

std::size_t Schedule::first_own_piece(int rank, Pace pace) const {
  return start_of_part(pace.turns, grid_.columns, column_of(rank));
}

std::size_t Schedule::elements_between_ranks() const {
  std::size_t elements = 0;
  for (int rank = 0; rank < ranks(); ++rank) {
    for (const Role role : {of_a, of_b, of_c}) {
      const Area& box = boxes_[rank][role];
      elements += box.size() - box.within(held(role, rank)).size();
    }
  }
  return elements;
}

std::size_t Schedule::elements_in_buffers(Pace pace) const {
  std::size_t elements = 0;
  for (int rank = 0; rank < ranks(); ++rank) {
    for (const Role role : {of_a, of_b, of_c}) {
      elements += pace.slots(role) * buffered(role, rank, pace).size();
    }
  }
  return elements;
}

Pace Schedule::pace(bool for_gpus, std::size_t cores) const {
  Shape box;
  std::array<bool, 3> moves{};
  for (int rank = 0; rank < ranks(); ++rank) {
    const auto& [a, b, c] = boxes_[rank];
    box = {std::max(box.m, c.rows.count), std::max(box.n, c.columns.count),
           std::max(box.k, a.columns.count)};
    for (const Role role : {of_a, of_b, of_c}) moves[role] |= buffered(role, rank).size() > 0;
  }
  // A core takes some 10 ms over this many elements; a GPU needs more to fill its pipeline.
  const std::size_t elements = for_gpus ? std::size_t{32} << 20 : cores << 20;
  const auto turns = [&](std::size_t side, std::size_t least, std::size_t width) {
    const std::size_t length = width == 0 ? side : std::max(least, elements / width);
    return side <= length ? 1 : (side + length / 2) / length;
  };
  const auto moved = [&](Role role, std::size_t count) { return moves[role] ? count : 0; };
  // Each panel takes C to a GPU and back, and each piece of rows is another pass over B. OpenBLAS
  // passes over C once for some 384 terms.
  const std::size_t least_depth = for_gpus ? 8 * std::max(box.m, box.n) : 768;
  const Pace panels{turns(box.k, least_depth, moved(of_a, box.m) + moved(of_b, box.n)), true};
  if (panels.turns > 1 && moved(of_c, box.m) <= moved(of_b, box.k)) return panels;
  return {turns(box.m, 2048, moved(of_a, box.k) + moved(of_c, box.n)), false};
}

Schedule plan_schedule(const Bands& bands, bool for_gpus_of_one_host) {
  const auto ranks = static_cast<int>(bands.of_rank.size());
  if (bands.cut == Cut::slabs) return {bands, {1, 1, ranks}};
  // To clear, pin and free a buffer takes twice as long as to fill it, and the GPUs wait meanwhile.
  const auto cost = [&](const Schedule& schedule) {
    return schedule.elements_between_ranks() +
           (for_gpus_of_one_host ? 2 * schedule.elements_in_buffers(schedule.pace(true, 1)) : 0);
  };
  Schedule best(bands, {1, ranks, 1});
  std::size_t least = cost(best);
  for (int layers = 1; layers <= ranks; ++layers) {
    for (int rows = 1; ranks % layers == 0 && rows * layers <= ranks; ++rows) {
      if (ranks % (rows * layers) != 0) continue;
      Schedule other(bands, {rows, ranks / layers / rows, layers});
      if (const std::size_t its_cost = cost(other); its_cost < least) {
        least = its_cost;
        best = std::move(other);
      }
    }
  }
  return best;
}

Cut plan_cut(Shape shape, std::size_t ranks) {
  const auto elements = [&](Cut cut) {
    return plan_schedule(even_bands(shape, cut, ranks)).elements_between_ranks();
  };
  return elements(Cut::slabs) < elements(Cut::bands) ? Cut::slabs : Cut::bands;
}

}  // namespace starmeans::gemm
