#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/ranks.hpp"
#include "runtime/io/file.hpp"

namespace starmeans::io {

/// The output folder of a run. Results are written in a hidden work folder, and replace the old
/// ones in one step. Which files are old results, the old report says in its `outputs`; no other
/// file is ever replaced or removed. The constructor, `claim` and `commit` are collective.
class ResultFolder {
 public:
  static constexpr std::string_view report_name = "report.json";
  /// No result: it lasts from one run to the next.
  static constexpr std::string_view checkpoint_name = "fit.checkpoint";

  /// Makes the folder if need be, locks it, and tidies up after a killed run.
  ResultFolder(const Ranks& ranks, Path folder);
  /// Without a commit, leaves things as they were.
  ~ResultFolder();
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;

  [[nodiscard]] const Path& path() const { return folder_; }
  /// For scratch files.
  [[nodiscard]] const Path& work_folder() const { return work_; }
  [[nodiscard]] std::vector<Path> old_results() const;

  /// Declares the files that the run will write, by their paths in the folder. Refuses if one of
  /// them would replace an input or a file that is no result. Old results among `inputs` are kept.
  void claim(const std::vector<std::string>& names, std::span<const Path> inputs);

  /// For the report: the files that were claimed or kept.
  [[nodiscard]] const std::vector<std::string>& outputs() const { return outputs_; }
  /// Where to write a claimed file.
  [[nodiscard]] Path staged(std::string_view name) const;

  /// Throws now if a claimed file cannot grow to `bytes`. It must be written at least that far.
  void reserve(std::string_view name, std::uint64_t bytes) const;

  void commit();

 private:
  void prepare();
  void check_writable() const;
  void move_newcomers_aside() const;
  void switch_by_links() const;
  void switch_one_by_one() const;
  void settle() const;
  void tidy() noexcept;

  const Ranks& ranks_;
  Path folder_;
  Path work_;
  std::vector<Path> made_folders_;
  std::optional<File> lock_;
  std::set<std::string> old_names_;
  std::vector<std::string> outputs_;
  /// The names that the commit writes or removes, each with its file's name in the work folder.
  std::map<std::string, std::string, std::less<>> changes_;
};

}  // namespace starmeans::io
