#include "runtime/cpd/batches.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/cpd/sorting.hpp"

namespace starmeans::cpd {
namespace {

/// A batch of any order and storage then has fewer than 2^32 words.
constexpr std::size_t most_batch_nonzeros = std::size_t{1} << 27;
/// On the cores, fibres shorter than this lose more to mispredicted branches than they save.
constexpr std::size_t long_fibre = 8;

/// Some sorted nonzeros, seen as a tree.
class Tree {
 public:
  /// `modes` has the mode of each level.
  Tree(const Tensor& tensor, std::span<const unsigned> modes, std::size_t first)
      : indices_(tensor.indices.data() + first * tensor.order()), order_(tensor.order()) {
    std::ranges::copy(modes, modes_.begin());
  }

  [[nodiscard]] std::uint32_t index(std::size_t at, unsigned level) const {
    return indices_[at * order_ + modes_[level]];
  }

  /// The highest level at which a nonzero begins a node, or `levels` if that is none of those.
  [[nodiscard]] unsigned branch(std::size_t at, unsigned levels) const {
    unsigned level = 0;
    while (at > 0 && level < levels && index(at, level) == index(at - 1, level)) ++level;
    return level;
  }

 private:
  const std::uint32_t* indices_;
  std::size_t order_;
  std::array<unsigned, max_order> modes_{};
};

Storage fastest_storage(const Tensor& tensor, std::span<const unsigned> modes, bool for_gpu) {
  if (for_gpu) return Storage::csr;
  const Tree tree(tensor, modes, 0);
  const unsigned leaves = tensor.order() - 1;
  std::size_t samples = 0;
  std::size_t fibres = 0;
  for (std::size_t at = 0; at < tensor.count(); at += tensor.count() / 4096 | 1, ++samples) {
    if (tree.branch(at, leaves) < leaves) ++fibres;
  }
  return fibres * long_fibre < samples ? Storage::csf : Storage::csr;
}

class Encoder {
 public:
  Encoder(Runtime& runtime, const Tensor& tensor, std::span<const unsigned> modes,
          std::size_t first, const BatchLayout& layout)
      : runtime_(runtime),
        tree_(tensor, modes, first),
        values_(tensor.values.data() + first),
        layout_(layout),
        nodes_before_(layout.tiles() + 1) {}

  /// `first_rows` has, for each level, where its mode's rows begin among the factors.
  Batch encode(std::span<const std::size_t> first_rows, double scale) {
    count_nodes();
    HostArray<std::uint32_t> words(place_arrays());
    const unsigned compressed = layout_.compressed_levels;
    for_each_tile([&](std::size_t tile, std::uint32_t begin, std::uint32_t end) {
      layout_.format.with_type([&]<class T>(T) {
        std::transform(values_ + begin, values_ + end, reinterpret_cast<T*>(words.data()) + begin,
                       [&](double value) { return static_cast<T>(value * scale); });
      });
      for (unsigned level = 0; level < layout_.order; ++level) {
        const BatchLayout::Level arrays = layout_.levels[level];
        const bool is_flat = level >= compressed;
        std::uint32_t node = is_flat ? begin : nodes_before_[tile][level];
        for (std::uint32_t at = begin; at < end; ++at) {
          if (is_flat || tree_.branch(at, level + 1) <= level) {
            if (!is_flat) words[arrays.starts + node] = at;
            words[arrays.rows + node++] =
                static_cast<std::uint32_t>(first_rows[level] + tree_.index(at, level));
          }
          if (!is_flat && at == begin) words[arrays.tile_nodes + tile] = node - 1;
        }
      }
    });
    for (unsigned level = 0; level < compressed; ++level) {
      const std::uint32_t nodes = nodes_before_.back()[level];
      words[layout_.levels[level].starts + nodes] = layout_.count;
      words[layout_.levels[level].tile_nodes + layout_.tiles()] = nodes - 1;
    }
    return {layout_, std::move(words)};
  }

 private:
  template <class Work>
  void for_each_tile(Work work) const {
    for_ranges(runtime_, layout_.count, [&](std::size_t first, std::size_t end) {
      for (std::size_t begin = first; begin < end; begin += tile_nonzeros) {
        work(begin / tile_nonzeros, static_cast<std::uint32_t>(begin),
             static_cast<std::uint32_t>(std::min(end, begin + tile_nonzeros)));
      }
    });
  }

