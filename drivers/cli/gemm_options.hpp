#pragma once

#include <optional>

#include "drivers/cli/commands.hpp"
#include "runtime/gemm/gemm.hpp"
#include "runtime/io/input.hpp"

namespace starmeans::cli {

struct MatrixOptions {
  io::Path path;
  io::InputOptions input;
  bool transposed = false;
};

struct GemmOptions {
  MatrixOptions a;
  MatrixOptions b;
  MatrixOptions c;  ///< Its path is empty if there is none.
  io::Path output;
  gemm::Parameters parameters;
  bool quiet = false;
};

/// Fills the options, or returns the help if that was asked for.
std::optional<Reply> parse_options(const Arguments& arguments, GemmOptions& options);

}  // namespace starmeans::cli
