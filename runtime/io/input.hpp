#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/host_array.hpp"
#include "runtime/core/runtime.hpp"
#include "runtime/io/array_layout.hpp"
#include "runtime/io/row_store.hpp"
#include "runtime/io/source.hpp"
#include "runtime/io/table.hpp"

namespace starmeans::io {

struct InputOptions {
  std::optional<RawShape> raw{};
  TableOptions table{};
  Path scratch_folder{};
  std::size_t memory = Storage{}.memory;
  /// Of arrays. One that may have no columns may also have no rows.
  ColumnLimits columns{};
};

/// One input file: an array or a table.
struct Shard {
  Source source;
  RowRange rows;  ///< Numbered over all files.
  ArrayLayout array;
  Mapping text;
  std::optional<Table> table;
  bool releases_text = false;

  /// Says that a piece of the table has been read.
  void release(std::size_t piece) const {
    if (releases_text) text.release(table->text_of_piece(piece));
  }
  [[nodiscard]] std::size_t columns() const {
    return table ? table->selection().columns.size() : array.columns;
  }
};

/// Rows of one file that one task handles.
struct Part {
  const Shard* shard;
  RowRange rows;      ///< Numbered over all files.
  std::size_t piece;  ///< Of a table.

  [[nodiscard]] RowRange rows_in_file() const {
    return {rows.first - shard->rows.first, rows.count};
  }
};

struct LoadedRows {
  RowStore rows;
  HostArray<double> weights;  ///< From the weight column, if there is one.
};

/// Files whose rows count as one matrix. Construction and `load` are collective.
class Input {
 public:
  /// Reads the headers, and counts the rows of tables. Empty input is refused by default.
  Input(Runtime& runtime, std::span<const Path> files, const InputOptions& options);

  [[nodiscard]] std::uint64_t rows() const { return shards_.back().rows.end(); }
  [[nodiscard]] std::size_t columns() const { return shards_[leader_].columns(); }
  /// The narrowest type that holds the values of every file.
  [[nodiscard]] Dtype dtype() const { return dtype_; }
  [[nodiscard]] std::span<const Shard> shards() const { return shards_; }
  /// The first table that has rows, whose columns all others share; null for arrays.
  [[nodiscard]] const Table* table() const;
  /// The names of the selected columns of tables; none for arrays.
  [[nodiscard]] std::vector<std::string> column_names() const;

  /// "emb_3.npy, row 17", counted from 0, or "shops.csv, line 19".
  [[nodiscard]] std::string name_row(std::uint64_t row) const;
  [[nodiscard]] std::vector<Part> parts(RowRange rows) const;

  /// Reads this rank's `rows` as `dtype`, which is float64 or the input's own.
  [[nodiscard]] LoadedRows load(RowRange rows, Dtype dtype, const Storage& storage = {}) const;

 private:
  void count_table_rows();
  void join_shards(bool may_be_empty);
  void check_like_leader(const Shard& shard) const;
  [[nodiscard]] const Shard& shard_of(std::uint64_t row) const;

  Runtime& runtime_;
  std::vector<Shard> shards_;
  std::size_t leader_ = 0;  ///< The first shard that has rows.
  Dtype dtype_ = Dtype::float64;
};

}  // namespace starmeans::io
