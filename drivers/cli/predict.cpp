#include <fmt/core.h>

#include <algorithm>

#include "drivers/cli/commands.hpp"
#include "drivers/cli/job.hpp"
#include "drivers/cli/report.hpp"

namespace starmeans::cli {
namespace {

void predict(Runtime& runtime, const PredictOptions& options) {
  Job job(runtime, options.job);
  io::Model model = io::read_model(runtime, options.centroids, job.folder().work_folder());
  const auto metric = model.metric.value_or(options.job.metric.value_or(kmeans::Metric::euclidean));
  if (options.job.metric.value_or(metric) != metric) {
    io::reject(io::metadata_path(options.centroids),
               fmt::format("the centroids were fitted with the {} metric; leave --metric out",
                           io::name_of(metric)));
  }
  model.metric = metric;

  // The folder gets a copy of the centroids, unless they are its own: those stay as they are.
  const io::Path& folder = options.job.output;
  std::vector<io::Path> side_files{folder / "centroids.npy", folder / "centroids.csv"};
  const bool copies_model = !io::is_among(options.centroids, side_files);
  if (copies_model) side_files = {options.centroids};
  side_files.push_back(io::metadata_path(options.centroids));

  io::TableOptions table = options.job.table;
  table.saved_columns = model.column_names;
  job.open_input(table, side_files);
  io::check_columns_match(options.centroids, model, job.input());
  std::vector<std::string> names = job.labelling_names("");
  if (copies_model) std::ranges::copy(job.model_names(""), std::back_inserter(names));
  names.emplace_back(io::ResultFolder::report_name);
  job.claim(names);
  job.reserve_labelling("");

  job.load_rows();
  if (model.standardization) job.standardize(*model.standardization);
  job.console().result(job.describe_input());
  const Stopwatch stopwatch;
  const kmeans::Labelling labelling = kmeans::predict(runtime, job.rows().view(), model.centroids,
                                                      {.metric = metric,
                                                       .distances = job.needs_distances(),
                                                       .tuning = job.tuning(),
                                                       .name_row = job.row_namer()});
  const double seconds = stopwatch.seconds();

  if (copies_model) job.write_model("", model);
  job.write_labelling("", labelling);
  write_predict_report(job, options, metric, labelling, seconds);
  job.folder().commit();
  job.console().result(fmt::format("{} centroids, inertia {}\nresults in {} after {:.2f} s",
                                   model.clusters(), labelling.inertia, folder.string(),
                                   job.total_seconds()));
}

Command parse(const Arguments& arguments) {
  PredictOptions options;
  if (auto reply = parse_options(arguments, options)) return *reply;
  return [options](Runtime& runtime) { predict(runtime, options); };
}

const Subcommand subcommand("predict", "Label rows with the nearest of given centroids", parse);

}  // namespace
}  // namespace starmeans::cli
