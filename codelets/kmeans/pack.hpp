#pragma once

#include "codelets/kmeans/rows.hpp"
#include "codelets/kmeans/tiles.hpp"
#include "codelets/operands.hpp"

/// A shadow that crosses the link in every iteration travels in 12 bits a value, as multiples of a
/// step for each row. It then proves fewer rows, but those cost the link less than it is spared.
namespace starmeans::kmeans {

/// A tile is each row's ShadowTerms, its step, and words as [group of 8 columns][3][row].
constexpr std::size_t packed_tile_bytes(std::uint32_t columns) {
  return shadow_tile_rows *
         (sizeof(ShadowTerms) + sizeof(float) + std::size_t{padded_columns(columns)} * 3 / 2);
}

constexpr std::size_t packed_bytes(std::uint32_t rows, std::uint32_t columns) {
  return ceil_div(rows, shadow_tile_rows) * packed_tile_bytes(columns);
}

/// The terms that it writes are those of the shadow that UnpackShadow will give.
struct PackShadow {
  static constexpr auto name = "kmeans_pack_shadow";
  using Operands = std::tuple<RowShape, Read<std::byte>, Write<std::byte>>;

  static void cuda(Gpu gpu, RowShape shape, std::span<const std::byte> shadow,
                   std::span<std::byte> packed);
};

struct UnpackShadow {
  static constexpr auto name = "kmeans_unpack_shadow";
  using Operands = std::tuple<RowShape, Read<std::byte>, Write<std::byte>>;

  static void cuda(Gpu gpu, RowShape shape, std::span<const std::byte> packed,
                   std::span<std::byte> shadow);
};

}  // namespace starmeans::kmeans
