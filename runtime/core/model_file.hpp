#pragma once

#include <filesystem>
#include <string>

#include "runtime/core/timings.hpp"

/// StarPU's files of history-based models, read and written by StarPU, which must be running.
namespace starmeans {

/// This host's file for an operation, wherever StarPU finds one. Empty if there is none.
std::filesystem::path find_model_file(const std::string& operation);

/// A file that is missing or was cut short holds no timings.
TimeModel read_model_file(const std::filesystem::path& path);

/// Replaces this host's file in StarPU's first model folder, in one step.
void write_model_file(const std::string& operation, const TimeModel& model);

}  // namespace starmeans
