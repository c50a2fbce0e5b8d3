#include "runtime/io/input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/io/array_reader.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::io {
namespace {

Shard open_shard(const Path& path, const InputOptions& options, int ranks) {
  Shard shard;
  shard.source = Source::on_each_of(ranks, path, options.scratch_folder);
  if (const auto array = array_layout(path, shard.source.head(), shard.source.size(), options.raw,
                                      options.columns)) {
    if (options.table.columns || options.table.weight_column) {
      reject(path, "is binary, and --columns and --weight-column are for text tables");
    }
    shard.array = *array;
  } else {
    shard.text = shard.source.map();
    shard.table.emplace(path, shard.text.bytes(), options.table);
  }
  return shard;
}

void read_part(const Part& part, Dtype dtype, std::byte* out, double* weights) {
  const Shard& shard = *part.shard;
  const RowRange rows = part.rows_in_file();
  if (shard.table) {
    shard.table->read(rows, reinterpret_cast<double*>(out), weights);
    shard.release(part.piece);
  } else {
    read_array_rows(shard.source, shard.array, rows.first, rows.count, dtype, out);
  }
}

}  // namespace

Input::Input(Runtime& runtime, std::span<const Path> files, const InputOptions& options)
    : runtime_(runtime), shards_(files.size()) {
  const Ranks& ranks = runtime.ranks();
  ranks.together([&] {
    runtime.parallel_for(files.size(), [&](std::size_t file) {
      shards_[file] = open_shard(files[file], options, ranks.size());
    });
  });
  std::uint64_t bytes = 0;
  for (const Shard& shard : shards_) bytes += shard.source.size();
  require_same_size(ranks, files.front(), bytes);
  // Mapping the text anew for each pass costs a fifth of the time. Its rows take at most 4 times
  // its size, or 8 while they are standardized, so a small text can stay beside them.
  for (Shard& shard : shards_) shard.releases_text = bytes > options.memory / 32;
  count_table_rows();
  join_shards(options.columns.least == 0);
}

void Input::count_table_rows() {
  std::vector<std::pair<const Shard*, std::size_t>> pieces;
  for (const Shard& shard : shards_) {
    for (std::size_t piece = 0; shard.table && piece < shard.table->pieces(); ++piece) {
      pieces.emplace_back(&shard, piece);
    }
  }
  if (pieces.empty()) return;
  const Ranks& ranks = runtime_.ranks();
  const RowRange share = share_of(pieces.size(), ranks);
  std::vector<PieceScan> scans(share.count);
  ranks.together([&] {
    runtime_.parallel_for(share.count, [&](std::size_t task) {
      const auto [shard, piece] = pieces[share.first + task];
      scans[task] = shard->table->scan(piece);
      shard->release(piece);
    });
  });
  scans = ranks.join<PieceScan>(scans);
  ranks.together([&] {
    std::span<const PieceScan> rest = scans;
    for (Shard& shard : shards_) {
      if (!shard.table) continue;
      shard.table->index(rest.first(shard.table->pieces()));
      rest = rest.subspan(shard.table->pieces());
    }
  });
}

void Input::join_shards(bool may_be_empty) {
  std::uint64_t row = 0;
  for (Shard& shard : shards_) {
    shard.rows = {row, shard.table ? shard.table->rows() : shard.array.rows};
    row = shard.rows.end();
  }
  if (row == 0) {
    if (may_be_empty && table() == nullptr) return;
    reject(shards_.front().source.path(),
           shards_.size() == 1 ? "has no rows" : "has no rows, and nor has any other input file");
  }
  leader_ = static_cast<std::size_t>(&shard_of(0) - shards_.data());
  if (table() == nullptr) dtype_ = traits_of(shards_[leader_].array.element).in_memory;
  for (const Shard& shard : shards_) {
    if (shard.rows.count == 0) continue;
    check_like_leader(shard);
    dtype_ = common_dtype(dtype_, traits_of(shard.array.element).in_memory);
  }
}

