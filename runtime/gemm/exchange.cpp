#include "runtime/gemm/exchange.hpp"

#include <algorithm>
#include <vector>

#include "codelets/portable.hpp"

namespace starmeans::gemm {

using collective::Description;

Exchange::Exchange(const Bands& bands, Grid grid, collective::Scalar scalar)
    : bands_(bands), grid_(grid), scalar_(scalar) {
  // Pieces keep the buffers under the size of a band, but each costs another pass over B.
  constexpr std::size_t most_pieces = 4;
  std::size_t rows = 0;
  for (const Band& band : bands.of_rank) rows = std::max(rows, band.rows.count);
  const bool is_vast = rows * bands.shape.k * size_of(scalar) > (std::size_t{1} << 30);
  const std::size_t pieces = std::clamp<std::size_t>(rows / (is_vast ? 256 : 2048), 1, most_pieces);
  piece_rows_ = ceil_div(rows, pieces);
  turns_ = pieces * static_cast<std::size_t>(grid.columns);
}

const Band& Exchange::band(int row, int column) const {
  return bands_.of_rank[static_cast<std::size_t>(rank_at(row, column))];
}

int Exchange::sender_of(std::size_t piece) const { return static_cast<int>(piece) % grid_.columns; }

Range Exchange::rows_of(std::size_t piece, int row) const {
  const Range all = band(row, sender_of(piece)).rows;
  const Range part =
      sized_part(all.count, piece_rows_, piece / static_cast<std::size_t>(grid_.columns));
  return {all.first + part.first, part.count};
}

std::size_t Exchange::piece_in(std::size_t turn, int column) {
  const auto own = static_cast<std::size_t>(column);
  if (turn == 0) return own;
  return turn <= own ? turn - 1 : turn;
}

std::size_t Exchange::columns_above(int row, int column, int own_row) const {
  std::size_t columns = 0;
  for (int above = 0; above < row; ++above) {
    if (above != own_row) columns += band(above, column).columns.count;
  }
  return columns;
}

std::size_t Exchange::rows_above(int row, std::size_t piece, int own_row) const {
  std::size_t rows = 0;
  for (int above = 0; above < row; ++above) {
    if (above != own_row) rows += rows_of(piece, above).count;
  }
  return rows;
}

Description Exchange::blank() const { return {grid_.rows * grid_.columns, scalar_}; }

Description Exchange::bands_of_b() const {
  Description description = blank();
  const std::size_t inner = bands_.shape.k;
  for (int column = 0; column < grid_.columns; ++column) {
    for (int from = 0; from < grid_.rows; ++from) {
      const std::size_t count = inner * band(from, column).columns.count;
      for (int to = 0; to < grid_.rows; ++to) {
        if (to == from || count == 0) continue;
        description.multicast(rank_at(from, column), {0}, rank_at(to, column),
                              {1, inner * columns_above(from, column, to)}, count);
      }
    }
  }
  return description;
}

Description Exchange::piece_of_a(std::size_t piece) const {
  Description description = blank();
  const int sender = sender_of(piece);
  for (int row = 0; row < grid_.rows; ++row) {
    std::vector<int> receivers;
    for (int column = 0; column < grid_.columns; ++column) {
      if (column != sender) receivers.push_back(rank_at(row, column));
    }
    const std::size_t count = rows_of(piece, row).count * bands_.shape.k;
    if (receivers.empty() || count == 0) continue;
    description.multicast(rank_at(row, sender), {0}, receivers, {1}, count);
  }
  return description;
}

Description Exchange::blocks_of_c(std::size_t turn) const {
  Description description = blank();
  for (int column = 0; column < grid_.columns; ++column) {
    const std::size_t piece = piece_in(turn, column);
    for (int from = 0; from < grid_.rows; ++from) {
      const std::size_t rows = rows_of(piece, from).count;
      for (int to = 0; to < grid_.rows; ++to) {
        const std::size_t columns = band(to, column).columns.count;
        if (to == from || rows * columns == 0) continue;
        description.multicast(rank_at(from, column), {0, rows * columns_above(to, column, from)},
                              rank_at(to, column), {1, rows_above(from, piece, to) * columns},
                              rows * columns);
      }
    }
  }
  return description;
}

}  // namespace starmeans::gemm
