#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "drivers/cli/commands.hpp"
#include "runtime/io/array_layout.hpp"
#include "runtime/io/table_layout.hpp"
#include "runtime/kmeans/kmeans.hpp"

namespace starmeans::cli {

/// What fit and predict both take.
struct JobOptions {
  std::vector<io::Path> inputs;
  io::Path output;
  std::optional<io::RawShape> raw;
  io::TableOptions table;
  std::optional<kmeans::Metric> metric;
  std::optional<std::size_t> host_memory;
  kmeans::Tuning tuning;
  bool distances = false;
  bool per_file = false;
  bool quiet = false;
};

struct FitOptions {
  JobOptions job;
  /// In rising order; none if the start file is to give the number.
  std::vector<std::size_t> cluster_counts;
  kmeans::FitParameters parameters;  ///< Those that are plain values.
  std::optional<io::Path> start;
  std::optional<io::Path> weights;
  bool standardize = false;
  double checkpoint_seconds = 300;
  bool resume = false;
};

struct PredictOptions {
  JobOptions job;
  io::Path centroids;
};

class Flags;

/// The flags that say how text tables are written.
void add_table_flags(Flags& flags, io::TableOptions& table);

/// These fill the options, or return the help if that was asked for.
std::optional<Reply> parse_options(const Arguments& arguments, FitOptions& fit);
std::optional<Reply> parse_options(const Arguments& arguments, PredictOptions& predict);

/// The help of fit and predict together.
std::string clustering_help();

}  // namespace starmeans::cli
