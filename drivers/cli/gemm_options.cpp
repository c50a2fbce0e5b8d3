#include "drivers/cli/gemm_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "drivers/cli/flags.hpp"
#include "drivers/cli/options.hpp"
#include "runtime/core/error.hpp"
#include "runtime/io/numbers.hpp"

namespace starmeans::cli {
namespace {

constexpr std::string_view introduction = R"(Usage:
  [mpirun -np P] starmeans gemm A B -o C.npy [OPTION...]

Writes alpha op(A) op(B) + beta C. Each matrix is a file, or a folder of files that hold its rows:
.npy, Matrix Market (.mtx), .fvecs, .fbin and the like, raw numbers, or a text table, any of them
with gzip. The product is float32 if all are float32 or narrower floats, and float64 otherwise.

Examples:
  starmeans gemm embeddings/ projection.npy -o projected.npy
  starmeans gemm x.npy x.npy --transpose-a --check -o gram.npy
  starmeans gemm a.mtx b.csv --alpha -1 --c c.npy -o residual.npy
)";

double number_in(const Value& value) {
  const std::optional<double> number = io::parse_number(value.text, {});
  if (!number) value.refuse("a finite number, such as -1 or 2.5e-3");
  return *number;
}

Flags product_flags(GemmOptions& options, std::optional<double>& beta) {
  gemm::Parameters& parameters = options.parameters;
  Flags flags("Options");
  flags.add(
      "output,o", "FILE", "The .npy file for the result.",
      [&](const Value& v) { options.output = v.text; }, true);
  flags.add("alpha", "X", "Factor of the product (default 1).",
            [&](const Value& v) { parameters.alpha = number_in(v); });
  flags.add("c", "FILE", "A matrix to add.", [&](const Value& v) { options.c.path = v.text; });
  flags.add("beta", "X", "Its factor (default 1).", [&](const Value& v) { beta = number_in(v); });
  flags.add("transpose-a", "Use the transpose of A.", options.a.transposed);
  flags.add("transpose-b", "Use the transpose of B.", options.b.transposed);
  flags.add("check", "Test the result with a random vector, and write it only if it passes.",
            parameters.check);
  flags.add("precision", "HOW",
            "auto (default) splits float32 for the tensor cores where that is as accurate; plain "
            "never does.",
            [&](const Value& v) {
              parameters.precision = static_cast<gemm::Precision>(v.one_of({"auto", "plain"}));
            });
  flags.add("gpu-memory", "SIZE", "Memory that a rank may use on each GPU, as in 512M or 20G.",
            [&](const Value& v) { parameters.gpu_memory = v.bytes(); });
  flags.add("cpu-share", "X", "Share of the work for the cores beside a GPU (default: what pays).",
            [&](const Value& v) {
              parameters.cpu_share = v.non_negative();
              if (*parameters.cpu_share > 1) v.refuse("from 0 to 1");
            });
  flags.add("quiet,q", "Print only warnings and errors.", options.quiet);
  return flags;
}

}  // namespace

std::optional<Reply> parse_options(const Arguments& arguments, GemmOptions& options) {
  const std::array matrices{std::pair('a', &options.a), std::pair('b', &options.b),
                            std::pair('c', &options.c)};
  std::optional<double> beta;
  std::optional<io::Element> element;
  io::TableOptions table;
  Flags input("Input");
  input.add("dtype", "TYPE",
            "Type of raw files: float32, float64, float16, bfloat16, or int8 to uint64.",
            [&](const Value& v) { element = v.element(); });
  for (const auto& [name, matrix] : matrices) {
    io::InputOptions& own = matrix->input;
    input.add(
        fmt::format("dim-{}", name), "N", "Columns of this matrix, if it is raw numbers.",
        [&](const Value& v) { own.raw = {.columns = v.whole<std::size_t>(1, gemm::max_stride)}; });
    input.add(fmt::format("columns-{}", name), "LIST",
              "Columns to take, if it is a table, as in 2-65.",
              [&](const Value& v) { own.table.columns = v.text; });
  }
  add_table_flags(input, table);
  // The readers' messages give these names.
  for (const std::string flag : {"--dim", "--columns"}) {
    const auto is_it = [&](const std::string& word) {
      return word.substr(0, word.find('=')) == flag;
    };
    if (std::ranges::none_of(arguments, is_it)) continue;
    throw InputError(fmt::format("say which matrix {0} is for: {0}-a, {0}-b or {0}-c", flag));
  }

  const std::vector groups{product_flags(options, beta), input};
  const auto files = apply_flags(arguments, groups);
  if (!files) return Reply{help_text(introduction, groups)};
  if (files->size() != 2) {
    throw InputError(fmt::format("gemm takes two matrices, A and B, but got {}", files->size()));
  }
  options.a.path = files->front();
  options.b.path = files->back();
  options.parameters.beta = beta.value_or(options.c.path.empty() ? 0 : 1);
  if (options.c.path.empty() && options.parameters.beta != 0) {
    throw InputError("--beta needs the matrix that it scales; give --c FILE");
  }
  bool has_raw = false;
  for (const auto& [name, matrix] : matrices) {
    io::InputOptions& own = matrix->input;
    table.columns = own.table.columns;
    own.table = table;
    if (own.raw && element) own.raw->element = *element;
    has_raw = has_raw || own.raw;
  }
  if (has_raw != element.has_value()) {
    throw InputError("raw files need their type and columns, as in --dtype float32 --dim-a 128");
  }
  return std::nullopt;
}

}  // namespace starmeans::cli