void Input::check_like_leader(const Shard& shard) const {
  const Path& path = shard.source.path();
  const std::string leader = shards_[leader_].source.path();
  if (shard.table.has_value() != (table() != nullptr)) {
    reject(path,
           fmt::format("cannot be joined to {}: one is a text table, the other binary", leader));
  }
  const auto width = [](const Shard& of) {
    return of.table ? of.table->layout().names.size() : of.columns();
  };
  if (width(shard) != width(shards_[leader_])) {
    reject(path, fmt::format("has {} columns, but {} has {}; all files must have the same",
                             width(shard), leader, width(shards_[leader_])));
  }
  if (!shard.table) return;
  const std::vector<std::string>& names = table()->layout().names;
  const auto [own, other] = std::ranges::mismatch(shard.table->layout().names, names, same_name);
  if (other != names.end()) {
    reject(path, fmt::format("column {} is {} here, but {} in {}; all tables must have the same",
                             other - names.begin() + 1, shown(*own), shown(*other), leader));
  }
  if (shard.table->selection().columns != table()->selection().columns) {
    reject(path,
           fmt::format("--columns picks other columns here than in {}; give numbers", leader));
  }
}

const Table* Input::table() const {
  const std::optional<Table>& table = shards_[leader_].table;
  return table ? &*table : nullptr;
}

std::vector<std::string> Input::column_names() const {
  std::vector<std::string> names;
  if (table() == nullptr) return names;
  for (const std::size_t column : table()->selection().columns) {
    names.push_back(table()->layout().names[column]);
  }
  return names;
}

const Shard& Input::shard_of(std::uint64_t row) const {
  return *std::ranges::upper_bound(shards_, row, {},
                                   [](const Shard& shard) { return shard.rows.end(); });
}

std::string Input::name_row(std::uint64_t row) const {
  const Shard& shard = shard_of(row);
  row -= shard.rows.first;
  return fmt::format("{}, {} {}", shard.source.path().string(), shard.table ? "line" : "row",
                     shard.table ? shard.table->line_of(row) : row);
}

std::vector<Part> Input::parts(RowRange rows) const {
  std::vector<Part> parts;
  for (const Shard& shard : shards_) {
    if (!shard.table) {
      for (const RowRange task : cut_into_tasks(shard.rows.within(rows), shard.array.row_bytes())) {
        parts.push_back({&shard, task, 0});
      }
      continue;
    }
    for (std::size_t piece = 0; piece < shard.table->pieces(); ++piece) {
      const RowRange in_file = shard.table->rows_of_piece(piece);
      const RowRange task = rows.within({shard.rows.first + in_file.first, in_file.count});
      if (task.count > 0) parts.push_back({&shard, task, piece});
    }
  }
  return parts;
}

LoadedRows Input::load(RowRange rows, Dtype dtype, const Storage& storage) const {
  LoadedRows loaded;
  runtime_.ranks().together([&] {
    const MatrixView shape{.dtype = dtype, .rows = rows.count, .columns = columns()};
    const std::vector<Part> tasks = parts(rows);
    if (shape.bytes() > storage.memory && tasks.front().shard == tasks.back().shard) {
      const Shard& shard = *tasks.front().shard;
      if (!shard.table && shard.array.is_native(dtype) &&
          shard.array.offset % size_of(dtype) == 0) {
        const std::uint64_t skipped = (rows.first - shard.rows.first) * shape.row_bytes();
        loaded.rows = RowStore(shard.source.map(), shard.array.offset + skipped, shape);
        return;
      }
    }
    const bool weighted = table() != nullptr && table()->selection().weight;
    if (weighted) loaded.weights = HostArray<double>(rows.count);
    std::vector<RowRange> ranges(tasks.size());
    std::ranges::transform(tasks, ranges.begin(), &Part::rows);
    loaded.rows = RowStore(runtime_, shape, storage, ranges, [&](std::size_t task, std::byte* out) {
      read_part(tasks[task], dtype, out,
                weighted ? &loaded.weights[ranges[task].first - rows.first] : nullptr);
    });
  });
  return loaded;
}

}  // namespace starmeans::io
