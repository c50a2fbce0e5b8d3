#include "drivers/cli/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/core/inventory.hpp"
#include "runtime/io/array_writer.hpp"
#include "runtime/io/table_writer.hpp"
#include "runtime/io/text.hpp"

namespace starmeans::cli {
namespace {

/// With room to spare for the model and the rest of the system.
std::size_t default_host_memory(const Ranks& ranks) { return host_budget(ranks) / 10 * 9; }

/// Files are numbered if two of them share a name.
std::vector<std::string> per_file_stems(const std::vector<io::Path>& files) {
  std::vector<std::string> stems;
  for (const io::Path& file : files) {
    const bool packed = io::lower_case(file.extension().string()) == ".gz";
    stems.push_back((packed ? file.stem() : file).stem());
  }
  const bool clash = std::set(stems.begin(), stems.end()).size() < stems.size();
  for (std::size_t file = 0; file < stems.size(); ++file) {
    stems[file] = "per-file/" + (clash ? fmt::format("{}-", file) : "") + stems[file];
  }
  return stems;
}

}  // namespace

Job::Job(Runtime& runtime, const JobOptions& options)
    : runtime_(runtime),
      options_(options),
      console_(runtime.ranks(), options.quiet),
      storage_{.memory = options.host_memory.value_or(default_host_memory(runtime.ranks()))},
      folder_(runtime.ranks(), options.output) {
  storage_.folder = folder_.work_folder();
}

void Job::open_input(const io::TableOptions& table, std::vector<io::Path> side_files) {
  side_files_ = std::move(side_files);
  runtime_.ranks().together([&] {
    std::vector<io::Path> excluded = folder_.old_results();
    excluded.push_back(folder_.path());
    excluded.push_back(folder_.path() / io::ResultFolder::checkpoint_name);
    excluded.append_range(side_files_);
    listing_ = io::list_files(options_.inputs, options_.raw.has_value(), excluded);
  });
  console_.status("opening the input");
  input_.emplace(runtime_, listing_.files,
                 io::InputOptions{options_.raw, table, folder_.work_folder(), storage_.memory});
  for (const io::Shard& shard : input_->shards()) {
    if (!shard.table || shard.table->empty_rows() == 0) continue;
    console_.warn(fmt::format("{}: rows whose cells are all empty get no label; passed over {}",
                              shard.source.path().string(), shard.table->empty_rows()));
  }
  own_ = io::share_of(input_->rows(), runtime_.ranks());
  if (options_.per_file) stems_ = per_file_stems(listing_.files);
}

void Job::claim(const std::vector<std::string>& names) {
  std::vector<io::Path> inputs = listing_.files;
  inputs.append_range(side_files_);
  folder_.claim(names, inputs);
}

void Job::reserve_labelling(const std::string& prefix) {
  runtime_.ranks().on_first_rank([&] {
    folder_.reserve(prefix + "labels.npy", input_->rows() * sizeof(std::int32_t));
    if (!options_.distances) return;
    folder_.reserve(prefix + "distances.npy", input_->rows() * sizeof(double));
  });
}

void Job::reserve_model(const std::string& prefix, std::size_t clusters) {
  runtime_.ranks().on_first_rank([&] {
    folder_.reserve(prefix + "centroids.npy", clusters * input_->columns() * sizeof(double));
  });
}

void Job::load_rows() {
  console_.status("reading " + describe_input());
  // Labels, distances and the library's state for each row always stay in memory.
  constexpr std::size_t bytes_per_row = 24;
  storage_.memory -= std::min<std::size_t>(bytes_per_row * own_.count, storage_.memory / 4 * 3);
  loaded_ = input_->load(own_, input_->dtype(), storage_);
  if (options_.table.weight_column) weights_ = loaded_.weights.span();
  read_seconds_ = stopwatch_.seconds();
}

void Job::load_weights(const io::Path& path) {
  const io::Input file(
      runtime_, {&path, 1},
      {.table = {.decimal_mark = options_.table.decimal_mark, .trusts_first_row = true},
       .scratch_folder = folder_.work_folder()});
  if (file.columns() != 1) {
    io::reject(path, fmt::format("has {} columns, but --weights needs one", file.columns()));
  }
  if (file.rows() != input_->rows()) {
    io::reject(path, fmt::format("has {} weights, but the input has {} rows", file.rows(),
                                 input_->rows()));
  }
  weight_file_ = file.load(own_, Dtype::float64).rows;
  weights_ = weight_file_.doubles();
}

void Job::standardize(const kmeans::Standardization& standardization) {
  runtime_.ranks().together([&] {
    const MatrixView original = rows().view();
    const MatrixView shape{
        .dtype = Dtype::float64, .rows = own_.count, .columns = original.columns};
    io::Storage storage = storage_;
    if (!rows().is_mapped()) storage.memory -= original.bytes();
    const std::vector<io::RowRange> tasks = io::cut_into_tasks({0, own_.count}, shape.row_bytes());
    loaded_.rows =
        io::RowStore(runtime_, shape, storage, tasks, [&](std::size_t task, std::byte* out) {
          const MatrixView slice = original.slice(tasks[task].first, tasks[task].count);
          standardization.apply(slice, reinterpret_cast<double*>(out));
          rows().release(slice);
        });
  });
  read_seconds_ = stopwatch_.seconds();
}

std::vector<std::string> Job::model_names(const std::string& prefix) const {
  std::vector<std::string> names{prefix + "centroids.npy", io::metadata_path(prefix + "centroids")};
  if (input_->table() != nullptr) names.push_back(prefix + "centroids.csv");
  return names;
}

std::vector<std::string> Job::labelling_names(const std::string& prefix) const {
  std::vector<std::string> names{prefix + "labels.npy"};
  if (options_.distances) names.push_back(prefix + "distances.npy");
  if (input_->table() != nullptr) names.push_back(prefix + "labels.csv");
  for (const std::string& stem : stems_) {
    names.push_back(prefix + stem + ".labels.npy");
    names.push_back(prefix + stem + ".distances.npy");
  }
  return names;
}

void Job::write_centroids(const std::string& name, const io::Model& model) {
  runtime_.ranks().on_first_rank([&] {
    io::write_matrix(folder_.staged(name), model.centroids, model.columns);
    io::write_metadata(folder_.staged(io::metadata_path(name).string()), model);
  });
}

void Job::write_model(const std::string& prefix, const io::Model& model) {
  write_centroids(prefix + "centroids.npy", model);
  if (input_->table() == nullptr) return;
  runtime_.ranks().on_first_rank([&] {
    io::write_centroid_table(folder_.staged(prefix + "centroids.csv"), *input_,
                             model.centroids_in(std::nullopt));
  });
}

void Job::write_labelling(const std::string& prefix, const kmeans::Labelling& labelling) {
  console_.status("writing the results");
  const Ranks& ranks = runtime_.ranks();
  const auto write = [&](const std::string& start, io::RowRange rows, bool with_distances) {
    io::write_vector_part(folder_.staged(start + "labels.npy"), rows,
                          {io::Element::int32, labelling.labels.data(), own_}, ranks.rank() == 0);
    if (!with_distances) return;
    io::write_vector_part(folder_.staged(start + "distances.npy"), rows,
                          {io::Element::float64, labelling.distances.data(), own_},
                          ranks.rank() == 0);
  };
  ranks.together([&] {
    write(prefix, {0, input_->rows()}, options_.distances);
    runtime_.parallel_for(stems_.size(), [&](std::size_t file) {
      write(prefix + stems_[file] + '.', input_->shards()[file].rows, true);
    });
  });
  if (input_->table() != nullptr) {
    io::write_labelled_table(runtime_, folder_.staged(prefix + "labels.csv"), *input_, own_,
                             labelling);
  }
}

void Job::write_text(const std::string& name, const std::string& text) {
  runtime_.ranks().on_first_rank([&] { io::write_file(folder_.staged(name), text); });
}

bool Job::needs_distances() const {
  return options_.distances || options_.per_file || input_->table() != nullptr;
}

kmeans::Tuning Job::tuning() const {
  kmeans::Tuning tuning = options_.tuning;
  if (rows().is_mapped()) tuning.mapped_window = storage_.memory;
  return tuning;
}

kmeans::RowNamer Job::row_namer() const {
  return [this](std::uint64_t row) { return input_->name_row(row); };
}

std::string Job::describe_input() const {
  std::string text = fmt::format("{} rows x {} columns ({})", input_->rows(), input_->columns(),
                                 io::traits_of(io::element_of(input_->dtype())).name);
  if (listing_.files.size() > 1) text += fmt::format(" in {} files", listing_.files.size());
  if (const std::vector<io::Path>& skipped = listing_.skipped; !skipped.empty()) {
    text += ", not counting " + skipped.front().string();
    if (skipped.size() > 1) text += fmt::format(" and {} more", skipped.size() - 1);
  }
  return text;
}

}  // namespace starmeans::cli
