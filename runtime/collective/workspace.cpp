#include "runtime/collective/workspace.hpp"

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "runtime/collective/allocate.hpp"

namespace starmeans::collective {
namespace {

/// Collective. Unlike Ranks::together, it lets the caller tell this failure from any other.
void attempt(const Ranks& ranks, const Layout& layout, const std::function<void()>& work) {
  if (!layout.shares_memory()) return work();
  std::string refusal;
  try {
    work();
  } catch (const Error& error) {
    refusal = error.what();
    refusal += '\0';
  }
  const std::vector<char> refusals = ranks.join(std::span<const char>(refusal));
  if (!refusals.empty()) throw MemoryRefused(refusals.data());
}

std::byte* keep(std::vector<std::shared_ptr<void>>& kept, std::shared_ptr<void> memory) {
  return static_cast<std::byte*>(kept.emplace_back(std::move(memory)).get());
}

}  // namespace

Workspace::Workspace(const Ranks& ranks, const Layout& layout, std::span<const Site> sites,
                     const Program& program, std::size_t element, std::span<const Shared> buffers)
    : rank_(ranks.rank()),
      element_(element),
      host_arenas_(program.host_arenas),
      gpu_arenas_(program.gpu_arenas),
      views_(ranks.size()),
      signals_(ranks.size(), rank_) {
  const Place place = layout.settings.place;
  if (const std::size_t bytes = host_arenas_.back() * element; !place.is_gpu()) {
    copies_ = bytes <= (1 << 12) ? 8 : bytes <= (1 << 20) ? 2 : 1;
  }
  const auto is_neighbour = [&](int rank) {
    return rank == rank_ || (layout.shares_memory() && sites[rank].host == sites[rank_].host);
  };
  int neighbours = 0;
  for (int rank = 0; rank < ranks.size(); ++rank) neighbours += is_neighbour(rank) ? 1 : 0;

  // The host's scratch space comes first, and the flags follow it.
  const std::size_t host_bytes = copies_ * host_arenas_.back() * element;
  const std::size_t gpu_bytes = gpu_arenas_.back() * element;
  const std::size_t own_bytes = host_bytes + Signals::bytes_for(program.actions.size() + 1);
  View& own = views_[rank_];
  std::vector<MemoryName> names;
  attempt(ranks, layout, [&] {
    own.host_scratch = keep(memory_, neighbours > 1 ? allocate_shared(own_bytes, 1, Place::cores())
                                                    : allocate_pages(own_bytes));
    own.gpu_scratch = keep(memory_, allocate_shared(gpu_bytes, 1, place));
    names = {find_shared(own.host_scratch, own_bytes, Place::cores()).name,
             find_shared(own.gpu_scratch, gpu_bytes, place).name};
    for (const Shared& buffer : buffers) {
      names.push_back(buffer.name);
      keep(memory_, buffer.allocation);
    }
  });

  const std::vector<MemoryName> all_names =
      layout.shares_memory() ? ranks.join(std::span<const MemoryName>(names)) : names;
  const bool by_ipc = std::ranges::count(layout.settings.transports, Transport::ipc) > 0;
  const auto map = [&](View& view, std::span<const MemoryName> given) {
    view.host_scratch = keep(memory_, map_shared(given[0], place));
    if (place.is_gpu() && !by_ipc) return;
    if (gpu_bytes > 0) view.gpu_scratch = keep(gpu_imports_, map_shared(given[1], place));
    for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) {
      if (!layout.mapped[buffer] || given[2 + buffer].bytes == 0) continue;
      view.buffers[buffer] =
          keep(place.is_gpu() ? gpu_imports_ : memory_, map_shared(given[2 + buffer], place));
    }
  };
  attempt(ranks, layout, [&] {
    for (int rank = 0; rank < ranks.size(); ++rank) {
      if (!is_neighbour(rank)) continue;
      View& view = views_[rank];
      view.buffers.resize(buffers.size());
      if (rank != rank_) map(view, std::span(all_names).subspan(rank * names.size()));
      signals_.add(rank, rank == rank_ ? getpid() : all_names[rank * names.size()].process,
                   view.host_scratch + host_bytes, program.last_flags[rank] + 1);
      if (!place.is_gpu() || host_bytes == 0) continue;
      if (!pins_.emplace_back(std::span(view.host_scratch, host_bytes)).holds()) {
        throw Error("CUDA could not pin a collective's scratch space");
      }
    }
  });
}

bool Workspace::close_gpu_imports() { return !std::exchange(gpu_imports_, {}).empty(); }

}  // namespace starmeans::collective
