#include "drivers/cli/options.hpp"

#include <algorithm>

#include "drivers/cli/flags.hpp"
#include "runtime/core/error.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::cli {
namespace {

constexpr std::string_view introduction = R"(Usage:
  [mpirun -np P] starmeans fit INPUT... -k K -o DIR [OPTION...]
  [mpirun -np P] starmeans predict INPUT... --centroids FILE -o DIR [OPTION...]

fit clusters the rows of INPUT; predict labels them with the nearest of given centroids.

INPUT is files, or folders of files in natural order: .npy, .fvecs, .bvecs, .fbin, .f16bin, .u8bin,
.i8bin, raw numbers, or text tables (CSV, TSV, whitespace), any of them with gzip. DIR gets
centroids.npy, labels.npy and report.json, and for tables labels.csv and centroids.csv.

Examples:
  starmeans fit embeddings/ -k 4096 --metric cosine -o index
  starmeans fit shops.csv --columns latitude,longitude -k 20 -o areas
  starmeans fit shops.csv --columns 3-9 --standardize -k 2:25 -o sweep
  starmeans predict new_shops.csv --centroids areas/centroids.npy -o new_areas
)";

Flags fit_flags(FitOptions& fit) {
  kmeans::FitParameters& parameters = fit.parameters;
  Flags flags("Options of fit");
  flags.add("clusters,k", "K",
            "Number of clusters. A list (8,16,32) or a range (2:25, 10:100:10) fits each into its "
            "own folder and compares them.",
            [&](const Value& v) { fit.cluster_counts = v.cluster_counts(); });
  flags.add("init", "HOW", "kmeans++ (default), random, or a file of start centroids.",
            [&](const Value& v) {
              if (v.text == "random") {
                parameters.init = kmeans::Init::random;
              } else if (!io::is_one_of(v.text, {"kmeans++", "k-means++"})) {
                if (!std::filesystem::exists(v.text))
                  v.refuse("kmeans++, random or a file that exists");
                fit.start = v.text;
              }
            });
  flags.add("n-init", "N", "Runs from different starts; the lowest inertia wins (default 1).",
            [&](const Value& v) { parameters.n_init = v.whole(1U); });
  flags.add("seed", "N", "The same seed gives the same bits on any hardware (default 0).",
            [&](const Value& v) { parameters.seed = v.whole<std::uint64_t>(0); });
  flags.add("max-iter", "N", "Most iterations of a run (default 300).",
            [&](const Value& v) { parameters.max_iter = v.whole(1U); });
  flags.add("tol", "X",
            "Stop when the centroids' squared shift is at most X times the mean column variance, "
            "and few rows move (default 1e-4).",
            [&](const Value& v) { parameters.tol = v.non_negative(); });
  flags.add("inertia-tol", "X", "Stop when inertia falls by at most this share (default 0: off).",
            [&](const Value& v) { parameters.inertia_tol = v.non_negative(); });
  flags.add("weights", "FILE", "One weight for each row, as .npy or text.",
            [&](const Value& v) { fit.weights = v.text; });
  flags.add("weight-column", "COLUMN", "The column of a table that holds the weights.",
            [&](const Value& v) { fit.job.table.weight_column = v.text; });
  flags.add("standardize", "Give each column mean 0 and deviation 1. predict repeats this.",
            fit.standardize);
  flags.add("checkpoint-seconds", "S",
            "Save the fit in DIR this often, and on SIGTERM or SIGINT (default 300; 0 is after "
            "every iteration).",
            [&](const Value& v) { fit.checkpoint_seconds = v.non_negative(); });
  flags.add("resume", "Go on from the checkpoint in DIR, if there is one, to the same bits.",
            fit.resume);
  return flags;
}

Flags predict_flags(PredictOptions& predict) {
  Flags flags("Options of predict");
  flags.add(
      "centroids", "FILE",
      "As fit wrote them, or any matrix. The .meta.json beside them, if there is one, gives the "
      "metric, the columns and the standardization.",
      [&](const Value& v) { predict.centroids = v.text; }, true);
  return flags;
}

Flags common_flags(JobOptions& job) {
  Flags flags("Options of both");
  flags.add(
      "output,o", "DIR", "Folder for the results, which replace earlier ones as a whole.",
      [&](const Value& v) { job.output = v.text; }, true);
  flags.add("metric", "NAME", "euclidean (default) or cosine.", [&](const Value& v) {
    job.metric = static_cast<kmeans::Metric>(v.one_of({"euclidean", "cosine"}));
  });
  flags.add("distances", "Also write distances.npy: each row's squared distance to its centroid.",
            job.distances);
  flags.add("per-file", "Also write labels and distances for each input file.", job.per_file);
  flags.add("quiet,q", "Print only warnings and errors.", job.quiet);
  return flags;
}

