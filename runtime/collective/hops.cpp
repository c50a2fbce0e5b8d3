#include "runtime/collective/hops.hpp"

#include <algorithm>
#include <utility>

#include "codelets/portable.hpp"

namespace starmeans::collective {

Hops::Hops(const Description& description, const Layout& layout,
           const std::function<void(const Move&)>& take)
    : layout_(layout),
      take_(take),
      element_(size_of(description.scalar())),
      on_gpu_(layout.settings.place.is_gpu()) {}

void Hops::begin_chunk(std::size_t step, std::size_t chunk) {
  move_.step = step;
  move_.chunk = chunk;
  // Neighbouring steps have arenas of their own, or one could not begin until the other had ended.
  arena_ = static_cast<int>(chunk % (scratch_arenas / 2) * 2 + step % 2);
  scratch_used_.assign(layout_.seated.size(), {});
  last_staged_.assign(layout_.seated.size(), {});
  if (chunk == 0) load_.assign(layout_.seated.size(), 0);
}

void Hops::begin_route(const Primitive& primitive, std::size_t count) {
  move_.operation = primitive.operation;
  move_.count = count;
  outgrows_cache_ = primitive.count * element_ >= (std::size_t{256} << 10);
}

Location Hops::scratch(int rank) {
  return take_scratch(rank, on_gpu_ ? Space::gpu_scratch : Space::host_scratch);
}

Location Hops::take_scratch(int rank, Space space) {
  std::size_t& used = scratch_used_[rank][space == Space::gpu_scratch ? 1 : 0];
  return {rank, space, arena_, std::exchange(used, used + round_up(move_.count, 64 / element_))};
}

bool Hops::is_readable(Location location) const {
  if (transport() == Transport::messages) return !on_gpu_ || location.space == Space::host_scratch;
  if (location.space == Space::host_scratch) return true;
  if (on_gpu_ && transport() != Transport::ipc) return false;
  return location.space == Space::gpu_scratch || layout_.mapped[location.region];
}

bool Hops::is_writable(Location location) const {
  return location.space == Space::buffer && is_readable(location);
}

Location Hops::readable(Location location) {
  if (is_readable(location)) return location;
  const Space space = transport() == Transport::ipc ? Space::gpu_scratch : Space::host_scratch;
  // Several primitives may read the same elements, which then do not change within the step.
  Staged& staged = last_staged_[location.rank];
  if (staged.original != location || staged.count != move_.count || staged.copy.space != space) {
    staged = {location, take_scratch(location.rank, space), move_.count};
    copy(location.rank, location, staged.copy);
  }
  return staged.copy;
}

Location Hops::send(Location from, int rank, std::optional<Location> into) {
  const Location to = into && is_readable(*into) ? *into : take_scratch(rank, Space::host_scratch);
  Move message = move_;
  message.is_message = true;
  message.rank = from.rank;
  message.sources = {&from, 1};
  message.targets = {&to, 1};
  take_(message);
  return to;
}

void Hops::copy(int rank, Location from, Location to) {
  if (from != to) combine(rank, {&from, 1}, {&to, 1});
}

void Hops::combine(int rank, std::span<const Location> sources, std::span<const Location> targets) {
  load_[rank] += move_.count * (sources.size() + targets.size());
  move_.rank = rank;
  move_.sources = sources;
  move_.targets = targets;
  take_(move_);
}

/// Where all operands are mapped, any of their ranks can do the work. So a root's chunks are shared
/// out, and each is still read once.
int Hops::least_busy(int rank, std::span<const Location> sources,
                     std::span<const Location> targets) {
  if (!layout_.in_parallel || transport() == Transport::messages ||
      move_.level + 1 < layout_.levels.size() ||
      !std::ranges::all_of(sources, [&](Location source) { return is_readable(source); }) ||
      !std::ranges::all_of(targets, [&](Location target) { return is_writable(target); })) {
    return rank;
  }
  int idlest = rank;
  for (const auto operands : {sources, targets}) {
    for (const Location& operand : operands) {
      if (load_[operand.rank] < load_[idlest]) idlest = operand.rank;
    }
  }
  const std::size_t cost = move_.count * (sources.size() + targets.size());
  return load_[idlest] + cost / 2 < load_[rank] ? idlest : rank;
}

void Hops::deliver(Location holder, std::span<const Location> targets, std::size_t level) {
  if (targets.empty()) return;
  move_.level = level;
  const auto is_remote = [&](Location target) { return target.rank != holder.rank; };
  const auto can_push = [&](Location target) { return !is_remote(target) || is_writable(target); };
  const bool by_message = transport() == Transport::messages;
  // What fits in a cache is better fetched by each receiver, all at once.
  if (!by_message && std::ranges::all_of(targets, can_push) &&
      (on_gpu_ || outgrows_cache_ || std::ranges::count_if(targets, is_remote) <= 1)) {
    combine(least_busy(holder.rank, {&holder, 1}, targets), {&holder, 1}, targets);
    return;
  }
  const Location source = std::ranges::any_of(targets, is_remote) ? readable(holder) : holder;
  for (const Location& target : targets) {
    if (!is_remote(target)) {
      copy(target.rank, holder, target);
    } else {
      copy(target.rank, by_message ? send(source, target.rank, target) : source, target);
    }
  }
}

Location Hops::merge(int rank, std::vector<Location>& operands, std::optional<Location> into,
                     std::size_t level) {
  move_.level = level;
  const bool is_copy = operands.size() == 1;
  for (Location& operand : operands) {
    if (operand.rank == rank) continue;
    operand = readable(operand);
    if (transport() == Transport::messages) {
      operand = send(operand, rank, is_copy ? into : std::nullopt);
    }
  }
  if (is_copy && operands[0].rank == rank && operands[0] == into.value_or(operands[0])) {
    return operands[0];
  }
  const Location result = into ? *into : scratch(rank);
  combine(least_busy(rank, operands, {&result, 1}), operands, {&result, 1});
  return result;
}

}  // namespace starmeans::collective
