#include "codelets/kmeans/pack.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/core/task.hpp"
#include "tests/support/inputs.hpp"
#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

using kmeans::shadow_tile_rows;
using kmeans::ShadowTerms;

/// One tile of a shadow, in host memory.
struct Tile {
  explicit Tile(std::uint32_t columns) : bytes(kmeans::shadow_tile(columns).bytes()) {}

  ShadowTerms& terms(std::size_t row) { return reinterpret_cast<ShadowTerms*>(bytes.data())[row]; }
  Float16& at(std::size_t row, std::size_t column) {
    auto* const values = reinterpret_cast<Float16*>(&terms(shadow_tile_rows));
    return values[(column / 8 * shadow_tile_rows + row) * 8 + column % 8];
  }

  std::vector<std::byte> bytes;
};

Tile packed_and_unpacked(const Tile& tile, std::uint32_t columns) {
  const Awake awake(runtime());
  const kmeans::RowShape shape{.count = shadow_tile_rows, .columns = columns};
  Tile result(columns);
  Data<const std::byte> before{std::span(tile.bytes)};
  auto packed = Data<std::byte>::temporary(kmeans::packed_tile_bytes(columns));
  Data<std::byte> after{std::span(result.bytes)};
  submit<kmeans::PackShadow>(Place{0}, shape, before, packed);
  submit<kmeans::UnpackShadow>(Place{0}, shape, packed, after);
  after.send_home();
  return result;
}

/// Row 0 is zero, and the others reach from subnormal sizes up to 2^10.
Tile random_tile(std::uint32_t columns) {
  Random random(columns);
  Tile tile(columns);
  for (std::size_t row = 1; row < shadow_tile_rows; ++row) {
    tile.terms(row).error = row % 2 == 0 ? 0 : 0x1p-12F;
    for (std::size_t column = 0; column < columns; ++column) {
      const std::size_t magnitude = random.below((1 + row % 25) << 10);
      tile.at(row, column).bits = static_cast<std::uint16_t>(magnitude | random.below(2) << 15);
    }
  }
  return tile;
}

TEST(PackedShadows, AddWhatTheyLoseToTheError) {
  if (runtime().gpus() == 0) GTEST_SKIP() << "needs a GPU";
  for (const std::uint32_t columns : {3, 100, 777}) {
    Tile before = random_tile(columns);
    Tile after = packed_and_unpacked(before, columns);
    for (std::size_t row = 0; row < shadow_tile_rows; ++row) {
      double largest = 0;
      double squared_norm = 0;
      double squared_change = 0;
      for (std::size_t column = 0; column < kmeans::padded_columns(columns); ++column) {
        const double old_value = value_of(before.at(row, column));
        const double value = value_of(after.at(row, column));
        largest = std::max(largest, std::abs(old_value));
        squared_norm += value * value;
        squared_change += (value - old_value) * (value - old_value);
      }
      const double change = std::sqrt(squared_change);
      const double error = before.terms(row).error + change;
      EXPECT_LE(change, largest * 0x1p-10 * std::sqrt(columns));
      EXPECT_GE(after.terms(row).error, error);
      EXPECT_LE(after.terms(row).error, error * 1.0001 + 0x1p-30);
      EXPECT_FLOAT_EQ(after.terms(row).squared_norm, static_cast<float>(squared_norm));
    }
  }
}

}  // namespace
}  // namespace starmeans::test
