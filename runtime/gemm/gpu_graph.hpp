#pragma once

#include <cstdint>
#include <optional>

#include "codelets/gemm/multiply.hpp"
#include "runtime/core/gpu_memory.hpp"
#include "runtime/core/task.hpp"
#include "runtime/gemm/walk.hpp"

namespace starmeans::gemm {

/// What a GPU keeps from one call to the next.
struct GpuContext {
  Cublas cublas;
  HostArray<std::uint32_t> densities{2 * max_slots};  ///< Of the tiles of A, and then of B.
  Pin pin{std::as_bytes(densities.span())};
};

GpuContext& context_of(Runtime& runtime, int gpu);

/// Submits products of tiles to one GPU. StarPU moves the tiles; this sends for them as early as
/// their slots allow, and waits only for a slot.
template <class T>
class GpuGraph {
 public:
  GpuGraph(Runtime& runtime, int gpu, const GpuPlan& plan, Counts& counts);

  void begin(const Product<T>& product);

  /// Submits the next product of tiles, and returns whether there was one.
  bool advance();

  /// Waits until C is home. If the tiles of B are kept for the next product, B must not change.
  void finish(bool keep_b);

 private:
  struct Factor {
    Data<const T> values;
    Data<std::byte> split;
    std::uint32_t* density = nullptr;
  };

  /// The rows of `vectors` are those of a tile of A, or the columns of a tile of B.
  Factor& load(Slots<Factor>& slots, const TileKey& key, Matrix<const T> vectors,
               std::size_t most_vectors, std::uint32_t* densities);
  Data<T>& load_result(const Step& step, const Product<T>& tiles);

  template <Access Result>
  void submit_product(const Product<T>& tiles, Factor& a, Factor& b, Data<T>& c);

  Place place_;
  GpuContext& context_;
  GpuPlan plan_;
  Counts& counts_;
  std::uint64_t split_products_ = 0;  ///< Tasks count them, so it must outlive the tiles.
  Slots<Factor> a_tiles_;
  Slots<Factor> b_tiles_;
  Slots<Data<T>> c_tiles_;
  Uploads plain_uploads_;
  Product<T> product_;
  std::optional<Walk> walk_;
  Route route_ = Route::mirrored;
};

}  // namespace starmeans::gemm
