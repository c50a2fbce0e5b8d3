#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/collective/plan.hpp"
#include "runtime/core/traffic.hpp"

namespace starmeans::collective {

/// A rank raises flag 0 when it begins a run, and one more for each action that it ends.
struct Flag {
  int rank = 0;
  std::uint32_t index = 0;

  auto operator<=>(const Flag&) const = default;
};

/// A rank's part in one move.
struct Action {
  enum class Kind : std::uint8_t { combine, send, receive };

  Kind kind = Kind::combine;
  Operator operation = Operator::sum;
  bool read_again = false;  ///< A later action reads what it writes.
  std::uint32_t flag = 0;
  std::size_t chunk = 0;
  std::size_t count = 0;
  std::int64_t message = 0;  ///< Its number among the messages of all ranks.
  std::vector<Location> sources;
  std::vector<Location> targets;
  std::vector<Flag> after;
};

/// One rank's part of a plan. An action waits for just those earlier ones that touch its elements,
/// so every order that respects the flags gives the result of the plan's own.
struct Program {
  Program(const Description& description, const Layout& layout, std::span<const Site> sites,
          int rank);

  std::vector<Action> actions;      ///< Earlier chunks first.
  std::vector<Flag> before_return;  ///< Its messages, and the others' last uses of its buffers.
  std::vector<Flag> before_reuse;   ///< The others' last reads of its scratch space.

  /// In elements: where each arena starts, and where the last ends. Alike for the ranks of a host.
  using Arenas = std::array<std::size_t, scratch_arenas + 1>;
  Arenas host_arenas{};
  Arenas gpu_arenas{};

  std::vector<std::uint32_t> last_flags;  ///< By rank, for those of this host.
  std::int64_t messages = 0;              ///< Of all ranks.
  Traffic shared_traffic;                 ///< What leaves this rank other than in messages.
};

}  // namespace starmeans::collective
