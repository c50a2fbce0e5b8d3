#include "runtime/core/model_folder.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <random>

#include "runtime/core/error.hpp"

namespace starmeans {
namespace {

namespace fs = std::filesystem;

/// Below a model folder. The number is the version of StarPU 1.4's format.
constexpr const char* codelets = "codelets/45";

class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& in_place_of) : in_place_of_(in_place_of) {
    std::error_code ignored;
    path_ = fs::temp_directory_path(ignored) / "starmeans-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) {
      throw Error(fmt::format(
          "StarPU needs a folder for its calibration, and neither {} nor the temporary folder is "
          "writable; set STARPU_PERF_MODEL_DIR",
          in_place_of.string()));
    }
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const fs::path& in_place_of() const { return in_place_of_; }

 private:
  fs::path in_place_of_;
  std::string path_;
};

const char* first_set(std::initializer_list<const char*> names, const char* otherwise) {
  for (const char* const name : names) {
    if (const char* const value = std::getenv(name)) return value;
  }
  return otherwise;
}

/// Sorted, and empty if the folder cannot be read.
std::vector<fs::path> list(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(entries);
  return entries;
}

bool make_writable(const fs::path& folder) {
  return std::ranges::all_of(std::array{"bus", codelets}, [&](const char* part) {
    std::error_code ignored;
    fs::create_directories(folder / part, ignored);
    return access((folder / part).c_str(), W_OK) == 0;
  });
}

/// StarPU builds its paths in 256 bytes, and aborts if it cannot open them.
void check_names(const fs::path& folder, const std::string& host) {
  if (host.find('/') != std::string::npos) {
    throw InputError(fmt::format("STARPU_HOSTNAME is \"{}\", but must have no slash", host));
  }
  if (folder.native().size() + host.size() > 200) {
    throw InputError(fmt::format(
        "the path of the model folder {} is too long for StarPU; set STARPU_PERF_MODEL_DIR",
        folder.string()));
  }
}

/// Other processes see all of the copy or none. A copy that fails only costs a calibration.
void copy_if_missing(const fs::path& file, const fs::path& folder) {
  const fs::path target = folder / file.filename();
  std::error_code error;
  if (fs::exists(target, error)) return;
  const fs::path draft = fmt::format("{}.draft-{:x}", target.string(), std::random_device{}());
  fs::copy_file(file, draft, error);
  if (!error) fs::permissions(draft, fs::perms::owner_write, fs::perm_options::add, error);
  if (!error) fs::rename(draft, target, error);
  if (error) fs::remove(draft, error);
}

/// A build tree, a bundle and an installation all have share/ beside bin/ and lib/.
std::vector<fs::path> shipped_folders() {
  static const char anchor = 0;
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(&anchor, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_library = object != nullptr && object->l_name[0] != '\0';
  std::error_code error;
  const fs::path binary = fs::canonical(is_library ? object->l_name : "/proc/self/exe", error);
  if (error) return {};
  return list(binary.parent_path().parent_path() / "share/starmeans/perfmodels");
}

}  // namespace

ModelFolder prepare_model_folder() {
  static std::optional<TemporaryFolder> copy;
  const char* const named = first_set({"STARPU_PERF_MODEL_DIR"}, "");
  if (copy && copy->path() == named) return {copy->in_place_of(), false};

  // In StarPU's order.
  const char* const home =
      first_set({"XDG_CACHE_HOME", "STARPU_HOME", "HOME", "TMPDIR", "TEMP", "TMP"}, "/tmp");
  const fs::path folder = *named != '\0' ? named : fmt::format("{}/.starpu/sampling", home);
  if (*named == '\0') unsetenv("STARPU_PERF_MODEL_DIR");
  const std::string host = model_host_name();
  check_names(folder, host);
  const auto is_folder = [&](const fs::path& shipped) {
    std::error_code ignored;
    return fs::equivalent(shipped, folder, ignored);
  };
  if (std::ranges::none_of(shipped_folders(), is_folder) && make_writable(folder)) return {folder};

  copy.emplace(folder);
  make_writable(copy->path());
  for (const char* const part : {"bus", codelets}) {
    for (const fs::path& file : list(folder / part)) {
      const std::string name = file.filename();
      if (name.starts_with(host + '.') || name.ends_with('.' + host)) {
        copy_if_missing(file, fs::path(copy->path()) / part);
      }
    }
  }
  setenv("STARPU_PERF_MODEL_DIR", copy->path().c_str(), 1);
  return {folder, false};
}

void copy_shipped_models(const ModelFolder& folder) {
  if (!folder.writable) return;
  for (const fs::path& machine : shipped_folders()) {
    for (const fs::path& file : list(machine / codelets)) {
      copy_if_missing(file, folder.path / codelets);
    }
  }
}

std::vector<fs::path> shipped_model_files(const std::string& operation) {
  std::vector<fs::path> files;
  for (const fs::path& machine : shipped_folders()) {
    files.push_back(machine / codelets / (operation + '.' + machine.filename().string()));
  }
  return files;
}

std::string model_host_name() {
  if (const char* const name = first_set({"STARPU_HOSTNAME"}, ""); *name != '\0') return name;
  std::array<char, 256> buffer{};
  gethostname(buffer.data(), buffer.size() - 1);
  const std::string name = buffer.data();
  return name.substr(0, name.find('.'));
}

}  // namespace starmeans
