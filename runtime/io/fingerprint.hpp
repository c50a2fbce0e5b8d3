#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "codelets/matrix.hpp"
#include "runtime/core/runtime.hpp"

namespace starmeans::io {

/// XXH3, 64 bits.
std::uint64_t checksum(std::span<const std::byte> bytes);

struct Fingerprint {
  std::uint64_t rows = 0;  ///< Over all ranks.
  /// The sum of the rows' checksums, each seeded with the row's number over all ranks. So it
  /// depends on every value and on the order of the rows, but not on who holds them.
  std::uint64_t checksum = 0;
};

/// Collective. `after_use` gets each slice of the rows that is done with.
Fingerprint fingerprint(Runtime& runtime, MatrixView rows,
                        const std::function<void(MatrixView)>& after_use = {});

/// About how long this rank's part of that takes, for rows that are in memory.
double fingerprint_seconds(const Runtime& runtime, MatrixView rows);

}  // namespace starmeans::io
