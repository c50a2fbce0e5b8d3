#include "tests/support/public_data.hpp"

#include <zlib.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "tests/support/runtime.hpp"

namespace starmeans::test {
namespace {

std::string folder(const char* variable, const char* fallback) {
  const char* value = std::getenv(variable);
  return std::string(value != nullptr ? value : fallback) + '/';
}

}  // namespace

std::string public_path(const std::string& name) {
  return folder("STARMEANS_TEST_DATA", STARMEANS_DEFAULT_TEST_DATA) + name;
}

std::optional<Matrix> public_csv(const std::string& name, std::size_t columns) {
  std::ifstream file(public_path(name));
  if (!on_every_rank(file.is_open())) return std::nullopt;
  Matrix matrix{columns, {}};
  for (std::string line; std::getline(file, line);) {
    std::istringstream cells(line);
    std::string cell;
    for (std::size_t column = 0; column < columns; ++column) {
      std::getline(cells, cell, ',');
      matrix.values.push_back(std::stod(cell));
    }
  }
  return matrix;
}

std::optional<Matrix> fashion_mnist() {
  constexpr int header_bytes = 16;
  constexpr int pixels = 28 * 28;
  constexpr int total_bytes = header_bytes + 60000 * pixels;
  const std::string path = folder("STARMEANS_FASHION_MNIST", "/usr/share/datasets/fashion-mnist") +
                           "train-images-idx3-ubyte.gz";
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!on_every_rank(file != nullptr)) return std::nullopt;
  std::vector<std::uint8_t> bytes(total_bytes);
  if (gzread(file.get(), bytes.data(), total_bytes) != total_bytes) {
    throw std::runtime_error(path + " is cut short");
  }
  return Matrix{pixels, {bytes.begin() + header_bytes, bytes.end()}};
}

}  // namespace starmeans::test
