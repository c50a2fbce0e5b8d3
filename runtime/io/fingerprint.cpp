#include "runtime/io/fingerprint.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "runtime/io/row_store.hpp"

namespace starmeans::io {

std::uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

Fingerprint fingerprint(Runtime& runtime, MatrixView rows,
                        const std::function<void(MatrixView)>& after_use) {
  const Ranks& ranks = runtime.ranks();
  Fingerprint all;
  ranks.together([&] {
    const std::vector<std::uint64_t> counts = ranks.gather<std::uint64_t>(rows.rows);
    const std::uint64_t first_row = std::reduce(counts.begin(), counts.begin() + ranks.rank());
    const std::vector<RowRange> tasks = cut_into_tasks({0, rows.rows}, rows.row_bytes());
    std::atomic<std::uint64_t> own = 0;
    runtime.parallel_for(tasks.size(), [&](std::size_t task) {
      const MatrixView slice = rows.slice(tasks[task].first, tasks[task].count);
      const std::size_t row_bytes = slice.row_bytes();
      std::uint64_t sum = 0;
      for (std::size_t row = 0; row < slice.rows; ++row) {
        sum += XXH3_64bits_withSeed(static_cast<const std::byte*>(slice.data) + row * row_bytes,
                                    row_bytes, first_row + tasks[task].first + row);
      }
      own += sum;
      if (after_use) after_use(slice);
    });
    const std::vector<std::uint64_t> sums = ranks.gather(own.load());
    all = {std::reduce(counts.begin(), counts.end()), std::reduce(sums.begin(), sums.end())};
  });
  return all;
}

double fingerprint_seconds(const Runtime& runtime, MatrixView rows) {
  constexpr double per_byte = 0.2e-9;
  constexpr double per_row = 3e-9;
  return static_cast<double>(rows.rows) *
         (per_row + per_byte * static_cast<double>(rows.row_bytes())) /
         std::max(runtime.cpu_workers(), 1);
}

}  // namespace starmeans::io
