#include "drivers/cli/cpd_options.hpp"

#include <fmt/core.h>

#include "drivers/cli/flags.hpp"
#include "runtime/core/error.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::cli {
namespace {

constexpr std::string_view introduction = R"(Usage:
  [mpirun -np P] starmeans cpd TENSOR -r RANK -o DIR [OPTION...]

Fits a sum of RANK rank-one tensors to a sparse tensor of order 3 to 8, by alternating least squares.

TENSOR is a FROSTT .tns file, with or without gzip: on each line the indices and the value of one
nonzero. DIR gets mode1.npy and so on, with unit columns, lambda.npy and report.json.

Examples:
  starmeans cpd ratings.tns -r 32 -i 50 -o model
  mpirun -np 64 starmeans cpd ratings.tns.gz -r 32 -c embedded -o model
)";

Flags model_flags(CpdOptions& options) {
  cpd::Parameters& parameters = options.parameters;
  Flags flags("Options");
  flags.add(
      "output,o", "DIR", "Folder for the results, which replace earlier ones as a whole.",
      [&](const Value& v) { options.output = v.text; }, true);
  flags.add("rank,r", "RANK", "Number of components (default 16).",
            [&](const Value& v) { parameters.rank = v.whole(1U, cpd::max_rank); });
  flags.add("max-iter,i", "N", "Most iterations (default 10).",
            [&](const Value& v) { parameters.max_iter = v.whole(1U); });
  flags.add("tol", "X", "Stop when the fit changes by less; 0 runs them all (default 1e-5).",
            [&](const Value& v) { parameters.tol = v.non_negative(); });
  flags.add("seed", "N", "Of the random start (default 0).",
            [&](const Value& v) { parameters.seed = v.whole<std::uint64_t>(0); });
  flags.add("init", "DIR", "Start from the mode1.npy and so on in this folder.",
            [&](const Value& v) { options.start = v.text; });
  flags.add("dtype", "TYPE", "float64 (default) or float32.", [&](const Value& v) {
    parameters.dtype = v.one_of({"float64", "float32"}) == 0 ? Dtype::float64 : Dtype::float32;
  });
  flags.add("quiet,q", "Print only warnings and errors.", options.quiet);
  return flags;
}

Flags rank_flags(CpdOptions& options, bool& all_to_all) {
  cpd::Distribution& distribution = options.parameters.distribution;
  Flags flags("Between ranks (none changes the result beyond rounding)");
  flags.add("exchange,c", "HOW",
            "0 or point-to-point; all-to-all; 2 or embedded, in the all-reduces' messages "
            "(default: whichever their counts and volumes favour).",
            [&](const Value& v) {
              const std::size_t choice =
                  v.one_of({exchange_names[0], exchange_names[1], exchange_names[2], "0", "2"});
              distribution.exchange =
                  static_cast<cpd::Exchange>(choice < 3 ? choice : 2 * (choice - 3));
            });
  flags.add("all-to-all,a", "0|1", "With 1, -c 0 sends a message to every rank, needed or not.",
            [&](const Value& v) { all_to_all = v.one_of({"0", "1"}) == 1; });
  flags.add("owner-rule,m", "RULE",
            "0 or spread: rows go round robin. 1 or balanced (default): each to one of the ranks "
            "that use it.",
            [&](const Value& v) {
              distribution.owner_rule = static_cast<cpd::OwnerRule>(
                  v.one_of({"0", "1", owner_rule_names[0], owner_rule_names[1]}) % 2);
            });
  flags.add("owners,p", "FILE",
            "In place of the rule: a line ##N P, then for each mode a line #rows and one rank for "
            "each row.",
            [&](const Value& v) { options.owners = v.text; });
  flags.add("nonzero-partition", "FILE",
            "One rank for each nonzero (default: slices are kept together).",
            [&](const Value& v) { options.nonzero_partition = v.text; });
  flags.add("positions,b", "FILE", "For each mode, the rank at each position of the hypercube.",
            [&](const Value& v) { options.positions = v.text; });
  return flags;
}

Flags tuning_flags(cpd::Tuning& tuning) {
  Flags flags("Tuning (chosen automatically)");
  flags.add("storage,f", "FORM", "0 or coo, 1 or csr, 2 or csf.", [&](const Value& v) {
    tuning.storage = static_cast<cpd::Storage>(
        v.one_of({"0", "1", "2", storage_names[0], storage_names[1], storage_names[2]}) % 3);
  });
  flags.add("gpu-memory", "SIZE", "Memory that a rank may use on its GPU, as in 512M or 20G.",
            [&](const Value& v) { tuning.gpu_memory = v.bytes(); });
  flags.add("batch-nonzeros", "N", "Nonzeros in one batch, which stays on the GPU or does not.",
            [&](const Value& v) { tuning.batch_nonzeros = v.whole(cpd::min_batch_nonzeros); });
  return flags;
}

}  // namespace

std::optional<Reply> parse_options(const Arguments& arguments, CpdOptions& options) {
  bool all_to_all = false;
  const std::vector groups{model_flags(options), rank_flags(options, all_to_all),
                           tuning_flags(options.parameters.tuning)};
  const auto words = apply_flags(arguments, groups);
  if (!words) return Reply{help_text(introduction, groups)};
  if (words->empty()) throw InputError("TENSOR is missing: name a .tns file");
  if (words->size() > 1) {
    throw InputError(fmt::format("cpd takes one tensor, but {} comes after {}",
                                 io::shown(words->at(1)), io::shown(words->front())));
  }
  options.tensor = words->front();
  std::optional<cpd::Exchange>& exchange = options.parameters.distribution.exchange;
  if (all_to_all && exchange == cpd::Exchange::embedded) {
    throw InputError("-a 1 is a kind of point-to-point exchange; use it with -c 0, not -c 2");
  }
  if (all_to_all) exchange = cpd::Exchange::all_to_all;
  return std::nullopt;
}

}  // namespace starmeans::cli
