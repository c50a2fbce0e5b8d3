#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace starmeans {

/// Where StarPU keeps its bus calibration and the operations' models.
struct ModelFolder {
  std::filesystem::path path;
  std::filesystem::path in_place_of{};  ///< The user's folder, if that cannot be written.
};

/// What holds bin/, lib/ and share/: a build tree, a bundle or an installation.
std::filesystem::path installation_folder();

/// Call before StarPU starts, which aborts if it cannot write its folder.
ModelFolder prepare_model_folder();

/// Keeps copies of the shipped models in the folder, under their own hosts' names.
void copy_shipped_models(const ModelFolder& folder);

/// The shipped models of an operation, in the order of their hosts' names.
std::vector<std::filesystem::path> shipped_model_files(const std::string& operation);

std::string host_name();

/// What ends the names of this host's models: STARPU_HOSTNAME, or the host's short name.
std::string model_host_name();

}  // namespace starmeans
