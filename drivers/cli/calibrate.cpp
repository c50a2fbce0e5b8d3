#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "drivers/cli/calibration_jobs.hpp"
#include "drivers/cli/commands.hpp"
#include "drivers/cli/console.hpp"
#include "drivers/cli/exercise.hpp"
#include "drivers/cli/flags.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/inventory.hpp"
#include "runtime/core/models.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::cli {
namespace {

constexpr const char* introduction =
    R"(Times every operation on this machine and saves the performance models, which the dmda
schedulers use. Then it runs other data, and prints predicted against measured times.

  [mpirun -np P] starmeans calibrate
  starmeans calibrate --rows 10000000 --dim 128 -k 1024
)";

void run_typical(Runtime& runtime, unsigned seed, double scale) {
  for (const JobShape& shape : typical_shapes(runtime, scale)) run_job(runtime, shape, seed);
  for (const auto& exercise : Exercise::all()) exercise.second(runtime);
}

/// On the GPUs if there are any, and on the cores.
void run_everything(Runtime& runtime, unsigned seed, double scale) {
  run_typical(runtime, seed, scale);
  const Ranks& ranks = runtime.ranks();
  if (std::ranges::max(ranks.gather(runtime.gpus())) == 0) return;
  if (std::ranges::min(ranks.gather(runtime.cpu_workers())) == 0) return;
  const CoresOnly cores_only(runtime);
  run_typical(runtime, seed, scale);
}

/// Predictions against measurements. Each call of an operation counts once.
struct Comparison {
  std::vector<Weighted> errors;
  double calls = 0;
  double predicted = 0;
  double measured = 0;

  void add(double prediction, const Timing& timing) {
    const auto count = static_cast<double>(timing.samples);
    errors.push_back({std::abs(prediction / timing.seconds - 1), count});
    calls += count;
    predicted += count * prediction;
    measured += count * timing.seconds;
  }

  [[nodiscard]] std::string line(std::string_view what, std::string_view worker) const {
    if (errors.empty()) return "";
    return fmt::format("{:<26}{:<7}{:>7}{:>15.3f}{:>14.3f}{:>13.1f}%\n", what, worker, calls,
                       predicted * 1e3, measured * 1e3, 100 * median(errors));
  }
};

/// Compares new timings with what the models, which have not learnt them, predict.
std::string compare(Models& models, const Models::Measured& measured) {
  std::string text = fmt::format("{:<26}{:<7}{:>7}{:>15}{:>14}{:>14}\n", "operation", "worker",
                                 "calls", "predicted, ms", "measured, ms", "median error");
  Comparison all;
  Comparison unseen;
  for (const auto& [operation, model] : measured) {
    const TimeModel known = models.own(operation);
    for (const WorkerKind kind : worker_kinds) {
      Comparison own;
      for (const Timing& timing : model[kind]) {
        const Cost cost{static_cast<std::uint64_t>(timing.bytes),
                        static_cast<std::uint64_t>(timing.flops)};
        const double predicted = models.predict({operation.c_str(), cost, timing.footprint}, kind);
        own.add(predicted, timing);
        all.add(predicted, timing);
        if (std::ranges::count(known[kind], timing.footprint, &Timing::footprint) == 0) {
          unseen.add(predicted, timing);
        }
      }
      text += own.line(operation, kind == gpu_worker ? "cuda" : "cpu");
    }
  }
  return text + '\n' + all.line("all", "") + unseen.line("of sizes new to the models", "");
}

void calibrate(Runtime& runtime, std::optional<JobShape> shape) {
  const Stopwatch stopwatch;
  const Ranks& ranks = runtime.ranks();
  Console console(ranks, false);
  const auto [folder, in_place_of] = setup_of(runtime).model_folder;
  if (!in_place_of.empty()) {
    console.warn(
        fmt::format("{} is not to be written, so the models go to a temporary folder; to keep "
                    "them, set STARPU_PERF_MODEL_DIR",
                    in_place_of.string()));
  }
  if (shape) {
    shape->rows = ceil_div(shape->rows, static_cast<std::size_t>(ranks.size()));
    shape = affordable(runtime, *shape);
    console.result(fmt::format("{} rows x {} columns on each rank, k = {}\n", shape->rows,
                               shape->columns, shape->clusters));
  }

  Models& host_models = models(runtime);
  if (std::ranges::max(ranks.gather(runtime.gpus())) > 0) {
    // A kernel's first launch loads it, which takes up to a thousand times as long as its work.
    shape ? run_job(runtime, *shape, 0) : run_typical(runtime, 0, 1);
    host_models.take_measured();
  }
  host_models.measure(true);
  const auto measure = [&](unsigned seed, double scale) {
    shape ? run_job(runtime, *shape, seed) : run_everything(runtime, seed, scale);
    return host_models.take_measured();
  };
  const auto learn = [&](const Models::Measured& measured, Models::Keep keep) {
    ranks.together([&] { host_models.learn(measured, keep, ranks.host_rank() == 0); });
  };
  console.status("measuring");
  learn(measure(1, 1),
        calibration_level() == 2 ? Models::Keep::nothing : Models::Keep::other_footprints);
  if (!shape) learn(measure(2, 0.5), Models::Keep::all);
  console.status("checking the models against another run");
  const Models::Measured check = measure(3, 0.7);
  console.result(compare(host_models, check));
  learn(check, Models::Keep::other_footprints);
  console.result(fmt::format("models of host {} in {} after {:.1f} s", model_host_name(),
                             folder.string(), stopwatch.seconds()));
}

Command parse(const Arguments& arguments) {
  JobShape shape;
  Flags flags("One k-means job, in place of typical sizes");
  flags.add("rows", "N", "Rows of all ranks. Fewer are run if these would take too long.",
            [&](const Value& v) { shape.rows = v.whole<std::size_t>(1, std::size_t{1} << 62); });
  flags.add("dim", "N", "Columns.",
            [&](const Value& v) { shape.columns = v.whole<std::size_t>(1, kmeans::max_columns); });
  flags.add("clusters,k", "K", "Clusters.", [&](const Value& v) {
    shape.clusters = v.whole<std::size_t>(1, kmeans::max_clusters);
  });
  flags.add("dtype", "TYPE", "The rows' type; float32 by default.",
            [&](const Value& v) { shape.dtype = io::traits_of(v.element()).in_memory; });
  flags.add("metric", "NAME", "euclidean (default) or cosine.", [&](const Value& v) {
    shape.metric = static_cast<kmeans::Metric>(v.one_of({"euclidean", "cosine"}));
  });
  const auto words = apply_flags(arguments, {flags});
  if (!words) return Reply{help_text(introduction, {flags})};
  if (!words->empty()) {
    throw InputError(
        fmt::format("calibrate reads no input, but got {}", io::shown(words->front())));
  }
  if (arguments.empty()) return [](Runtime& runtime) { calibrate(runtime, {}); };
  if (shape.rows == 0 || shape.columns == 0 || shape.clusters == 0) {
    throw InputError("a job's shape needs --rows, --dim and -k");
  }
  if (shape.clusters > shape.rows) {
    throw InputError(fmt::format("-k is {}, but --rows is only {}", shape.clusters, shape.rows));
  }
  return [shape](Runtime& runtime) { calibrate(runtime, shape); };
}

const Subcommand subcommand("calibrate", "Measure this machine's performance models", parse);

}  // namespace
}  // namespace starmeans::cli
