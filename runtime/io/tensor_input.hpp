#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/core/runtime.hpp"
#include "runtime/cpd/tensor.hpp"
#include "runtime/io/row_store.hpp"
#include "runtime/io/source.hpp"

namespace starmeans::io {

struct TensorOptions {
  Path scratch_folder{};  ///< The job's own, which all ranks share.
  /// A mode with more rows is refused, since its factor would not fit in memory.
  std::uint64_t most_rows = cpd::max_size;
  std::size_t piece_bytes = std::size_t{1} << 20;  ///< Of the text that one task parses.
};

struct TensorShare {
  cpd::Tensor tensor;
  RowRange nonzeros{};      ///< This rank's, numbered in the order of the file.
  std::uint64_t total = 0;  ///< In the file, duplicates included.
  bool zero_based = false;
};

/// Collective. Reads this rank's share of a FROSTT .tns file, or of SPLATT's binary form of one.
TensorShare read_tensor(Runtime& runtime, const Path& path, const TensorOptions& options = {});

bool is_binary_tensor(const Source& source);
TensorShare read_binary_tensor(Runtime& runtime, const Source& source, std::uint64_t most_rows);

}  // namespace starmeans::io
