#include "runtime/gemm/gpu_graph.hpp"

#include <map>
#include <utility>

#include "codelets/gemm/split.hpp"

namespace starmeans::gemm {
namespace {

/// All tiles of a matrix get `room` elements, so that one can take over the buffer of another.
template <class T>
Data<T> handle_of(Matrix<T> tile, std::size_t room) {
  Data<T> data(std::span(tile.data, tile.size()));
  data.lie_in_runs(tile.line_length(), tile.pitch());
  data.share_buffers(room);
  return data;
}

}  // namespace

GpuContext& context_of(Runtime& runtime, int gpu) {
  return runtime.kept<std::map<int, GpuContext>>()[gpu];
}

template <class T>
GpuGraph<T>::GpuGraph(Runtime& runtime, int gpu, const GpuPlan& plan, Counts& counts)
    : place_{gpu},
      context_(context_of(runtime, gpu)),
      plan_(plan),
      counts_(counts),
      a_tiles_(plan.a_slots),
      b_tiles_(plan.b_slots),
      c_tiles_(plan.c_slots),
      plain_uploads_(plan) {}

template <class T>
void GpuGraph<T>::begin(const Product<T>& product) {
  product_ = product;
  route_ = route_ == Route::mirrored ? Route::back_and_forth : Route::mirrored;
  walk_.emplace(product.shape(), plan_, route_);
}

template <class T>
bool GpuGraph<T>::advance() {
  const std::optional<Step> step = walk_->next();
  if (!step) return false;
  Product<T> tiles = product_.part(step->rows, step->columns, step->inner);
  if (!step->begins_tile) tiles.beta = 1;

  std::uint32_t* const densities = context_.densities.data();
  Factor& b = load(b_tiles_, {product_.b.data, step->inner.first, step->columns.first},
                   tiles.b.transposed(), plan_.tile.n, densities + max_slots);
  Factor& a = load(a_tiles_, {nullptr, step->rows.first, step->inner.first}, tiles.a, plan_.tile.m,
                   densities);
  Data<T>& c = load_result(*step, tiles);
  if (tiles.beta == 0) {
    submit_product<Access::write>(tiles, a, b, c);
  } else {
    submit_product<Access::modify>(tiles, a, b, c);
  }
  ++counts_.gpu_products;
  if (step->ends_tile) {
    c.start_home();
    counts_.bytes_from_gpus += c.size() * sizeof(T);
  }
  return true;
}

template <class T>
auto GpuGraph<T>::load(Slots<Factor>& slots, const TileKey& key, Matrix<const T> vectors,
                       std::size_t most_vectors, std::uint32_t* densities) -> Factor& {
  const auto [factor, slot, is_new] = slots.use(key);
  if (!is_new) return factor;
  factor = {};
  factor.values = handle_of(vectors, most_vectors * plan_.tile.k);
  Task task(place_);
  task.prefetch(factor.values);
  counts_.bytes_to_gpus += vectors.size() * sizeof(T);
  if constexpr (std::is_same_v<T, float>) {
    if (plan_.splits) {
      factor.density = densities + slot;
      factor.split = Data<std::byte>::temporary(SplitLayout(vectors.rows, vectors.columns).bytes());
      factor.split.share_buffers(SplitLayout(most_vectors, plan_.tile.k).bytes());
      task.add<SplitTile>(vectors, factor.density, factor.values, factor.split).submit();
    }
  }
  return factor;
}

template <class T>
Data<T>& GpuGraph<T>::load_result(const Step& step, const Product<T>& tiles) {
  const auto [c, slot, is_new] = c_tiles_.use({nullptr, step.rows.first, step.columns.first});
  if (!is_new) return c;
  c.send_home();
  c = handle_of(tiles.c, plan_.tile.m * plan_.tile.n);
  if (tiles.beta != 0) {
    Task(place_).prefetch(c);
    counts_.bytes_to_gpus += c.size() * sizeof(T);
    counts_.plain_bytes_to_gpus += c.size() * sizeof(T);
  }
  return c;
}

template <class T>
template <Access Result>
void GpuGraph<T>::submit_product(const Product<T>& tiles, Factor& a, Factor& b, Data<T>& c) {
  if constexpr (std::is_same_v<T, float>) {
    if (plan_.splits) {
      return submit<MultiplySplitTiles<Result>>(
          place_, tiles, &context_.cublas, a.values, b.values, c,
          SplitChoice{a.density, b.density, &split_products_}, a.split, b.split);
    }
  }
  submit<MultiplyTiles<T, Result>>(place_, tiles, &context_.cublas, a.values, b.values, c);
}

template <class T>
void GpuGraph<T>::finish(bool keep_b) {
  counts_.plain_bytes_to_gpus +=
      plain_uploads_.of(product_.shape(), product_.b.data, Route::plain) * sizeof(T);
  a_tiles_.clear([](Factor& factor) { factor = {}; });
  c_tiles_.clear([](Data<T>& c) {
    c.wait_home();  // Sees the end sooner than send_home alone.
    c.send_home();
  });
  if (!keep_b) {
    b_tiles_.clear([](Factor& factor) { factor = {}; });
    plain_uploads_ = Uploads(plan_);
  }
  counts_.split_products += std::exchange(split_products_, 0);
}

template class GpuGraph<float>;
template class GpuGraph<double>;

}  // namespace starmeans::gemm
