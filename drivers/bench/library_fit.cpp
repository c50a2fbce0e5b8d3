// For interfaces.py: times one fit through the shared library, as a user's program would call it.
//
//     library_fit BLOCK.npy START.npy ROWS COLUMNS ITERATIONS GPU_MEMORY

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "include/starmeans/starmeans.hpp"

namespace {

/// The values after a .npy header of the usual 128 bytes.
template <class T>
starmeans::HostArray<T> load(const char* path) {
  constexpr std::size_t header = 128;
  starmeans::HostArray<T> values((std::filesystem::file_size(path) - header) / sizeof(T));
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  file.seekg(header).read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

/// Copies of the block, end to end.
starmeans::HostArray<float> repeat(std::span<const float> block, std::size_t size) {
  starmeans::HostArray<float> values(size);
  std::vector<std::jthread> threads;
  for (std::size_t first = 0; first < size; first += block.size()) {
    threads.emplace_back([=, target = &values[first]] {
      std::copy_n(block.begin(), std::min(block.size(), size - first), target);
    });
  }
  return values;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 7) return 2;
  starmeans::Runtime runtime;
  const auto start = load<double>(argv[2]);
  const std::size_t columns = std::stoul(argv[4]);
  const auto rows = repeat(load<float>(argv[1]).span(), std::stoul(argv[3]) * columns);

  const auto began = std::chrono::steady_clock::now();
  const auto result = starmeans::kmeans::fit(
      runtime, {rows.data(), starmeans::Dtype::float32, rows.size() / columns, columns},
      {.n_clusters = start.size() / columns,
       .start = start.span(),
       .max_iter = static_cast<unsigned>(std::stoul(argv[5])),
       .tol = 0,
       .tuning = {.gpu_memory = std::stoul(argv[6])}});
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  std::printf("%.9f %.17g\n", took.count(), result.inertia);
  return 0;
}
