#include "runtime/collective/row_exchange.hpp"

#include <algorithm>
#include <utility>

#include "runtime/collective/shuffle.hpp"
#include "runtime/core/messages.hpp"

namespace starmeans {
namespace {

/// Within MPI's limit of 2 GiB.
constexpr std::size_t message_bytes = std::size_t{1} << 30;
/// A matrix has fewer than 2^32 lines.
constexpr std::int64_t most_parts = 257;

}  // namespace

RowRoutes find_cube_routes(const Ranks& ranks, const Hypercube& cube,
                           std::span<const SharedRow> copies) {
  CubeRouter router(cube, ranks.rank(), {copies.begin(), copies.end()});
  for (int step = 0; step < cube.steps(); ++step) {
    const std::vector<SharedRow> leaving = router.leave(step);
    std::vector<std::uint64_t> counts(ranks.size());
    if (!leaving.empty()) counts[cube.receiver(step, ranks.rank())] = leaving.size();
    router.arrive(step, Shuffle(ranks, std::move(counts)).move(leaving.data()).span());
  }
  return router.routes();
}

RowRoutes find_direct_routes(const Ranks& ranks, std::span<const SharedRow> copies, bool to_all) {
  RowsByRank by_owner = group_by_owner(copies, ranks.size());
  RowsByRank owned = shuffle_lists(ranks, by_owner);
  return direct_routes(ranks.rank(), std::move(by_owner), std::move(owned), to_all);
}

RowExchange::RowExchange(const Ranks& ranks, const RowRoutes& routes, Direction direction,
                         RowFormat format, std::size_t sums)
    : ranks_(ranks) {
  const bool reduces = direction == Direction::reduce;
  const std::size_t most_rows = message_bytes / sizeof(Line) / format.lines();
  std::vector<std::uint32_t> list;
  const auto messages_of = [&](const std::vector<RowLink>& links) {
    std::vector<Message> messages;
    for (const RowLink& link : links) {
      const std::size_t parts = std::max<std::size_t>(1, ceil_div(link.rows.size(), most_rows));
      for (std::size_t part = 0; part < parts; ++part) {
        const Parcel parcel{.format = format,
                            .sums = part == 0 ? sums : 0,
                            .first = list.size() + part * most_rows,
                            .rows = std::min(most_rows, link.rows.size() - part * most_rows),
                            .adds_sums = !routes.gets_total,
                            .adds_rows = reduces};
        messages.push_back(
            {link.peer, static_cast<int>(part), parcel, Data<double>::temporary(parcel.doubles())});
      }
      list.insert(list.end(), link.rows.begin(), link.rows.end());
    }
    return messages;
  };
  for (const RowStep& step : routes.steps) {
    steps_.push_back({messages_of(reduces ? step.sends : step.receives),
                      messages_of(reduces ? step.receives : step.sends)});
  }
  if (!reduces) std::ranges::reverse(steps_);
  list_ = Data<std::uint32_t>::owned(list.size());
  std::ranges::copy(list, list_.modify().begin());
}

void RowExchange::submit(Place place, Data<Line>& matrix, Data<double>& sums) {
  // One task takes in a step's messages and packs the next step's.
  Task task(place);
  for (Step& step : steps_) {
    for (Message& out : step.sends) task.add<PackRows>(out.parcel, list_, matrix, sums, out.buffer);
    for (Message& in : step.receives) task.add<ExpectMessage>(in.buffer);
    task.submit();
    const std::int64_t tag = reserve_tags(most_parts);
    for (Message& out : step.sends) send(ranks_, out.buffer, out.peer, tag + out.part);
    for (Message& in : step.receives) {
      receive(ranks_, in.buffer, in.peer, tag + in.part);
      task.add<UnpackRows>(in.parcel, list_, in.buffer, matrix, sums);
    }
  }
  task.submit();
}

std::size_t RowExchange::bytes() const {
  std::size_t doubles = 0;
  for (const Step& step : steps_) {
    for (const Message& out : step.sends) doubles += out.buffer.size();
    for (const Message& in : step.receives) doubles += in.buffer.size();
  }
  return doubles * sizeof(double) + list_.size() * sizeof(std::uint32_t);
}

void sum_at_once(const Ranks& ranks, const RowRoutes& routes, std::span<double> values) {
  std::vector<double> addend(values.size());
  for (const RowStep& step : routes.steps) {
    const std::int64_t tag = reserve_tags(1);
    Data<double> out(values);
    Data<double> in{std::span(addend)};
    for (const RowLink& link : step.sends) send(ranks, out, link.peer, tag);
    for (const RowLink& link : step.receives) receive(ranks, in, link.peer, tag);
    in.send_home();
    out.send_home();
    if (step.receives.empty()) continue;
    for (std::size_t at = 0; at < values.size(); ++at) {
      values[at] = routes.gets_total ? addend[at] : values[at] + addend[at];
    }
  }
}

}  // namespace starmeans
