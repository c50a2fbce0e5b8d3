#pragma once

#include <span>

#include "codelets/gemm/matrix.hpp"
#include "runtime/core/runtime.hpp"
#include "runtime/io/file.hpp"

namespace starmeans::io {

/// A .npy file of which each rank writes a block. It is written under a hidden name, and replaces
/// what was there in one step. All of its functions are collective.
class MatrixOutput {
 public:
  /// Refuses at once a place that cannot be written.
  MatrixOutput(Runtime& runtime, const Path& path);

  /// With its links resolved.
  [[nodiscard]] const Path& path() const { return path_; }

  /// Refuses if the result would replace one of these files, or lie in one of these folders.
  void protect(std::span<const Path> inputs) const;

  /// `block` is row-major, and holds `rows` and `columns` of a matrix that the ranks' blocks cover.
  template <class T>
  void write(gemm::Matrix<const T> block, gemm::Range rows, gemm::Range columns) const;

 private:
  [[nodiscard]] File claim_partial() const;

  Runtime& runtime_;
  Path given_;
  Path path_;
  Path partial_;
};

}  // namespace starmeans::io
