#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/collective/plan.hpp"

namespace starmeans::collective {

/// The lower half of the planner. It turns one hop across one level into moves that the level's
/// transport can make, and stages in scratch space what the transport cannot reach.
class Hops {
 public:
  Hops(const Description& description, const Layout& layout,
       const std::function<void(const Move&)>& take);

  /// Frees the scratch space of the chunk before.
  void begin_chunk(std::size_t step, std::size_t chunk);

  /// What follows moves `count` elements of this primitive.
  void begin_route(const Primitive& primitive, std::size_t count);

  /// In the same kind of memory as the buffers.
  Location scratch(int rank);

  /// Copies from `holder` to each target.
  void deliver(Location holder, std::span<const Location> targets, std::size_t level);

  /// Combines the operands in order, on `rank`, and returns where the result is: `into`, if given.
  Location merge(int rank, std::vector<Location>& operands, std::optional<Location> into,
                 std::size_t level);

 private:
  struct Staged {
    Location original;
    Location copy;
    std::size_t count = 0;
  };

  [[nodiscard]] Transport transport() const { return layout_.levels[move_.level].transport; }
  [[nodiscard]] bool is_readable(Location location) const;
  [[nodiscard]] bool is_writable(Location location) const;

  Location take_scratch(int rank, Space space);
  Location readable(Location location);
  Location send(Location from, int rank, std::optional<Location> into);
  void copy(int rank, Location from, Location to);
  void combine(int rank, std::span<const Location> sources, std::span<const Location> targets);
  int least_busy(int rank, std::span<const Location> sources, std::span<const Location> targets);

  const Layout& layout_;
  const std::function<void(const Move&)>& take_;
  std::size_t element_;
  bool on_gpu_;
  bool outgrows_cache_ = false;
  Move move_;
  int arena_ = 0;
  std::vector<std::array<std::size_t, 2>> scratch_used_;
  std::vector<Staged> last_staged_;  ///< By rank, in this chunk.
  std::vector<std::size_t> load_;    ///< Elements that each rank has touched in this step.
};

}  // namespace starmeans::collective
