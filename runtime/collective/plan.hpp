#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "runtime/collective/description.hpp"
#include "runtime/collective/layout.hpp"

/// The planner: a pure function from a description and a layout to a sequence of moves. Made one
/// after another, the moves do what the description says.
namespace starmeans::collective {

/// Only its owner writes a rank's scratch space. With host buffers, all of it is on the host.
enum class Space : std::uint8_t { buffer, host_scratch, gpu_scratch };

/// Chunks take turns in the scratch space, which is cut into this many arenas.
inline constexpr int scratch_arenas = 8;

struct Location {
  int rank = 0;
  Space space = Space::buffer;
  int region = 0;  ///< The buffer or the arena.
  std::size_t offset = 0;

  bool operator==(const Location&) const = default;
};

/// A message from one source to one target, or else a Combination that one rank makes.
struct Move {
  std::size_t step = 0;
  std::size_t chunk = 0;
  std::size_t level = 0;  ///< The one that it crosses, if it involves several ranks.
  bool is_message = false;
  int rank = 0;  ///< The one that sends or combines.
  Operator operation = Operator::sum;
  std::size_t count = 0;
  std::span<const Location> sources;
  std::span<const Location> targets;

  /// How many of its operands lie on other ranks.
  [[nodiscard]] std::size_t crossings() const;
};

/// A move lasts only for the call of `take`, so that nobody need hold a plan for all ranks.
void for_each_move(const Description& description, const Layout& layout,
                   const std::function<void(const Move&)>& take);

/// Outermost level first.
std::vector<std::size_t> bytes_per_level(const Description& description, const Layout& layout);

std::string explain(const Description& description, const Layout& layout);

}  // namespace starmeans::collective
