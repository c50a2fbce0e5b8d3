#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace starmeans {

/// Where StarPU keeps its bus calibration and the operations' models.
struct ModelFolder {
  std::filesystem::path path;  ///< As the user's variables name it.
  bool writable = true;  ///< If not, StarPU works on a copy that lasts as long as the process.
};

/// Call before StarPU starts, which aborts if it cannot write its folder.
ModelFolder prepare_model_folder();

/// Adds to a writable folder those shipped models that it lacks, under their own hosts' names.
void copy_shipped_models(const ModelFolder& folder);

/// The shipped models of an operation, in the order of their hosts' names.
std::vector<std::filesystem::path> shipped_model_files(const std::string& operation);

/// What ends the names of this host's models: STARPU_HOSTNAME, or the host's short name.
std::string model_host_name();

}  // namespace starmeans
