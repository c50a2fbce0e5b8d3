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

/// Runs the jobs on the GPUs if there are any, and on the cores.
void run_everything(Runtime& runtime, unsigned seed, double scale) {
  const auto run = [&] {
    for (const JobShape& shape : typical_shapes(runtime, scale)) run_job(runtime, shape, seed);
    for (const auto& exercise : Exercise::all()) exercise.second(runtime);
  };
  run();
  const Ranks& ranks = runtime.ranks();
  if (std::ranges::max(ranks.gather(runtime.gpus())) == 0) return;
  if (std::ranges::min(ranks.gather(runtime.cpu_workers())) == 0) return;
  const CoresOnly cores_only(runtime);
  run();
}

/// Compares new timings with what the models, which have not seen them, predict.
std::string comparison(Models& models, const Models::Measured& measured) {
  constexpr const char* layout = "{:<28}{:<8}{:>7}{:>15}{:>14}{:>14}\n";
  std::string text = fmt::format(layout, "operation", "worker", "sizes", "predicted, us",
                                 "measured, us", "median error");
  std::vector<double> all_errors;
  std::vector<double> new_errors;
  for (const auto& [operation, model] : measured) {
    for (const WorkerKind kind : worker_kinds) {
      if (model[kind].empty()) continue;
      const std::vector<Timing> known = models.own(operation)[kind];
      std::vector<double> errors;
      double predicted_sum = 0;
      double measured_sum = 0;
      for (const Timing& timing : model[kind]) {
        const Cost cost{static_cast<std::uint64_t>(timing.bytes),
                        static_cast<std::uint64_t>(timing.flops)};
        const double predicted = models.predict({operation.c_str(), cost, timing.footprint}, kind);
        errors.push_back(100 * std::abs(predicted / timing.seconds - 1));
        if (std::ranges::count(known, timing.footprint, &Timing::footprint) == 0) {
          new_errors.push_back(errors.back());
        }
        predicted_sum += predicted;
        measured_sum += timing.seconds;
      }
      const auto mean = [&](double sum) {
        return fmt::format("{:.1f}", sum * 1e6 / errors.size());
      };
      text += fmt::format(layout, operation, kind == gpu_worker ? "cuda" : "cpu", errors.size(),
                          mean(predicted_sum), mean(measured_sum),
                          fmt::format("{:.1f}%", median(errors)));
      all_errors.insert(all_errors.end(), errors.begin(), errors.end());
    }
  }
  if (all_errors.empty()) return text;
  text +=
      fmt::format("\nmedian error {:.1f}% over {} sizes", median(all_errors), all_errors.size());
  if (new_errors.empty()) return text;
  return text + fmt::format("; {:.1f}% over the {} that the models had not seen",
                            median(new_errors), new_errors.size());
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
  console.status("checking the models against a second run");
  const Models::Measured second = measure(2, 0.7);
  console.result(comparison(host_models, second));
  learn(second, Models::Keep::all);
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