  void count_nodes() {
    const unsigned compressed = layout_.compressed_levels;
    for_each_tile([&](std::size_t tile, std::uint32_t begin, std::uint32_t end) {
      Counts branches{};
      for (std::uint32_t at = begin; at < end; ++at) ++branches[tree_.branch(at, compressed)];
      std::partial_sum(branches.begin(), branches.end(), nodes_before_[tile + 1].begin());
    });
    for (std::size_t tile = 0; tile < layout_.tiles(); ++tile) {
      std::ranges::transform(nodes_before_[tile], nodes_before_[tile + 1],
                             nodes_before_[tile + 1].begin(), std::plus{});
    }
  }

  /// Returns the words that they need. Each begins a 128-byte line of the GPU's.
  std::size_t place_arrays() {
    std::size_t words = 0;
    const auto take = [&](std::size_t count) {
      return std::exchange(words, words + round_up<std::size_t>(count, 32));
    };
    take(std::size_t{layout_.count} * layout_.format.element_bytes() / sizeof(std::uint32_t));
    for (unsigned level = 0; level < layout_.order; ++level) {
      BatchLayout::Level& arrays = layout_.levels[level];
      const bool is_flat = level >= layout_.compressed_levels;
      const std::size_t nodes = is_flat ? layout_.count : nodes_before_.back()[level];
      arrays.rows = take(nodes + lookahead);
      if (is_flat) continue;
      arrays.starts = take(nodes + 1);
      arrays.tile_nodes = take(layout_.tiles() + 1);
    }
    return words;
  }

  using Counts = std::array<std::uint32_t, max_order>;

  Runtime& runtime_;
  Tree tree_;
  const double* values_;
  BatchLayout layout_;
  std::vector<Counts> nodes_before_;  ///< For each tile and level.
};

}  // namespace

std::vector<unsigned> sorting_order(const Tensor& tensor) {
  std::vector<unsigned> modes(tensor.order());
  std::iota(modes.begin(), modes.end(), 0U);
  std::ranges::stable_sort(modes, std::greater{},
                           [&](unsigned mode) { return tensor.sizes[mode]; });
  return modes;
}

std::vector<StoredMode> store(Runtime& runtime, Tensor sorted, double scale, const Layout& layout,
                              const Tuning& tuning, bool for_gpu) {
  const unsigned order = sorted.order();
  const std::size_t batch_size = std::min(tuning.batch_nonzeros, most_batch_nonzeros);
  std::vector<StoredMode> stored(order);
  std::vector<unsigned> levels = sorting_order(sorted);
  std::ranges::reverse(levels);
  for (unsigned turn = 0; turn < order; ++turn) {
    // One stable sort lifts the next mode to the root, and leaves the others in their order.
    std::rotate(levels.begin(), levels.begin() + turn, levels.begin() + turn + 1);
    const unsigned mode = levels.front();
    if (turn > 0) sort_by(runtime, sorted, {&mode, 1});

    const Storage storage = tuning.storage.value_or(fastest_storage(sorted, levels, for_gpu));
    stored[mode].storage = storage;
    std::vector<std::size_t> first_rows(order);
    std::ranges::transform(levels, first_rows.begin(),
                           [&](unsigned at) { return layout.modes[at].first; });
    for (std::size_t first = 0; first < sorted.count(); first += batch_size) {
      const BatchLayout shape{
          .format = layout.format,
          .order = order,
          .compressed_levels = storage == Storage::csf ? order - 1 : static_cast<unsigned>(storage),
          .count = static_cast<std::uint32_t>(std::min(batch_size, sorted.count() - first)),
          .continues_slice = first > 0 && sorted.at(first)[mode] == sorted.at(first - 1)[mode]};
      Batch& batch = stored[mode].batches.emplace_back(
          Encoder(runtime, sorted, levels, first, shape).encode(first_rows, scale));
      batch.data = Data<const std::uint32_t>(std::as_const(batch.words).span());
    }
  }
  return stored;
}

}  // namespace starmeans::cpd
