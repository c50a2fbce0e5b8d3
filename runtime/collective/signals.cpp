#include "runtime/collective/signals.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <limits>
#include <thread>

#include "codelets/portable.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/stopwatch.hpp"

namespace starmeans::collective {
namespace {

constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

/// Cores fetch cache lines in pairs.
constexpr std::size_t line_pair = 128;

void futex(std::atomic<std::uint32_t>& word, int operation, const timespec* timeout) {
  syscall(SYS_futex, &word, operation, 1, timeout, nullptr, 0);
}

}  // namespace

/// Precedes a rank's flags.
struct alignas(line_pair) Signals::Header {
  std::atomic<std::uint32_t> sleeping;
  /// These two count for the whole host, and only in its first rank's header.
  alignas(line_pair) std::atomic<std::uint64_t> first_failed_run;
  std::atomic<int> culprit;
};

std::size_t Signals::bytes_for(std::size_t flags) {
  return sizeof(Header) + round_up(flags * sizeof(Slot), line_pair);
}

Signals::Signals(int ranks, int rank) : rank_(rank), flags_(ranks) {}

void Signals::add(int rank, int process, void* memory, std::size_t flags) {
  if (rank == rank_) own_ = members_.size();
  auto* const header = static_cast<Header*>(memory);
  members_.push_back({rank, process, header, flags});
  flags_[rank] = reinterpret_cast<Slot*>(header + 1);
}

void Signals::wake() const {
  // Either a sleeper sees the flag, or this sees the sleeper.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const Member& member : members_) {
    std::atomic<std::uint32_t>& sleeping = member.header->sleeping;
    if (sleeping.load(std::memory_order_relaxed) != 0 && sleeping.exchange(0) != 0) {
      futex(sleeping, FUTEX_WAKE, nullptr);
    }
  }
}

void Signals::await(const std::function<bool()>& condition, Patience patience) {
  if (condition()) return;
  const double spin_seconds = machine().share.crowded ? 0 : 20e-6;
  // To yield to a busy worker would cost a whole time slice, whereas a sleeper is woken at once.
  const double poll_seconds = patience == Patience::eager ? 2e-3 : spin_seconds;
  for (const Stopwatch waited; !condition();) {
    const double seconds = waited.seconds();
    if (seconds >= poll_seconds) return sleep_until(condition);
    if (seconds >= spin_seconds) std::this_thread::yield();
  }
}

void Signals::sleep_until(const std::function<bool()>& condition) {
  constexpr timespec nap{.tv_sec = 0, .tv_nsec = 100'000'000};
  std::atomic<std::uint32_t>& sleeping = members_[own_].header->sleeping;
  while (true) {
    sleeping = 1;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (condition()) break;
    futex(sleeping, FUTEX_WAIT, &nap);
    if (sleeping == 0) continue;
    for (const Member& member : members_) {
      if (kill(member.process, 0) == 0 || errno != ESRCH || is_raised({member.rank, 0}, never)) {
        continue;
      }
      fail_from(1, member.rank);
      raise_for_good(member);
    }
  }
  sleeping = 0;
}

void Signals::fail_from(std::uint64_t run, int culprit) const {
  Header& header = *members_.front().header;
  std::uint64_t first = header.first_failed_run;
  while (first == 0 || run < first) {
    header.culprit = culprit;
    if (header.first_failed_run.compare_exchange_strong(first, run)) return;
  }
}

int Signals::culprit(std::uint64_t run) const {
  const Header& header = *members_.front().header;
  const std::uint64_t first = header.first_failed_run;
  return first != 0 && first <= run ? header.culprit.load() : -1;
}

void Signals::leave() const { raise_for_good(members_[own_]); }

bool Signals::have_all_left() const {
  return std::ranges::all_of(
      members_, [&](const Member& member) { return is_raised({member.rank, 0}, never); });
}

void Signals::raise_for_good(const Member& member) const {
  for (std::size_t index = member.flags; index-- > 0;) flags_[member.rank][index].run = never;
  wake();
}

}  // namespace starmeans::collective
