#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <ranges>

#include "drivers/cli/commands.hpp"
#include "drivers/cli/flags.hpp"
#include "runtime/collective/comparison.hpp"
#include "runtime/collective/layout.hpp"
#include "runtime/core/error.hpp"

namespace starmeans::cli {
namespace {

namespace coll = collective;

struct Options {
  std::vector<coll::Standard> standards;
  std::vector<std::size_t> sizes;
  coll::Trial trial;
  bool gpu = false;
  bool json = false;
  bool explain = false;
};

/// Reads each item of a list such as 2,4.
template <class Read>
auto list_of(const Value& value, Read read) {
  std::vector<decltype(read(value))> items;
  for (const auto item : std::views::split(value.text, ',')) {
    items.push_back(read(Value{value.flag, {item.begin(), item.end()}}));
  }
  return items;
}

Flags data_flags(Options& options) {
  coll::Trial& trial = options.trial;
  Flags flags("Data");
  flags.add(
      "bytes", "SIZE,...", "The largest buffer of any rank, as in 64K or 16M,256M",
      [&](const Value& value) { options.sizes = list_of(value, std::mem_fn(&Value::bytes)); },
      true);
  flags.add("gpu", "Buffers on the GPU; MPI's pass through pinned host memory", options.gpu);
  flags.add("ordinary-buffers", "Buffers that the other ranks cannot map", trial.ordinary_buffers);
  flags.add("dtype", "TYPE", "float32 (default), float64, int32 or int64", [&](const Value& value) {
    using enum coll::Scalar;
    trial.scalar = std::array{float32, float64, int32,
                              int64}[value.one_of({"float32", "float64", "int32", "int64"})];
  });
  flags.add("op", "NAME", "Of reductions: sum (default), min or max", [&](const Value& value) {
    trial.operation = static_cast<coll::Operator>(value.one_of({"sum", "min", "max"}));
  });
  flags.add("root", "RANK", "Of broadcast, reduce, gather and scatter (default 0)",
            [&](const Value& value) { trial.root = value.whole(0); });
  return flags;
}

Flags plan_flags(coll::Settings& settings) {
  Flags flags("The plan (by default, chosen from the machine and the size)");
  flags.add("hierarchy", "N,...", "Groups at each level, outermost first, as in 2,4",
            [&](const Value& value) {
              settings.hierarchy = list_of(value, [](const Value& item) { return item.whole(1); });
            });
  flags.add("transport", "NAME,...", "messages, shared or ipc: one for each level, or one for all",
            [&](const Value& value) {
              settings.transports = list_of(value, [](const Value& item) {
                return static_cast<coll::Transport>(item.one_of({"messages", "shared", "ipc"}));
              });
            });
  flags.add("stripe", "S", "Split what leaves an outer group over S of its ranks",
            [&](const Value& value) { settings.stripe = value.whole(1); });
  flags.add("ring", "R", "Chain the outer groups in R runs; 1 is a tree",
            [&](const Value& value) { settings.ring = value.whole(1); });
  flags.add("pipeline", "M", "Cut each message into M chunks",
            [&](const Value& value) { settings.pipeline = value.whole(1); });
  return flags;
}

Flags output_flags(Options& options) {
  Flags flags("Output");
  flags.add("repeats", "N", "Timed runs, of which the median counts (default 5 to 201, by size)",
            [&](const Value& value) { options.trial.repeats = value.whole(1, 1'000'000); });
  flags.add("json", "One JSON object for each collective and size, a line each", options.json);
  flags.add("explain", "Also print the plan's steps, and its bytes per level", options.explain);
  return flags;
}

std::vector<std::string_view> transport_names(const coll::Settings& settings) {
  std::vector<std::string_view> names(settings.transports.size());
  std::ranges::transform(settings.transports, names.begin(), coll::name_of);
  return names;
}

std::string as_json(const Options& options, std::string_view name, int ranks,
                    const coll::Verdict& verdict) {
  const coll::Settings& settings = verdict.settings;
  nlohmann::ordered_json object{{"collective", name},
                                {"bytes", verdict.bytes},
                                {"ranks", ranks},
                                {"gpu", options.gpu},
                                {"correct", verdict.correct},
                                {"seconds", verdict.seconds},
                                {"mpi_seconds", verdict.mpi_seconds},
                                {"repeats", verdict.repeats},
                                {"hierarchy", settings.hierarchy},
                                {"transports", transport_names(settings)},
                                {"stripe", settings.stripe},
                                {"ring", settings.ring},
                                {"pipeline", settings.pipeline},
                                {"bytes_per_level", verdict.bytes_per_level}};
  if (options.explain) object["plan"] = verdict.explanation;
  return object.dump() + '\n';
}

std::string as_text(const Options& options, std::string_view name, const coll::Verdict& verdict) {
  return fmt::format(
      "{:<14} {:>10} bytes  {}  {:>10.1f} us  MPI {:>10.1f} us  ratio {:6.2f}  by {}\n{}", name,
      verdict.bytes, verdict.correct ? "correct" : "WRONG  ", verdict.seconds * 1e6,
      verdict.mpi_seconds * 1e6, verdict.mpi_seconds / verdict.seconds,
      fmt::join(transport_names(verdict.settings), ","),
      options.explain ? verdict.explanation : "");
}

void compare(Runtime& runtime, const Options& options) {
  const Ranks& ranks = runtime.ranks();
  coll::Trial trial = options.trial;
  if (options.gpu) {
    ranks.together([&] {
      if (runtime.gpus() == 0) throw InputError("--gpu is given, but no GPU was found");
    });
    trial.settings.place = Place{ranks.host_rank() % runtime.gpus()};
  }
  bool correct = true;
  for (const std::size_t size : options.sizes) {
    trial.bytes = size;
    coll::Comparison comparison(runtime, trial);
    for (const coll::Standard standard : options.standards) {
      const coll::Verdict verdict = comparison.measure(standard);
      correct &= verdict.correct;
      if (ranks.rank() != 0) continue;
      const std::string_view name = coll::standard_names[static_cast<std::size_t>(standard)];
      fmt::print("{}", options.json ? as_json(options, name, ranks.size(), verdict)
                                    : as_text(options, name, verdict));
      std::fflush(stdout);
    }
  }
  if (!correct) throw Error("a result differs from MPI's");
}

std::vector<coll::Standard> standards_named(const Arguments& words) {
  const std::vector<std::string_view> names(coll::standard_names.begin(),
                                            coll::standard_names.end());
  const std::string every = fmt::format("{}", fmt::join(names, ","));
  if (words.size() != 1 || words[0].empty()) {
    throw InputError(fmt::format("name one collective of {}, or all", fmt::join(names, ", ")));
  }
  return list_of(
      Value{"the collective", words[0] == "all" ? every : words[0]},
      [&](const Value& item) { return static_cast<coll::Standard>(item.one_of(names)); });
}

Command parse(const Arguments& arguments) {
  Options options;
  const std::vector groups{data_flags(options), plan_flags(options.trial.settings),
                           output_flags(options)};
  const auto words = apply_flags(arguments, groups);
  if (!words) {
    return Reply{help_text(
        fmt::format(
            "[mpirun -np P] starmeans collective NAME --bytes SIZE\n\n"
            "Checks a collective against MPI's own, and times both. NAME is one or a list of\n"
            "{}; or all.\n",
            fmt::join(coll::standard_names, ", ")),
        groups)};
  }
  options.standards = standards_named(*words);
  return [options](Runtime& runtime) { compare(runtime, options); };
}

const Subcommand subcommand("collective", "Check and time a collective against MPI's", parse);

}  // namespace
}  // namespace starmeans::cli
