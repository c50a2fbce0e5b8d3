#include "runtime/io/matrix_input.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/io/array_reader.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::io {
namespace {

using gemm::Range;

template <class T>
constexpr Dtype dtype_of = std::is_same_v<T, float> ? Dtype::float32 : Dtype::float64;

/// Reads `columns` of some rows of one file. Where a row can only be read whole, it is cut after.
template <class T>
void read_part(const Part& part, Range columns, T* out) {
  const Shard& shard = *part.shard;
  const RowRange rows = part.rows_in_file();
  if (!shard.table && !shard.array.width_before_rows) {
    return read_array_block(shard.source, shard.array, rows.first, rows.count, columns.first,
                            columns.count, dtype_of<T>, reinterpret_cast<std::byte*>(out));
  }
  std::vector<T> whole(rows.count * shard.columns());
  if (!shard.table) {
    read_array_rows(shard.source, shard.array, rows.first, rows.count, dtype_of<T>,
                    reinterpret_cast<std::byte*>(whole.data()));
  } else if constexpr (std::is_same_v<T, double>) {
    shard.table->read(rows, whole.data(), nullptr);
    shard.release(part.piece);
  }
  for (std::size_t row = 0; row < rows.count; ++row) {
    std::copy_n(&whole[row * shard.columns() + columns.first], columns.count,
                out + row * columns.count);
  }
}

/// A column-major file is the row-major file of the transpose.
template <class T>
Block<T> read_by_columns(Runtime& runtime, const Shard& shard, Range rows, Range columns) {
  ArrayLayout layout = shard.array;
  std::swap(layout.rows, layout.columns);
  layout.column_major = false;
  Block<T> block(rows.count, columns.count, gemm::Order::column_major);
  const std::vector<RowRange> tasks = cut_into_tasks({0, columns.count}, rows.count * sizeof(T));
  runtime.parallel_for(tasks.size(), [&](std::size_t task) {
    read_array_block(shard.source, layout, columns.first + tasks[task].first, tasks[task].count,
                     rows.first, rows.count, dtype_of<T>,
                     reinterpret_cast<std::byte*>(&block.view(0, tasks[task].first)));
  });
  return block;
}

}  // namespace

MatrixInput::MatrixInput(Runtime& runtime, const Path& path, InputOptions options, bool transposed)
    : runtime_(runtime), transposed_(transposed) {
  const Ranks& ranks = runtime.ranks();
  ranks.together([&] {
    files_ = list_files({&path, 1}, options.raw.has_value(), {}).files;
    // A pipe can be opened only once, so its name alone says whether it is read here.
    const bool by_name =
        files_.size() == 1 && is_one_of(extension_of(files_.front()), {".mtx", ".mm"});
    const bool is_plain = std::filesystem::is_regular_file(path) && !options.raw &&
                          lower_case(path.extension().string()) != ".gz";
    if (!by_name && !is_plain) return;
    const Source source = Source::on_each_of(ranks.size(), files_.front(), options.scratch_folder);
    if (by_name || is_matrix_market(source.head())) open_market(source);
  });
  if (!market_) {
    // In a bare grid of numbers, a first column that counts up is data like any other.
    const TableOptions strict = options.table;
    options.table.allow_identifiers = true;
    options.table.allow_non_finite = true;
    options.columns = {0, gemm::max_stride};
    input_.emplace(runtime, files_, options);
    rows_ = input_->rows();
    columns_ = input_->columns();
    ranks.together([&] {
      for (const Shard& shard : input_->shards()) {
        if (!shard.table) continue;
        if (is_matrix_market(shard.text.bytes())) {
          reject(shard.source.path(), "is a Matrix Market file; give it by itself, named .mtx");
        }
        // With names, the usual rules refuse a column of row labels.
        if (shard.table->layout().has_header)
          Table(shard.source.path(), shard.text.bytes(), strict);
      }
    });
  }
  const auto shapes = ranks.gather(std::array{rows_, columns_});
  if (std::ranges::count(shapes, shapes.front()) != ranks.size()) {
    reject(path, "has another shape on some ranks; all ranks must see the same files");
  }
}

void MatrixInput::open_market(const Source& source) {
  market_.emplace(source.path(), source.map());
  rows_ = market_->rows();
  columns_ = market_->columns();
}

bool MatrixInput::is_single_precision() const {
  return input_ && std::ranges::all_of(input_->shards(), [](const Shard& shard) {
           const Element element = shard.array.element;
           return !shard.table && (shard.rows.count == 0 || element == Element::float32 ||
                                   element == Element::float16 || element == Element::bfloat16);
         });
}

template <class T>
Block<T> MatrixInput::read(Range rows, Range columns) const {
  Block<T> block;
  runtime_.ranks().together(
      [&] { block = transposed_ ? read_stored<T>(columns, rows) : read_stored<T>(rows, columns); });
  if (transposed_) block.view = block.view.transposed();
  return block;
}

template <class T>
Block<T> MatrixInput::read_stored(Range rows, Range columns) const {
  if constexpr (std::is_same_v<T, double>) {
    if (market_) {
      Block<T> block(rows.count, columns.count, gemm::Order::column_major);
      const Awake awake(runtime_);
      market_->read(runtime_, rows, columns, block.view);
      return block;
    }
  }
  if (rows.count == 0 || columns.count == 0) return {rows.count, columns.count};
  const Shard& first = input_->shards().front();
  if (files_.size() == 1 && first.array.column_major &&
      first.array.element == element_of(dtype_of<T>)) {
    return read_by_columns<T>(runtime_, first, rows, columns);
  }
  Block<T> block(rows.count, columns.count);
  const std::vector<Part> parts = input_->parts({rows.first, rows.count});
  runtime_.parallel_for(parts.size(), [&](std::size_t part) {
    read_part(parts[part], columns, &block.view(parts[part].rows.first - rows.first, 0));
  });
  return block;
}

template Block<float> MatrixInput::read(Range, Range) const;
template Block<double> MatrixInput::read(Range, Range) const;

}  // namespace starmeans::io
