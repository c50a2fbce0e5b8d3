#include <fmt/format.h>

#include <algorithm>

#include "runtime/collective/plan.hpp"

namespace starmeans::collective {
namespace {

struct Flow {
  std::size_t bytes = 0;
  std::size_t transfers = 0;
};

/// By step, and then by level.
std::vector<std::vector<Flow>> flows_of(const Description& description, const Layout& layout) {
  std::vector flows(description.steps().size(), std::vector<Flow>(layout.levels.size()));
  for_each_move(description, layout, [&](const Move& move) {
    Flow& flow = flows[move.step][move.level];
    flow.transfers += move.crossings();
    flow.bytes += move.crossings() * move.count * size_of(description.scalar());
  });
  return flows;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

std::vector<std::size_t> bytes_per_level(const Description& description, const Layout& layout) {
  std::vector<std::size_t> bytes(layout.levels.size());
  for (const std::vector<Flow>& step : flows_of(description, layout)) {
    for (std::size_t level = 0; level < bytes.size(); ++level) bytes[level] += step[level].bytes;
  }
  return bytes;
}

std::string explain(const Description& description, const Layout& layout) {
  const Settings& settings = layout.settings;
  std::string text = fmt::format(
      "{}, hierarchy {}, stripe {}, ring {}, pipeline {}\n", counted(layout.seated.size(), "rank"),
      fmt::join(settings.hierarchy, ","), settings.stripe, settings.ring, settings.pipeline);
  const auto flows = flows_of(description, layout);
  std::vector<Flow> totals(layout.levels.size());
  const auto add_levels = [&](const std::vector<Flow>& levels) {
    for (std::size_t level = 0; level < levels.size(); ++level) {
      text += fmt::format("  level {} ({}, {}): {} in {}\n", level + 1,
                          counted(layout.levels[level].first_seats.size() - 1, "group"),
                          name_of(settings.transports[level]), counted(levels[level].bytes, "byte"),
                          counted(levels[level].transfers, "transfer"));
    }
  };
  for (std::size_t step = 0; step < flows.size(); ++step) {
    const Description::Step& primitives = description.steps()[step];
    const std::size_t reductions = std::ranges::count(primitives, true, &Primitive::reduces);
    text += fmt::format("step {}: {}, {}\n", step + 1,
                        counted(primitives.size() - reductions, "multicast"),
                        counted(reductions, "reduction"));
    add_levels(flows[step]);
    for (std::size_t level = 0; level < totals.size(); ++level) {
      totals[level].bytes += flows[step][level].bytes;
      totals[level].transfers += flows[step][level].transfers;
    }
  }
  if (flows.size() != 1) {
    text += "in all\n";
    add_levels(totals);
  }
  return text;
}

}  // namespace starmeans::collective
