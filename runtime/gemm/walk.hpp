#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>

#include "runtime/gemm/plan.hpp"

namespace starmeans::gemm {

/// One product of tiles.
struct Step {
  Range rows;
  Range columns;
  Range inner;
  bool begins_tile;  ///< Of C.
  bool ends_tile;
};

enum class Route : std::uint8_t {
  plain,           ///< Every round and every block goes the same way.
  back_and_forth,  ///< Each begins with the tiles that the last one ended with.
  mirrored         ///< The same, from the last round to the first.
};

/// The steps of a product, in order: by round, block, panel, row and column.
class Walk {
 public:
  Walk(Shape shape, const GpuPlan& plan, Route route);

  std::optional<Step> next();

 private:
  Shape shape_;
  GpuPlan plan_;
  Route route_;
  Shape tiles_;
  std::size_t blocks_;  ///< In a round.
  std::size_t rounds_;
  std::size_t block_ = 0;  ///< Counted over all rounds.
  std::size_t step_ = 0;   ///< Within the block.
};

/// Names a tile: its matrix, and its first row and column.
using TileKey = std::tuple<const void*, std::size_t, std::size_t>;

/// The tiles of one matrix that a GPU holds. The one that was used longest ago gives way.
template <class Tile>
class Slots {
 public:
  explicit Slots(std::size_t count) : count_(count) {}

  struct Found {
    Tile& tile;
    std::size_t slot;
    bool is_new;  ///< Then `tile` is still the one that gives way, if any.
  };

  Found use(const TileKey& key) {
    const auto [place, is_new] = places_.try_emplace(key);
    if (is_new) {
      if (entries_.size() < count_) {
        entries_.push_front({key, entries_.size(), {}});
      } else {
        places_.erase(std::exchange(entries_.front().key, key));
      }
      place->second = entries_.begin();
    }
    entries_.splice(entries_.end(), entries_, place->second);
    return {entries_.back().tile, entries_.back().slot, is_new};
  }

  /// Calls `release` for each tile, oldest first, and empties the slots.
  template <class Release>
  void clear(Release release) {
    for (Entry& entry : entries_) release(entry.tile);
    entries_.clear();
    places_.clear();
  }

 private:
  struct Entry {
    TileKey key;
    std::size_t slot;
    Tile tile;
  };

  std::size_t count_;
  std::list<Entry> entries_;
  std::map<TileKey, typename std::list<Entry>::iterator> places_;
};

/// Counts the elements of A and B that a GPU would be sent.
class Uploads {
 public:
  explicit Uploads(const GpuPlan& plan) : plan_(plan), b_tiles_(plan.b_slots) {}

  /// Of one more product. `b` tells one band of B from another.
  std::size_t of(Shape shape, const void* b, Route route);

 private:
  GpuPlan plan_;
  Slots<std::monostate> b_tiles_;
};

}  // namespace starmeans::gemm
