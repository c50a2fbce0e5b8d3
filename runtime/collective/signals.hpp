#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/collective/program.hpp"

namespace starmeans::collective {

/// How long a thread polls before it sleeps until a flag is raised.
enum class Patience : std::uint8_t {
  eager,   ///< The caller's own thread, which has nothing else to do.
  frugal,  ///< A thread that takes its core from the workers.
};

/// The flags of a host's ranks, in their shared memory. A flag holds the number of the last run in
/// which it was raised, so none is ever lowered.
class Signals {
 public:
  static std::size_t bytes_for(std::size_t flags);

  Signals(int ranks, int rank);

  /// `memory` starts as zeros. Ranks are added in rising order, this one among them.
  void add(int rank, int process, void* memory, std::size_t flags);

  [[nodiscard]] bool is_raised(Flag flag, std::uint64_t run) const {
    return flags_[flag.rank][flag.index].run.load(std::memory_order_acquire) >= run;
  }

  /// Sleepers notice only after `wake`. Any thread may call these two.
  void raise(std::uint32_t index, std::uint64_t run) const {
    flags_[rank_][index].run.store(run, std::memory_order_release);
  }
  void wake() const;

  /// Returns once `condition` holds. If a rank's process ends, its flags rise, and all runs fail.
  void await(const std::function<bool()>& condition, Patience patience);

  /// Fails this and all later runs for the whole host. Its ranks skip the work, but go on raising
  /// flags and passing messages, so that nobody waits for ever.
  void fail_from(std::uint64_t run, int culprit) const;

  /// The rank that made `run` fail, or -1.
  [[nodiscard]] int culprit(std::uint64_t run) const;

  /// Raises all of this rank's flags for good.
  void leave() const;
  [[nodiscard]] bool have_all_left() const;

 private:
  struct Header;
  /// A cache line each, so that to poll one flag does not delay the raising of the next.
  struct alignas(64) Slot {
    std::atomic<std::uint64_t> run;
  };
  struct Member {
    int rank;
    int process;
    Header* header;
    std::size_t flags;
  };

  void raise_for_good(const Member& member) const;
  void sleep_until(const std::function<bool()>& condition);

  int rank_;
  std::size_t own_ = 0;
  std::vector<Member> members_;
  std::vector<Slot*> flags_;
};

}  // namespace starmeans::collective
