#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "drivers/cli/activity.hpp"
#include "drivers/cli/console.hpp"
#include "drivers/cli/cpd_options.hpp"
#include "drivers/cli/exercise.hpp"
#include "runtime/io/array_writer.hpp"
#include "runtime/io/factor_files.hpp"
#include "runtime/io/rank_lists.hpp"
#include "runtime/io/result_folder.hpp"
#include "runtime/io/tensor_input.hpp"
#include "runtime/kmeans/random.hpp"

namespace starmeans::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr std::string_view lambda_name = "lambda.npy";

class CpdJob {
 public:
  CpdJob(Runtime& runtime, const CpdOptions& options)
      : runtime_(runtime),
        ranks_(runtime.ranks()),
        options_(options),
        parameters_(options.parameters),
        console_(ranks_, options.quiet),
        folder_(ranks_, options.output) {}

  void run() {
    console_.status("reading " + options_.tensor.string());
    input_ = io::read_tensor(runtime_, options_.tensor,
                             {folder_.work_folder(), cpd::most_rows(ranks_, parameters_.rank)});
    sizes_ = input_.tensor.sizes;
    claim();
    ranks_.together([&] { read_side_files(); });
    read_seconds_ = stopwatch_.seconds();
    console_.result(fmt::format("{} with {} nonzeros", fmt::join(sizes_, " x "), input_.total));

    parameters_.progress = [&](unsigned iteration, double fit) {
      console_.status(
          fmt::format("iteration {} of {}: fit {:.6f}", iteration, parameters_.max_iter, fit));
    };
    const cpd::Result result = cpd::decompose(runtime_, std::move(input_.tensor), parameters_);
    warn_of(result);
    write(result);
    folder_.commit();
    if (result.duplicates > 0) {
      console_.result(fmt::format("{} duplicates were summed", result.duplicates));
    }
    console_.result(fmt::format(
        "rank {}: fit {:.10f} after {} iterations\nresults in {} after {:.2f} s", parameters_.rank,
        result.fit(), result.fits.size(), options_.output.string(), stopwatch_.seconds()));
  }

 private:
  /// The start is no input here, so that a run can go on from the results that it replaces.
  void claim() {
    std::vector<std::string> names(sizes_.size());
    for (std::size_t mode = 0; mode < sizes_.size(); ++mode) names[mode] = io::factor_name(mode);
    names.emplace_back(lambda_name);
    names.emplace_back(io::ResultFolder::report_name);
    std::vector inputs{options_.tensor, options_.owners, options_.nonzero_partition,
                       options_.positions};
    std::erase(inputs, io::Path());
    folder_.claim(names, inputs);
    ranks_.on_first_rank([&] {
      for (std::size_t mode = 0; mode < sizes_.size(); ++mode) {
        folder_.reserve(names[mode], sizes_[mode] * parameters_.rank * size_of(parameters_.dtype));
      }
    });
  }

  void read_side_files() {
    const auto open = [&](const io::Path& path) {
      return io::Source::on_each_of(ranks_.size(), path, folder_.work_folder());
    };
    cpd::Distribution& distribution = parameters_.distribution;
    if (!options_.owners.empty()) {
      distribution.owners = io::read_owners(open(options_.owners), sizes_, ranks_.size());
    }
    if (!options_.positions.empty()) {
      distribution.positions =
          io::read_positions(open(options_.positions), input_.tensor.order(), ranks_.size());
    }
    if (!options_.nonzero_partition.empty()) {
      nonzero_ranks_ = io::read_nonzero_ranks(open(options_.nonzero_partition), input_.nonzeros,
                                              input_.total, ranks_.size());
      distribution.nonzero_ranks = nonzero_ranks_;
    }
    if (options_.start.empty()) return;
    start_ =
        io::read_factors(runtime_, options_.start, sizes_, parameters_.rank, folder_.work_folder());
    for (const io::RowStore& factor : start_) parameters_.start.push_back(factor.doubles());
  }

  void warn_of(const cpd::Result& result) {
    const std::vector<int>& on_cores = result.ranks_on_cores;
    if (!on_cores.empty() && (runtime_.gpus() > 0 || std::ssize(on_cores) < ranks_.size())) {
      console_.warn(
          fmt::format("rank {} worked on the cores, for want of a GPU with room for the factors, "
                      "or of pinned memory for the nonzeros that do not fit",
                      fmt::join(on_cores, ", ")));
    }
    if (const auto dead = std::ranges::count(result.lambda, 0); dead > 0) {
      console_.warn(fmt::format(
          "{} of {} components are zero, and stay so in any further iteration; try another start",
          dead, parameters_.rank));
    }
  }

