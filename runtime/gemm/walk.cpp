#include "runtime/gemm/walk.hpp"

#include "codelets/portable.hpp"

namespace starmeans::gemm {

Walk::Walk(Shape shape, const GpuPlan& plan, Route route)
    : shape_(shape),
      plan_(plan),
      route_(route),
      tiles_{ceil_div(shape.m, plan.tile.m), ceil_div(shape.n, plan.tile.n),
             ceil_div(shape.k, plan.tile.k)},
      blocks_(ceil_div(tiles_.m, plan.block_rows)),
      rounds_(shape.empty() ? 0 : ceil_div(tiles_.n, plan.block_columns)) {}

std::optional<Step> Walk::next() {
  if (block_ == rounds_ * blocks_) return std::nullopt;
  const auto counted = [](std::size_t index, std::size_t count, bool backwards) {
    return backwards ? count - 1 - index : index;
  };
  const bool turns = route_ != Route::plain;
  const std::size_t round = block_ / blocks_;
  const Range columns =
      sized_part(tiles_.n, plan_.block_columns, counted(round, rounds_, route_ == Route::mirrored));
  const Range rows = sized_part(tiles_.m, plan_.block_rows,
                                counted(block_ % blocks_, blocks_, turns && round % 2 == 1));
  const std::size_t panel = step_ / (rows.count * columns.count);
  const Step step{
      .rows = sized_part(shape_.m, plan_.tile.m, rows.first + step_ / columns.count % rows.count),
      .columns = sized_part(shape_.n, plan_.tile.n, columns.first + step_ % columns.count),
      .inner =
          sized_part(shape_.k, plan_.tile.k, counted(panel, tiles_.k, turns && block_ % 2 == 1)),
      .begins_tile = panel == 0,
      .ends_tile = panel == tiles_.k - 1};
  if (++step_ == rows.count * columns.count * tiles_.k) {
    step_ = 0;
    ++block_;
  }
  return step;
}

std::size_t Uploads::of(Shape shape, const void* b, Route route) {
  Slots<std::monostate> a_tiles(plan_.a_slots);
  std::size_t elements = 0;
  for (Walk walk(shape, plan_, route); const std::optional<Step> step = walk.next();) {
    const auto [rows, columns, inner, begins_tile, ends_tile] = *step;
    if (a_tiles.use({nullptr, rows.first, inner.first}).is_new)
      elements += rows.count * inner.count;
    if (b_tiles_.use({b, inner.first, columns.first}).is_new) {
      elements += inner.count * columns.count;
    }
  }
  return elements;
}

}  // namespace starmeans::gemm
