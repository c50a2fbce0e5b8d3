#include "runtime/io/matrix_output.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <system_error>

#include "runtime/core/error.hpp"
#include "runtime/io/npy.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::io {
namespace {

namespace fs = std::filesystem;

bool is_still_at(const File& file, const Path& path) {
  struct stat held{};
  struct stat named{};
  return fstat(file.descriptor(), &held) == 0 && lstat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

}  // namespace

MatrixOutput::MatrixOutput(Runtime& runtime, const Path& path) : runtime_(runtime), given_(path) {
  runtime.ranks().together([&] {
    if (lower_case(path.extension().string()) != ".npy") {
      reject(path, "the result is a .npy file; give -o a name that ends so");
    }
    std::error_code error;
    path_ = fs::weakly_canonical(fs::absolute(path), error);
    if (error) reject(path, "cannot write here: " + error.message());
    partial_ = path_.parent_path() / fmt::format(".{}.partial", path_.filename().string());
    if (fs::exists(path_, error) && !fs::is_regular_file(path_, error)) {
      reject(path, "is not a plain file; give -o another name");
    }
    const bool is_writable = access((path_.parent_path() / ".").c_str(), W_OK) == 0 &&
                             (access(path_.c_str(), W_OK) == 0 || errno == ENOENT);
    if (!is_writable) {
      reject(path, fmt::format("cannot write here: {}; give -o a place that exists and is writable",
                               std::generic_category().message(errno)));
    }
  });
}

void MatrixOutput::protect(std::span<const Path> inputs) const {
  runtime_.ranks().together([&] {
    if (is_among(path_.parent_path(), inputs)) {
      reject(given_, "would become part of the input in its folder; give -o another folder");
    }
    if (is_among(path_, inputs) || is_among(partial_, inputs)) {
      reject(given_, "is also an input, which the result would replace; give -o another name");
    }
  });
}

/// The name is always the same, so that a run takes over what a killed one left.
File MatrixOutput::claim_partial() const {
  std::error_code missing;
  if (!fs::is_regular_file(fs::symlink_status(partial_, missing))) fs::remove(partial_, missing);
  File file = File::for_writing(partial_);
  if (!file.try_lock() || !is_still_at(file, partial_)) {
    reject(given_, "another run is writing it; wait for that, or give -o another name");
  }
  fs::resize_file(partial_, 0);
  return file;
}

template <class T>
void MatrixOutput::write(gemm::Matrix<const T> block, gemm::Range rows, gemm::Range columns) const {
  const Ranks& ranks = runtime_.ranks();
  std::size_t height = 0;
  std::size_t width = 0;
  for (const auto& [last_row, last_column] : ranks.gather(std::array{rows.end(), columns.end()})) {
    height = std::max(height, last_row);
    width = std::max(width, last_column);
  }
  const std::string header =
      npy_header(std::is_same_v<T, float> ? Element::float32 : Element::float64, {height, width});

  std::optional<File> lock;
  try {
    ranks.on_first_rank([&] { lock.emplace(claim_partial()).append(header); });
    ranks.together([&] {
      if (!fs::exists(partial_)) {
        reject(given_, fmt::format("rank {} cannot see this folder; give -o one that all share",
                                   ranks.rank()));
      }
      const File file = File::for_writing(partial_);
      const bool is_one_run = columns.count == width && !block.has_gaps();
      const std::size_t run = is_one_run ? rows.count : 1;
      for (std::size_t row = 0; row < rows.count && columns.count > 0; row += run) {
        file.write(header.size() + ((rows.first + row) * width + columns.first) * sizeof(T),
                   &block(row, 0), run * columns.count * sizeof(T));
      }
      file.sync();
    });
    ranks.together([&] {
      if (!lock) return;
      std::error_code missing;
      const fs::file_status old = fs::status(path_, missing);
      if (fs::exists(old)) fs::permissions(partial_, old.permissions(), missing);
      fs::rename(partial_, path_);
    });
  } catch (...) {
    std::error_code gone;
    if (lock) fs::remove(partial_, gone);
    throw;
  }
}

template void MatrixOutput::write(gemm::Matrix<const float>, gemm::Range, gemm::Range) const;
template void MatrixOutput::write(gemm::Matrix<const double>, gemm::Range, gemm::Range) const;

}  // namespace starmeans::io
