#include "runtime/io/result_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>
#include <system_error>
#include <utility>

#include "runtime/core/error.hpp"

// A file system renames one name at a time, and the folder itself cannot be swapped: it may be the
// current one, or hold the user's files. So a commit goes through one symbolic link:
//
//   1. work/old gets hard links to the old results, and work/current points to work/old.
//   2. Each name that changes becomes a link into work/current. Readers see no difference.
//   3. work/current is pointed to work/new. This is the one step that changes the results.
//   4. Each link is replaced by the file that it leads to, or removed if it leads nowhere.
//
// After a kill, the next run does step 4, which thus undoes or finishes the commit.

namespace starmeans::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view work_name = ".starmeans-work";

bool is_present(const Path& path) { return fs::exists(fs::symlink_status(path)); }

bool stays_inside(const Path& name) {
  return name.is_relative() && name.has_filename() &&
         std::ranges::none_of(name, [](const Path& part) { return part == ".."; });
}

std::set<std::string> outputs_of(const Path& report) {
  if (!fs::is_regular_file(report)) return {};
  const auto json = nlohmann::json::parse(File::for_reading(report).map().bytes(), nullptr, false);
  if (!json.is_object() || json.value("program", nlohmann::json()) != "starmeans") return {};
  std::set<std::string> names;
  for (const auto& name : json.value("outputs", nlohmann::json::array())) {
    if (name.is_string() && stays_inside(name.get<std::string>()))
      names.insert(name.get<std::string>());
  }
  return names;
}

/// The number makes it unique, and the rest tells a user which result a message is about.
std::string work_file(std::size_t number, const Path& name) {
  return fmt::format("{}-{}", number, name.filename().string().substr(0, 200));
}

/// Relative, so that a folder can be moved or copied after a kill.
Path link_target(const Path& name, const std::string& file) {
  return (Path(work_name) / "current" / file).lexically_relative("." / name.parent_path());
}

void require_write_access(const Path& folder) {
  if (access(folder.c_str(), W_OK) == 0) return;
  reject(folder, fmt::format("cannot write results here: {}; give -o a writable folder",
                             std::generic_category().message(errno)));
}

/// Removes a result, and its subfolder if that leaves it empty.
void remove_result(const Path& folder, const Path& name) {
  fs::remove(folder / name);
  std::error_code not_empty;
  if (name.has_parent_path() && !fs::is_symlink(folder / name.parent_path())) {
    fs::remove(folder / name.parent_path(), not_empty);
  }
}

}  // namespace

ResultFolder::ResultFolder(const Ranks& ranks, Path folder)
    : ranks_(ranks), folder_(std::move(folder)), work_(folder_ / work_name) {
  try {
    ranks_.on_first_rank([&] { prepare(); });
    ranks_.together([&] {
      if (!fs::is_directory(work_)) {
        reject(folder_, fmt::format("rank {} cannot see this folder; give -o one that all share",
                                    ranks_.rank()));
      }
      check_writable();
      old_names_ = outputs_of(folder_ / report_name);
    });
  } catch (...) {
    tidy();
    throw;
  }
}

ResultFolder::~ResultFolder() { tidy(); }

void ResultFolder::prepare() {
  try {
    for (Path path = folder_; !path.empty() && !is_present(path); path = path.parent_path()) {
      made_folders_.push_back(path);
    }
    fs::create_directories(folder_);
    File lock = File::for_reading(folder_);
    if (!lock.try_lock()) {
      const bool is_lone_task = ranks_.size() == 1 && std::getenv("SLURM_STEP_ID") != nullptr;
      reject(folder_,
             fmt::format("another run is writing to this folder; wait for it, or give -o another{}",
                         is_lone_task ? "; srun needs --mpi=pmix to make its tasks one job" : ""));
    }
    lock_.emplace(std::move(lock));
    settle();
    fs::create_directories(work_ / "new");
  } catch (const fs::filesystem_error& error) {
    reject(folder_, fmt::format("cannot write results here: {}; give -o a writable folder",
                                error.code().message()));
  }
}

/// Each rank writes its own labels, and its host may have the folder mounted read-only.
void ResultFolder::check_writable() const {
  require_write_access(work_);
  File::scratch(work_).append("A full disk refuses this.");
}

std::vector<Path> ResultFolder::old_results() const {
  std::vector<Path> paths;
  paths.reserve(old_names_.size());
  for (const std::string& name : old_names_) paths.push_back(folder_ / name);
  return paths;
}

