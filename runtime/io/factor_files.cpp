#include "runtime/io/factor_files.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/io/input.hpp"
#include "runtime/io/npy.hpp"

namespace starmeans::io {

std::string factor_name(std::size_t mode) { return fmt::format("mode{}.npy", mode + 1); }

std::vector<RowStore> read_factors(Runtime& runtime, const Path& folder,
                                   std::span<const std::uint64_t> sizes, unsigned rank,
                                   const Path& scratch_folder) {
  std::vector<RowStore> factors;
  for (std::size_t mode = 0; mode < sizes.size(); ++mode) {
    const Path path = folder / factor_name(mode);
    const Input input(runtime, {&path, 1}, {.scratch_folder = scratch_folder});
    if (input.rows() != sizes[mode] || input.columns() != rank) {
      reject(path, fmt::format("is {} x {}, but mode {} has {} rows, and the rank (-r) is {}",
                               input.rows(), input.columns(), mode + 1, sizes[mode], rank));
    }
    factors.push_back(input.load({0, input.rows()}, Dtype::float64).rows);
  }
  return factors;
}

void write_factor_part(const Path& path, std::uint64_t rows, unsigned rank, Dtype dtype,
                       const cpd::FactorRows& own, bool with_header) {
  const std::string header = npy_header(element_of(dtype), {rows, rank});
  const File file = File::for_writing(path);
  if (with_header) file.write(0, header.data(), header.size());
  const std::uint64_t start = header.size() + own.first * rank * size_of(dtype);
  const std::span<const double> values = own.values.span();
  if (dtype == Dtype::float64) {
    file.write(start, values.data(), values.size_bytes());
  } else {
    constexpr std::size_t piece = std::size_t{1} << 20;
    for (std::size_t first = 0; first < values.size(); first += piece) {
      const auto part = values.subspan(first, std::min(piece, values.size() - first));
      const std::vector<float> narrow(part.begin(), part.end());
      file.write(start + first * sizeof(float), narrow.data(), narrow.size() * sizeof(float));
    }
  }
  file.sync();
}

}  // namespace starmeans::io