  void write(const cpd::Result& result) {
    const bool is_first = ranks_.rank() == 0;
    const Stopwatch writing;
    ranks_.together([&] {
      for (std::size_t mode = 0; mode < sizes_.size(); ++mode) {
        io::write_factor_part(folder_.staged(io::factor_name(mode)), sizes_[mode], parameters_.rank,
                              parameters_.dtype, result.factors[mode], is_first);
      }
      const io::RowRange all{0, parameters_.rank};
      if (!is_first) return;
      io::write_vector_part(folder_.staged(lambda_name), all,
                            {io::Element::float64, result.lambda.data(), all}, true);
    });
    const Json json = report(result, writing.seconds());
    ranks_.on_first_rank([&] {
      io::write_file(folder_.staged(io::ResultFolder::report_name),
                     json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n');
    });
  }

  [[nodiscard]] Json report(const cpd::Result& result, double write_seconds) const {
    const auto or_null = [](const io::Path& path) { return path.empty() ? Json() : Json(path); };
    const auto index = [](auto value) { return static_cast<std::size_t>(value); };
    const cpd::PhaseSeconds& seconds = result.seconds;
    Json json{{"format_version", format_version},
              {"program", "starmeans"},
              {"version", STARMEANS_VERSION},
              {"command", "cpd"},
              {"tensor", options_.tensor},
              {"sizes", sizes_},
              {"nonzeros", result.nonzeros},
              {"duplicates", result.duplicates},
              {"index_base", input_.zero_based ? 0 : 1},
              {"rank", parameters_.rank},
              {"dtype", io::traits_of(io::element_of(parameters_.dtype)).name}};
    json["parameters"] = {
        {"max_iter", parameters_.max_iter},
        {"tol", parameters_.tol},
        {"seed", parameters_.seed},
        {"init", or_null(options_.start)},
        {"owner_rule", owner_rule_names[index(parameters_.distribution.owner_rule)]},
        {"owners", or_null(options_.owners)},
        {"nonzero_partition", or_null(options_.nonzero_partition)},
        {"positions", or_null(options_.positions)}};
    json["fit"] = result.fit();
    json["fits"] = result.fits;
    json["n_iter"] = result.fits.size();
    json["stop_reason"] = result.converged ? "tol" : "max_iter";
    json["ranks"] = ranks_.size();
    json["exchange"] = ranks_.size() > 1 ? exchange_names[index(result.exchange)] : "none";
    json["messages_per_iteration"] = result.volume.messages;
    json["fragments_per_iteration"] = result.volume.fragments;
    json["bytes_per_iteration"] = result.volume.bytes;
    json["total_bytes_per_iteration"] = result.volume.total_bytes;
    json["device"] = result.ranks_on_cores.empty()                        ? "gpu"
                     : std::ssize(result.ranks_on_cores) == ranks_.size() ? "cpu"
                                                                          : "mixed";
    for (const cpd::Storage storage : result.storages) {
      json["storage"].push_back(storage_names[index(storage)]);
    }
    json["stored_bytes"] = result.stored_bytes;
    json["resident_bytes"] = result.resident_bytes;
    json["seconds"] = {{"read", read_seconds_},  {"partition", seconds.partition},
                       {"build", seconds.build}, {"mttkrp", seconds.mttkrp},
                       {"solve", seconds.solve}, {"exchange", seconds.exchange},
                       {"write", write_seconds}, {"total", stopwatch_.seconds()}};
    json["iteration_seconds"] = result.iteration_seconds;
    add_activity(json, runtime_);
    json["outputs"] = folder_.outputs();
    return json;
  }

  Stopwatch stopwatch_;
  Runtime& runtime_;
  const Ranks& ranks_;
  const CpdOptions& options_;
  cpd::Parameters parameters_;
  Console console_;
  io::ResultFolder folder_;
  io::TensorShare input_;
  std::vector<std::uint64_t> sizes_;
  io::RankList nonzero_ranks_;
  std::vector<io::RowStore> start_;
  double read_seconds_ = 0;
};

Command parse(const Arguments& arguments) {
  CpdOptions options;
  if (auto reply = parse_options(arguments, options)) return *reply;
  setenv("OPENBLAS_NUM_THREADS", "1", 1);  // Its matrices are far too small for threads.
  return [options](Runtime& runtime) { CpdJob(runtime, options).run(); };
}

void calibrate(Runtime& runtime) {
  const kmeans::Random random(runtime.ranks().rank());
  for (const std::size_t nonzeros : {20'000, 100'000, 400'000}) {
    const std::size_t count = nonzeros * (runtime.gpus() > 0 ? 8 : 1);
    cpd::Tensor tensor = cpd::Tensor::with_room({count / 20, count / 100, 100}, count);
    for (std::size_t at = 0; at < tensor.indices.size(); ++at) {
      tensor.indices[at] = static_cast<std::uint32_t>(random.bits(at) % tensor.sizes[at % 3]);
    }
    std::ranges::fill(tensor.values, 1);
    for (const unsigned rank : {16, 32}) {
      cpd::decompose(runtime, tensor.view(), {.rank = rank, .max_iter = 4, .tol = 0});
    }
  }
}

const Subcommand subcommand("cpd", "Decompose a sparse tensor into rank-one tensors", parse);
const Exercise exercise("cpd", calibrate);

}  // namespace
}  // namespace starmeans::cli
