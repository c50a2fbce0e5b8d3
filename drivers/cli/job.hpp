#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "drivers/cli/console.hpp"
#include "drivers/cli/options.hpp"
#include "runtime/core/runtime.hpp"
#include "runtime/io/input.hpp"
#include "runtime/io/model.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/result_folder.hpp"

namespace starmeans::cli {

/// What both subcommands do before and after the library call, in the order of these methods. All
/// that are not const are collective.
class Job {
 public:
  Job(Runtime& runtime, const JobOptions& options);

  /// `side_files` are the other files that the job reads.
  void open_input(const io::TableOptions& table, std::vector<io::Path> side_files);
  /// Declares the results, before any long work.
  void claim(const std::vector<std::string>& names);
  /// These take the disk space for claimed arrays now.
  void reserve_labelling(const std::string& prefix);
  void reserve_model(const std::string& prefix, std::size_t clusters);
  void load_rows();
  void load_weights(const io::Path& path);
  void standardize(const kmeans::Standardization& standardization);

  /// `prefix` is empty, or a subfolder with its slash.
  [[nodiscard]] std::vector<std::string> model_names(const std::string& prefix) const;
  [[nodiscard]] std::vector<std::string> labelling_names(const std::string& prefix) const;
  /// The start of the names of one input file's labels and distances.
  [[nodiscard]] const std::string& per_file_name(std::size_t file) const { return stems_[file]; }
  /// The .npy file and its metadata.
  void write_centroids(const std::string& name, const io::Model& model);
  void write_model(const std::string& prefix, const io::Model& model);
  void write_labelling(const std::string& prefix, const kmeans::Labelling& labelling);
  void write_text(const std::string& name, const std::string& text);

  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] const JobOptions& options() const { return options_; }
  [[nodiscard]] Console& console() { return console_; }
  [[nodiscard]] io::ResultFolder& folder() { return folder_; }
  [[nodiscard]] const io::Input& input() const { return *input_; }
  [[nodiscard]] const std::vector<io::Path>& skipped_files() const { return listing_.skipped; }
  [[nodiscard]] const io::RowStore& rows() const { return loaded_.rows; }
  [[nodiscard]] std::optional<std::span<const double>> weights() const { return weights_; }
  [[nodiscard]] bool needs_distances() const;
  [[nodiscard]] kmeans::Tuning tuning() const;
  [[nodiscard]] kmeans::RowNamer row_namer() const;
  /// Until the rows were ready, and until now.
  [[nodiscard]] double read_seconds() const { return read_seconds_; }
  [[nodiscard]] double total_seconds() const { return stopwatch_.seconds(); }
  /// As in "3376 rows x 2 columns (float64)".
  [[nodiscard]] std::string describe_input() const;

 private:
  Stopwatch stopwatch_;
  Runtime& runtime_;
  const JobOptions& options_;
  Console console_;
  io::Storage storage_;
  io::ResultFolder folder_;
  io::Listing listing_;
  std::vector<io::Path> side_files_;
  std::vector<std::string> stems_;
  std::optional<io::Input> input_;
  io::RowRange own_;
  io::LoadedRows loaded_;
  io::RowStore weight_file_;
  std::optional<std::span<const double>> weights_;
  double read_seconds_ = 0;
};

}  // namespace starmeans::cli
