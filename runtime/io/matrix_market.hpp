#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "codelets/gemm/matrix.hpp"
#include "runtime/io/text_share.hpp"

namespace starmeans::io {

/// Whether a text begins with Matrix Market's banner.
bool is_matrix_market(std::string_view text);

/// A Matrix Market file: array or coordinate; real, integer or pattern;
/// general, symmetric or skew-symmetric.
class MatrixMarket {
 public:
  /// Reads the banner and the sizes.
  MatrixMarket(Path path, Mapping mapping,
               std::size_t piece_bytes = TextShare::default_piece_bytes);

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return columns_; }

  /// Collective, within Ranks::together. Adds the entries of a band to `zeros`, which has its
  /// shape. The ranks' bands follow one another and cover the matrix. Each rank parses a share of
  /// the file and hands on what is for the others. Entries that a coordinate file repeats add up.
  void read(Runtime& runtime, gemm::Range rows, gemm::Range columns,
            gemm::Matrix<double> zeros) const;

 private:
  enum class Symmetry : std::uint8_t { general, symmetric, skew };
  class Dealer;

  void read_banner(Lines& lines);
  void read_sizes(Lines& lines);
  void read_array(Lines lines, std::uint64_t entries_before, Dealer& dealer) const;
  void read_coordinates(Lines lines, Dealer& dealer) const;
  /// The first row that an array stores of a column.
  [[nodiscard]] std::size_t top_of(std::size_t column) const;
  void check_count(std::uint64_t found) const;

  Path path_;
  Mapping mapping_;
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
