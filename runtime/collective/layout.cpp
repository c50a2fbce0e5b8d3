#include "runtime/collective/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "codelets/portable.hpp"
#include "runtime/core/error.hpp"

namespace starmeans::collective {
namespace {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = kib * kib;
constexpr int most_chunks = 4096;
constexpr std::size_t most_levels = 16;

/// Up to this, a sender leaves a copy in its scratch space and moves on: that is quicker than to
/// wait until its buffer has been read.
constexpr std::size_t short_bytes = 256;

/// What the choices depend on.
struct Sizes {
  std::size_t longest = 0;     ///< Bytes of one primitive.
  std::size_t step_bytes = 0;  ///< The most in one step.
  std::size_t primitives = 0;  ///< The most in one step.

  explicit Sizes(const Description& description) {
    for (const Description::Step& step : description.steps()) {
      std::size_t total = 0;
      for (const Primitive& primitive : step) {
        const std::size_t bytes = primitive.count * size_of(description.scalar());
        longest = std::max(longest, bytes);
        total += bytes;
      }
      step_bytes = std::max(step_bytes, total);
      primitives = std::max(primitives, step.size());
    }
  }
};

void check_ranges(const Settings& settings, int ranks) {
  const auto check = [](const char* name, int value, int most) {
    if (value >= 0 && value <= most) return;
    throw InputError(fmt::format("the {} is {}, but must be 1 to {}, or 0 to have it chosen", name,
                                 value, most));
  };
  check("stripe", settings.stripe, 1 << 20);
  check("ring", settings.ring, 1 << 20);
  check("pipeline", settings.pipeline, most_chunks);
  const std::vector<int>& factors = settings.hierarchy;
  if (factors.empty()) return;
  if (factors.size() > most_levels || std::ranges::min(factors) < 1) {
    throw InputError(fmt::format("the hierarchy {} must be at most {} positive factors",
                                 fmt::join(factors, ","), most_levels));
  }
  const double room = std::accumulate(factors.begin(), factors.end(), 1.0, std::multiplies{});
  if (room < ranks) {
    throw InputError(fmt::format("the hierarchy {} has room for {} of the {} ranks",
                                 fmt::join(factors, ","), room, ranks));
  }
}

/// The first seats of each level's groups.
using Cuts = std::vector<std::vector<int>>;

Cuts cut_evenly(const std::vector<int>& factors, int ranks) {
  Cuts levels;
  std::vector<int> above{0, ranks};
  for (const int factor : factors) {
    std::vector<int> cuts;
    for (std::size_t group = 0; group + 1 < above.size(); ++group) {
      const std::int64_t size = above[group + 1] - above[group];
      const std::int64_t parts = std::min<std::int64_t>(factor, size);
      for (std::int64_t part = 0; part < parts; ++part) {
        cuts.push_back(above[group] + static_cast<int>(ceil_div(part * size, parts)));
      }
    }
    cuts.push_back(ranks);
    levels.push_back(above = cuts);
  }
  return levels;
}

/// By host, by socket and by rank, without the levels that would split nothing.
Cuts cut_by_site(const std::vector<Site>& seats, bool by_socket) {
  Cuts levels;
  const auto cut = [&](auto differ) {
    std::vector<int> cuts{0};
    for (std::size_t seat = 1; seat < seats.size(); ++seat) {
      if (differ(seats[seat - 1], seats[seat])) cuts.push_back(static_cast<int>(seat));
    }
    cuts.push_back(static_cast<int>(seats.size()));
    if (cuts.size() > (levels.empty() ? 2 : levels.back().size())) levels.push_back(cuts);
  };
  cut([](Site left, Site right) { return left.host != right.host; });
  if (by_socket) cut([](Site left, Site right) { return left != right; });
  cut([](Site, Site) { return true; });
  return levels.empty() ? Cuts{{0, 1}} : levels;
}

Transport choose_transport(const Settings& wanted, std::size_t level, bool spans_hosts,
                           Transport best) {
  const bool on_gpu = wanted.place.is_gpu();
  if (wanted.transports.empty()) {
    if (spans_hosts) return Transport::messages;
    return std::min(best, on_gpu ? Transport::ipc : Transport::shared);
  }
  const Transport transport = wanted.transports[wanted.transports.size() == 1 ? 0 : level];
  if (transport == Transport::ipc && !on_gpu) {
    throw InputError("the transport ipc joins GPU buffers; for host buffers, use shared");
  }
  if (transport != Transport::messages && spans_hosts) {
    throw InputError(fmt::format("level {} joins several hosts, so it needs messages, not {}",
                                 level + 1, name_of(transport)));
  }
  return transport;
}

/// Short enough to stay in a cache from one move to the next, and to give every rank a share.
std::size_t choose_chunk_bytes(const Layout& layout, const Sizes& sizes) {
  const auto uses = [&](Transport transport) {
    return std::ranges::count(layout.settings.transports, transport) > 0;
  };
  const bool direct = std::ranges::count(layout.mapped, false) == 0;
  const std::size_t share = sizes.step_bytes / layout.seated.size();
  std::size_t bytes = 0;
  if (uses(Transport::messages)) {
    bytes = std::clamp(sizes.longest / 16, 512 * kib, 4 * mib);
  } else if (layout.settings.place.is_gpu()) {
    // Each chunk costs a launch, and a context switch if the ranks share the GPU.
    bytes = layout.in_parallel ? std::max(share, mib) : sizes.longest;
    if (!direct) bytes = std::min(bytes, 32 * mib);
    if (uses(Transport::shared)) bytes = std::min(bytes, 8 * mib);
  } else {
    bytes = std::clamp(share, 8 * kib, (direct ? 512 : 256) * kib);
  }
  return std::max(bytes, sizes.longest / 1024);
}

void choose_flow(Layout& layout, const Sizes& sizes, std::size_t element) {
  Settings& settings = layout.settings;
  const std::size_t longest = std::max<std::size_t>(sizes.longest / element, 1);
  std::size_t chunk = settings.pipeline > 0 ? ceil_div<std::size_t>(longest, settings.pipeline)
                                            : ceil_div(choose_chunk_bytes(layout, sizes), element);
  // Whole cache lines, and within MPI's limit on a message.
  if (chunk * element >= 4 * kib) chunk = round_up(chunk, 64 / element);
  layout.chunk = std::clamp<std::size_t>(chunk, 1, 1024 * mib / element);
  settings.pipeline = static_cast<int>(ceil_div(longest, layout.chunk));

  const Level& outer = layout.levels.front();
  const int groups = static_cast<int>(outer.first_seats.size()) - 1;
  const int group_size = ceil_div(static_cast<int>(layout.seated.size()), groups);
  // Many primitives spread over the ranks and the links by themselves.
  const bool long_messages = outer.transport == Transport::messages && sizes.longest >= mib;
  if (settings.stripe == 0) {
    settings.stripe = long_messages && sizes.primitives == 1 ? std::min(group_size, 8) : 1;
  }
  if (settings.ring == 0) {
    const bool few = sizes.primitives < static_cast<std::size_t>(groups);
    settings.ring = long_messages && few && settings.pipeline >= 2 * groups ? groups : 1;
  }
  settings.stripe = groups > 1 ? std::min(settings.stripe, group_size) : 1;
  settings.ring = std::min(settings.ring, groups);
}

}  // namespace

Layout::Layout(const Description& description, const Topology& topology, Settings wanted)
    : settings(std::move(wanted)),
      seated(description.ranks()),
      seat_of_rank(description.ranks()),
      mapped(topology.mapped) {
  const int ranks = description.ranks();
  check_ranges(settings, ranks);
  const Sizes sizes(description);
  step_bytes = sizes.step_bytes;
  const bool on_gpu = settings.place.is_gpu();
  in_parallel = !on_gpu || topology.gpus_apart;
  if (sizes.longest <= short_bytes && !on_gpu) mapped.clear();
  mapped.resize(description.buffers());

  std::iota(seated.begin(), seated.end(), 0);
  std::ranges::stable_sort(seated, {}, [&](int rank) { return topology.sites[rank]; });
  std::vector<Site> seats;
  for (int seat = 0; seat < ranks; ++seat) {
    seat_of_rank[seated[seat]] = seat;
    seats.push_back(topology.sites[seated[seat]]);
  }

  // A relay in each socket spares the link between them, but delays a short message.
  const bool by_socket = !on_gpu && (sizes.longest >= 256 * kib || settings.transports.size() > 1);
  const Cuts cuts = settings.hierarchy.empty() ? cut_by_site(seats, by_socket)
                                               : cut_evenly(settings.hierarchy, ranks);
  if (settings.transports.size() > 1 && settings.transports.size() != cuts.size()) {
    throw InputError(
        fmt::format("{} transports are given, but the hierarchy's levels number {}; give one each, "
                    "or one for all",
                    settings.transports.size(), cuts.size()));
  }

  std::vector<int> above{0, ranks};
  std::vector<Transport> transports;
  settings.hierarchy.clear();
  for (const std::vector<int>& first_seats : cuts) {
    Level& level = levels.emplace_back();
    level.first_seats = first_seats;
    level.group_of_rank.resize(ranks);
    for (int seat = 0, group = 0; seat < ranks; ++seat) {
      if (seat == first_seats[group + 1]) ++group;
      level.group_of_rank[seated[seat]] = group;
    }
    bool spans_hosts = false;
    int most_parts = 1;
    for (std::size_t group = 0; group + 1 < above.size(); ++group) {
      const int first = above[group];
      const int last = above[group + 1] - 1;
      spans_hosts |= seats[first].host != seats[last].host;
      most_parts = std::max(
          most_parts, level.group_of_rank[seated[last]] - level.group_of_rank[seated[first]] + 1);
    }
    level.transport = choose_transport(settings, transports.size(), spans_hosts, topology.best);
    transports.push_back(level.transport);
    settings.hierarchy.push_back(most_parts);
    above = first_seats;
  }
  settings.transports = transports;
  choose_flow(*this, sizes, size_of(description.scalar()));
}

bool Layout::shares_memory() const {
  return std::ranges::max(settings.transports) != Transport::messages;
}

std::string_view name_of(Transport transport) {
  constexpr std::array names = {"messages", "shared", "ipc"};
  return names[static_cast<std::size_t>(transport)];
}

}  // namespace starmeans::collective