void ResultFolder::claim(const std::vector<std::string>& names, std::span<const Path> inputs) {
  outputs_ = names;
  for (const std::string& name : names) changes_.emplace(name, work_file(changes_.size(), name));
  ranks_.together([&] {
    std::error_code unnamed;  // A pipe has no path, and cannot be in the folder.
    std::set<Path> read;
    for (const Path& input : inputs) read.insert(fs::weakly_canonical(input, unnamed));
    const auto is_input = [&](const Path& path) {
      return read.contains(fs::weakly_canonical(path));
    };

    for (const std::string& name : names) {
      const Path path = folder_ / name;
      const fs::file_status parent = fs::symlink_status(path.parent_path());
      if (Path(name).has_parent_path() && fs::exists(parent) && !fs::is_directory(parent)) {
        reject(path.parent_path(), "is in the way of a result folder; move it, or give -o another");
      }
      if (fs::is_directory(parent)) require_write_access(path.parent_path());
      if (!is_present(path)) continue;
      if (is_input(path)) {
        reject(path, "is an input, and a result would replace it; give -o another folder");
      }
      if (!old_names_.contains(name) || fs::is_directory(path)) {
        reject(path,
               "would be replaced, but no report.json lists it as an earlier result; move "
               "it, or give -o another folder");
      }
    }
    for (const std::string& name : old_names_) {
      if (changes_.contains(name) || !fs::is_regular_file(folder_ / name)) continue;
      if (is_input(folder_ / name)) {
        outputs_.push_back(name);
      } else {
        changes_.emplace(name, work_file(changes_.size(), name));
      }
    }
  });
}

Path ResultFolder::staged(std::string_view name) const {
  return work_ / "new" / changes_.at(std::string(name));
}

void ResultFolder::reserve(std::string_view name, std::uint64_t bytes) const {
  const File file = File::for_writing(staged(name));
  if (fallocate(file.descriptor(), 0, 0, static_cast<off_t>(bytes)) == 0) return;
  // Other failures mean that the file system cannot reserve space.
  if (const int cause = errno; cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
    throw Error(fmt::format("{}: cannot write its {} bytes: {}", (folder_ / name).string(), bytes,
                            std::generic_category().message(cause)));
  }
}

void ResultFolder::commit() {
  ranks_.on_first_rank([&] {
    move_newcomers_aside();
    std::error_code no_links;
    fs::create_directory(work_ / "old");
    fs::create_directory_symlink("old", work_ / "current", no_links);
    for (const auto& [name, file] : changes_) {
      if (no_links || !fs::exists(folder_ / name)) continue;
      fs::create_hard_link(fs::canonical(folder_ / name), work_ / "old" / file, no_links);
    }
    if (no_links) {
      switch_one_by_one();
    } else {
      switch_by_links();
    }
    settle();
  });
}

/// A file that took a result's name during the run is worth keeping, and so is the run.
void ResultFolder::move_newcomers_aside() const {
  for (const auto& [name, file] : changes_) {
    if (old_names_.contains(name)) continue;
    Path aside = folder_ / name;
    while (is_present(aside)) aside += '~';
    if (aside != folder_ / name) fs::rename(folder_ / name, aside);
  }
}

void ResultFolder::switch_by_links() const {
  std::string plan;
  for (const auto& [name, file] : changes_) plan += fmt::format("{0}{2}{1}{2}", name, file, '\0');
  write_file(work_ / "plan", plan);
  const auto point = [&](const Path& link, const Path& target) {
    fs::create_symlink(target, work_ / "link");
    fs::rename(work_ / "link", link);
  };
  for (const auto& [name, file] : changes_) {
    fs::create_directories((folder_ / name).parent_path());
    point(folder_ / name, link_target(name, file));
  }
  point(work_ / "current", "new");
}

/// Where there are no links, a kill can leave a part of the old results or a part of the new, but
/// still no mix. The report goes last and comes first, so that it lists whatever is there.
void ResultFolder::switch_one_by_one() const {
  for (const auto& [name, file] : changes_) {
    if (name != report_name) remove_result(folder_, name);
  }
  fs::rename(staged(report_name), folder_ / report_name);
  for (const auto& [name, file] : changes_) {
    if (!fs::exists(staged(name))) continue;
    fs::create_directories((folder_ / name).parent_path());
    fs::rename(staged(name), folder_ / name);
  }
}

void ResultFolder::settle() const {
  if (fs::exists(work_ / "plan")) {
    std::istringstream plan{std::string(File::for_reading(work_ / "plan").map().bytes())};
    for (std::string name, file; getline(plan, name, '\0') && getline(plan, file, '\0');) {
      std::error_code no_link;
      if (fs::read_symlink(folder_ / name, no_link) != link_target(name, file)) continue;
      if (fs::exists(folder_ / name)) {
        fs::rename(work_ / "current" / file, folder_ / name);
      } else {
        remove_result(folder_, name);
      }
    }
  }
  fs::remove_all(work_);
}

void ResultFolder::tidy() noexcept {
  try {
    if (lock_) settle();
  } catch (const std::exception&) {
    return;  // The next run in this folder settles it.
  }
  std::error_code not_empty;
  for (const Path& path : made_folders_) fs::remove(path, not_empty);
}

}  // namespace starmeans::io
