#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/collective/description.hpp"
#include "runtime/collective/settings.hpp"

namespace starmeans::collective {

/// Where a rank runs.
struct Site {
  int host = 0;
  int socket = 0;

  auto operator<=>(const Site&) const = default;
};

/// All that a plan knows of the machine.
struct Topology {
  std::vector<Site> sites;  ///< One for each rank.
  /// The most direct transport that works within a host.
  Transport best = Transport::ipc;
  /// For each buffer, whether it comes from `allocate` on all ranks. Empty if none does.
  std::vector<bool> mapped = {};
  bool gpus_apart = false;  ///< No two ranks share a GPU.
};

/// Splits each group of the level above. Its transport joins the parts of one such group.
struct Level {
  Transport transport = Transport::messages;
  std::vector<int> group_of_rank;
  std::vector<int> first_seats;  ///< Of each group, and then the number of ranks.
};

/// The settings, made definite for one description and one machine.
struct Layout {
  /// Throws InputError if the settings do not suit the machine.
  Layout(const Description& description, const Topology& topology, Settings wanted);

  Settings settings;
  /// The ranks in an order in which every group is contiguous, and each one's place in it.
  std::vector<int> seated;
  std::vector<int> seat_of_rank;
  std::vector<Level> levels;   ///< Outermost first. The groups of the last are single ranks.
  std::vector<bool> mapped;    ///< Whether a rank may touch that buffer of another.
  std::size_t chunk = 1;       ///< Elements that flow through the steps together.
  std::size_t step_bytes = 0;  ///< Of the primitives of the largest step.
  /// Whether the ranks can work at the same time. Those that share a GPU take turns.
  bool in_parallel = true;

  /// Whether the ranks of a host reach into one another's memory.
  [[nodiscard]] bool shares_memory() const;
};

std::string_view name_of(Transport transport);

}  // namespace starmeans::collective
