#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/collective/device.hpp"
#include "runtime/collective/program.hpp"
#include "runtime/collective/workspace.hpp"
#include "runtime/core/data.hpp"

namespace starmeans::collective {

/// Runs one rank's program, each action as soon as its flags are raised. One thread at a time.
class Executor {
 public:
  /// Collective.
  Executor(const Ranks& ranks, const Description& description, const Layout& layout,
           std::span<const Site> sites, std::span<const Shared> buffers);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// Returns when no rank needs these buffers any more. Throws Error if the run failed on this
  /// host.
  void run(std::span<void* const> buffers, Patience patience);

 private:
  /// A send or a receive, and the handle that stays registered while its address does not change.
  struct Message {
    Executor* executor = nullptr;
    std::uint32_t flag = 0;
    const void* address = nullptr;
    Handle data;
  };

  [[nodiscard]] bool are_raised(const std::vector<Flag>& flags, std::uint64_t run);
  [[nodiscard]] bool is_ready(std::size_t action);
  [[nodiscard]] bool is_any_ready();
  [[noreturn]] void throw_failure(int culprit) const;
  void begin_ready_actions();
  void post(const Action& action, Message& message);
  void combine(const Action& action);
  template <class Work>
  void guard(Work work);

  const Ranks& ranks_;
  Scalar scalar_;
  Program program_;
  Workspace workspace_;
  Signals& signals_;
  std::optional<Stream> stream_;
  bool outgrows_cache_;
  std::int64_t first_tag_;

  std::uint64_t run_ = 0;
  std::uint64_t scratch_read_ = 0;    ///< The others have read the scratch space up to this run.
  std::vector<std::uint64_t> begun_;  ///< For each action, the last run that began it.
  std::size_t first_open_ = 0;        ///< All actions before this one have begun.
  std::vector<std::uint32_t> launched_;
  std::vector<Message> messages_;
  std::atomic<int> messages_in_flight_ = 0;
  std::string failure_;
};

}  // namespace starmeans::collective