Flags input_flags(JobOptions& job) {
  const auto raw = [&]() -> io::RawShape& { return job.raw ? *job.raw : job.raw.emplace(); };
  io::TableOptions& table = job.table;
  Flags flags("Input");
  flags.add("dtype", "TYPE",
            "Type of raw files: float32, float64, float16, bfloat16, or int8 to uint64.",
            [raw](const Value& v) { raw().element = v.element(); });
  flags.add("dim", "N", "Columns of raw files.", [raw](const Value& v) {
    raw().columns = v.whole<std::size_t>(1, kmeans::max_columns);
  });
  flags.add("columns", "LIST",
            "Columns of a table, by name, number from 1 or range: latitude,longitude or 1-64.",
            [&](const Value& v) { table.columns = v.text; });
  add_table_flags(flags, table);
  return flags;
}

Flags tuning_flags(JobOptions& job) {
  kmeans::Tuning& tuning = job.tuning;
  Flags flags("Tuning (chosen automatically; none changes a bit of the result)");
  flags.add("batch-rows", "N", "Rows in one batch.",
            [&](const Value& v) { tuning.batch_rows = v.whole<std::size_t>(1); });
  flags.add("gpu-memory", "SIZE", "Memory that a rank may use on each GPU, as in 512M or 20G.",
            [&](const Value& v) { tuning.gpu_memory = v.bytes(); });
  flags.add("host-memory", "SIZE", "Memory for a rank's rows; larger input stays on disk.",
            [&](const Value& v) { job.host_memory = v.bytes(); });
  flags.add("prefetch", "N", "Batches sent ahead to a GPU; 0 is single buffering.",
            [&](const Value& v) { tuning.prefetch = v.whole(0U); });
  flags.add("gpu-route", "ROUTE", "best for this GPU, or the general kernel that all GPUs can run.",
            [&](const Value& v) {
              tuning.gpu_route = static_cast<kmeans::GpuRoute>(v.one_of({"best", "general"}));
            });
  return flags;
}

/// Fills `job` and what `own` refers to, unless help was asked for.
std::optional<Reply> parse_flags(const Arguments& arguments, const Flags& own, JobOptions& job) {
  const std::vector groups{own, common_flags(job), input_flags(job), tuning_flags(job)};
  const auto inputs = apply_flags(arguments, groups);
  if (!inputs) return Reply{help_text(introduction, groups)};
  job.inputs.assign(inputs->begin(), inputs->end());
  if (inputs->empty()) throw InputError("INPUT is missing: name at least one file or folder");
  const auto gives = [&](std::string_view flag) {
    return std::ranges::any_of(arguments, [&](auto& word) { return word.starts_with(flag); });
  };
  if (gives("--dtype") != gives("--dim")) {
    throw InputError("raw files need both --dtype and --dim, as in --dtype float32 --dim 128");
  }
  return std::nullopt;
}

}  // namespace

void add_table_flags(Flags& flags, io::TableOptions& table) {
  flags.add("separator", "C", "One character, tab or space (default: detected).",
            [&](const Value& v) { table.separator = v.separator(); });
  flags.add(
      "decimal", "MARK",
      "point or comma; the other may then separate thousands (default: detected).",
      [&](const Value& v) { table.decimal_mark = v.one_of({"point", "comma"}) == 0 ? '.' : ','; });
  flags.add("header", "yes|no", "Whether a line names the columns (default: detected).",
            [&](const Value& v) { table.header = v.one_of({"yes", "no"}) == 0; });
  flags.add("skip-lines", "N", "Lines to pass over at the top of each table.",
            [&](const Value& v) { table.skip_lines = v.whole<std::uint64_t>(0); });
}

std::optional<Reply> parse_options(const Arguments& arguments, FitOptions& fit) {
  if (auto reply = parse_flags(arguments, fit_flags(fit), fit.job)) return reply;
  if (fit.cluster_counts.empty() && !fit.start) {
    throw InputError("-k is missing: give the number of clusters");
  }
  if (fit.start && fit.cluster_counts.size() > 1) {
    throw InputError("--init FILE starts one k, but -k has several");
  }
  if (fit.weights && fit.job.table.weight_column) {
    throw InputError("--weights and --weight-column both give weights; use one");
  }
  return std::nullopt;
}

std::optional<Reply> parse_options(const Arguments& arguments, PredictOptions& predict) {
  return parse_flags(arguments, predict_flags(predict), predict.job);
}

std::string clustering_help() {
  FitOptions fit;
  PredictOptions predict;
  return help_text(introduction, {fit_flags(fit), predict_flags(predict), common_flags(fit.job),
                                  input_flags(fit.job), tuning_flags(fit.job)});
}

}  // namespace starmeans::cli
