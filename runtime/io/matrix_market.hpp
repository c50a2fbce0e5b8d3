#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "codelets/gemm/matrix.hpp"
#include "codelets/operands.hpp"
#include "runtime/io/lines.hpp"

namespace starmeans::io {

/// Whether a text begins with Matrix Market's banner.
bool is_matrix_market(std::string_view text);

/// A Matrix Market file in someone else's memory: array or coordinate; real, integer or pattern;
/// general, symmetric or skew-symmetric.
class MatrixMarket {
 public:
  static constexpr std::size_t default_piece_bytes = std::size_t{1} << 22;

  /// Reads the banner and the sizes.
  MatrixMarket(Path path, std::string_view text, std::size_t piece_bytes = default_piece_bytes);

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return columns_; }

  /// Adds the entries of a block to `zeros`, which has its shape. Entries that a coordinate file
  /// repeats add up.
  void read(Spread spread, gemm::Range rows, gemm::Range columns, gemm::Matrix<double> zeros) const;

 private:
  enum class Symmetry : std::uint8_t { general, symmetric, skew };
  struct Piece;
  struct Block;

  void read_banner(Lines& lines);
  void read_sizes(Lines& lines);
  void read_array(const Piece& piece, const Block& block) const;
  void read_coordinates(const Block& block) const;
  /// The first row that an array stores of a column.
  [[nodiscard]] std::size_t top_of(std::size_t column) const;
  void check_count(std::uint64_t found) const;

  Path path_;
  std::string_view body_;
  std::uint64_t lines_before_body_ = 0;
  std::size_t piece_bytes_;
  bool has_coordinates_ = false;
  bool is_pattern_ = false;
  Symmetry symmetry_ = Symmetry::general;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  std::uint64_t entries_ = 0;
};

}  // namespace starmeans::io
