#pragma once

#include <cstddef>
#include <cstdint>

#include "codelets/kmeans/bound.hpp"
#include "codelets/portable.hpp"

/// Where the rounded rows and centroids lie in memory, for each kind of screen.
namespace starmeans::kmeans {

struct ModelShape {
  std::uint32_t clusters = 0;
  std::uint32_t columns = 0;

  [[nodiscard]] constexpr std::size_t values() const { return std::size_t{clusters} * columns; }
};

/// A table of rounded centroids starts with this many bytes for what is known of them all.
inline constexpr std::size_t table_header_bytes = 128;

struct GpuTableHeader {
  CentroidTerms terms;
  NormSums norms;  ///< For long rows only.
};

/// Long rows leave the tensor cores' threads time for a Discount, and need it most.
constexpr bool are_long(std::size_t columns) { return columns > 128; }

/// On a GPU a tile is a header and then float16 values as [group of 8 columns][vector][8]. That is
/// the layout that the tensor cores read from shared memory, so any run of columns is one bulk
/// copy.
struct GpuTile {
  std::uint32_t vectors;
  std::uint32_t header_bytes;
  std::uint32_t columns;  ///< Padded with zeros.

  static constexpr std::uint32_t depth = 16;  ///< Columns in one product.

  [[nodiscard]] STARMEANS_SHARED constexpr std::uint32_t column_bytes() const {
    return 2 * vectors;
  }
  [[nodiscard]] STARMEANS_SHARED constexpr std::size_t bytes() const {
    return header_bytes + std::size_t{columns} * column_bytes();
  }
  [[nodiscard]] STARMEANS_SHARED constexpr std::uint32_t tiles_for(std::uint32_t count) const {
    return ceil_div(count, vectors);
  }
};

inline constexpr std::uint32_t shadow_tile_rows = 64;

/// Rows too long for one pipeline stage are cut into stages of at least two products.
constexpr std::uint32_t padded_columns(std::uint32_t columns) {
  return round_up(columns, columns <= 128 ? GpuTile::depth : 2 * GpuTile::depth);
}

/// The header holds each row's ShadowTerms.
constexpr GpuTile shadow_tile(std::uint32_t columns) {
  return {shadow_tile_rows, shadow_tile_rows * sizeof(ShadowTerms), padded_columns(columns)};
}

constexpr std::size_t shadow_bytes(std::uint32_t rows, std::uint32_t columns) {
  return shadow_tile(columns).tiles_for(rows) * shadow_tile(columns).bytes();
}

/// The header holds the squared norms, and the values are −2 times the shadow's. Long rows cannot
/// all stay in shared memory, so they are read once per 256 centroids.
constexpr GpuTile centroid_tile(ModelShape model) {
  std::uint32_t vectors = model.columns <= 256 || model.clusters <= 128 ? 128 : 256;
  if (model.clusters <= 64) vectors = 64;
  return {vectors, vectors * std::uint32_t{sizeof(float)}, padded_columns(model.columns)};
}

constexpr std::size_t gpu_table_bytes(ModelShape model) {
  const GpuTile tile = centroid_tile(model);
  return table_header_bytes + tile.tiles_for(model.clusters) * tile.bytes();
}

/// On a CPU a tile is 32-bit words as [norm, then each step][centroid]. A step is one float32
/// column, or two int16 columns.
struct CpuTiles {
  static constexpr std::size_t centroids = 6;

  std::size_t count;
  std::size_t steps;

  [[nodiscard]] constexpr std::size_t tile_words() const { return (1 + steps) * centroids; }
  [[nodiscard]] constexpr std::size_t bytes() const { return 4 * count * tile_words(); }
};

/// The CPU's table: its header, the float32 tiles, then the int16 tiles.
struct CpuTable {
  struct Header {
    CentroidTerms float32;
    CentroidTerms int16;
  };

  /// Longer int16 vectors could overflow a 32-bit score.
  static constexpr float int16_norm = 32000;
  /// Longer float32 vectors could overflow a square.
  static constexpr float float32_norm = 0x1p50F;

  CpuTiles float32;
  CpuTiles int16;  ///< None where they would not pay.

  explicit constexpr CpuTable(ModelShape model)
      : float32{ceil_div<std::size_t>(model.clusters, CpuTiles::centroids), model.columns},
        int16{model.clusters >= 24 && model.columns >= 16 && model.columns <= 2048 ? float32.count
                                                                                   : 0,
              ceil_div<std::size_t>(model.columns, 2)} {}

  [[nodiscard]] constexpr std::size_t int16_offset() const {
    return table_header_bytes + float32.bytes();
  }
  [[nodiscard]] constexpr std::size_t bytes() const { return int16_offset() + int16.bytes(); }

  /// From the frame to int16 units.
  static float int16_scale(Frame frame) { return int16_norm / static_cast<float>(frame.reach); }
};

}  // namespace starmeans::kmeans
