#include "tests/runtime/collective/simulation.hpp"

#include <map>
#include <set>
#include <stdexcept>
#include <utility>

#include "codelets/collective/combine.hpp"
#include "runtime/collective/program.hpp"

namespace starmeans::test {

using namespace collective;

namespace {

void require(bool condition, const char* fault) {
  if (!condition) throw std::logic_error(fault);
}

class Memory {
 public:
  explicit Memory(const Description& description)
      : buffers_(symbols_for(description)),
        expected_(interpret(description, buffers_)),
        scratch_(description.ranks()) {}

  void combine(Operator operation, std::size_t count, std::span<const Location> sources,
               std::span<const Location> targets) {
    const std::uint64_t* from = at(sources[0], count);
    values_.assign(from, from + count);
    for (const Location& source : sources.subspan(1)) {
      from = at(source, count);
      for (std::size_t index = 0; index < count; ++index) {
        values_[index] = test::fold(operation, values_[index], from[index]);
      }
    }
    for (const Location& target : targets) std::ranges::copy(values_, at(target, count));
  }

  void check(int rank) const { require(buffers_[rank] == expected_[rank], "a wrong result"); }

 private:
  std::uint64_t* at(const Location& location, std::size_t count) {
    const bool is_scratch = location.space != Space::buffer;
    Words& words =
        is_scratch
            ? scratch_[location.rank][location.space == Space::gpu_scratch].at(location.region)
            : buffers_[location.rank].at(location.region);
    if (is_scratch) words.resize(std::max(words.size(), location.offset + count));
    require(location.offset + count <= words.size(), "a move beyond a buffer");
    return &words[location.offset];
  }

  Contents buffers_;
  Contents expected_;
  std::vector<std::array<std::array<Words, scratch_arenas>, 2>> scratch_;
  Words values_;
};

void check_reach(const Move& move, const Layout& layout, const Topology& topology) {
  const bool on_gpu = layout.settings.place.is_gpu();
  const Transport transport = layout.levels[move.level].transport;
  require(std::max(move.sources.size(), move.targets.size()) <= Combination::most_operands,
          "too many operands");
  require(move.is_message == (transport == Transport::messages && move.crossings() > 0),
          "a move by the wrong transport");
  for (const bool writes : {false, true}) {
    for (const Location& location : writes ? move.targets : move.sources) {
      const bool on_host = !on_gpu || location.space == Space::host_scratch;
      require(on_gpu || location.space != Space::gpu_scratch, "GPU scratch space without a GPU");
      require(on_host || !move.is_message, "a message in GPU memory");
      if (location.rank == move.rank || move.is_message) continue;
      require(topology.sites[location.rank].host == topology.sites[move.rank].host,
              "memory of another host");
      require(on_host || transport == Transport::ipc, "GPU memory without IPC");
      require(location.space == Space::buffer ? layout.mapped[location.region] : !writes,
              "memory that its rank does not share");
    }
  }
}

/// The ranks' progress through one run.
class Interleaving {
 public:
  Interleaving(const Description& description, const Layout& layout, const Topology& topology)
      : memory_(description), returned_(description.ranks()) {
    for (int rank = 0; rank < description.ranks(); ++rank) {
      programs_.emplace_back(description, layout, topology.sites, rank);
    }
    for (int rank = 0; rank < description.ranks(); ++rank) {
      events_.push_back({Event::enter, rank});
      events_.push_back({Event::leave, rank});
      for (const Action& action : programs_[rank].actions) {
        events_.push_back({Event::begin, rank, &action});
      }
      open_.push_back(programs_[rank].actions.size());
    }
  }

  void run(Random& random) {
    while (!events_.empty()) {
      std::size_t index = draw(random, events_.size());
      for (std::size_t tried = 0; !is_ready(events_[index]); index = (index + 1) % events_.size()) {
        require(++tried < events_.size(), "a deadlock");
      }
      const Event event = std::exchange(events_[index], events_.back());
      events_.pop_back();
      happen(event);
    }
  }

 private:
  struct Event {
    enum Kind { enter, begin, arrive, leave } kind;
    int rank;
    const Action* action = nullptr;
  };

  [[nodiscard]] bool are_raised(const std::vector<Flag>& flags) const {
    return std::ranges::all_of(flags, [&](Flag flag) { return raised_.contains(flag); });
  }

  [[nodiscard]] bool is_ready(const Event& event) const {
    if (event.kind == Event::enter || event.kind == Event::arrive) return true;
    if (!raised_.contains({event.rank, 0})) return false;
    if (event.kind == Event::begin) return are_raised(event.action->after);
    return open_[event.rank] == 0 && are_raised(programs_[event.rank].before_return);
  }

  void happen(const Event& event) {
    const auto& [kind, rank, action] = event;
    if (kind == Event::enter) {
      raised_.insert({rank, 0});
    } else if (kind == Event::leave) {
      memory_.check(rank);
      returned_[rank] = true;
    } else if (kind == Event::arrive) {
      perform(*action);
      raised_.insert({rank, action->flag});
      raised_.insert(posted_.at(action->message));
    } else if (--open_[rank]; action->kind == Action::Kind::combine) {
      perform(*action);
      raised_.insert({rank, action->flag});
    } else if (!posted_.try_emplace(action->message, rank, action->flag).second) {
      events_.push_back({Event::arrive, rank, action});
    }
  }

  void perform(const Action& action) {
    for (const auto* locations : {&action.sources, &action.targets}) {
      for (const auto& [rank, space, region, offset] : *locations) {
        const Program& owner = programs_[rank];
        if (space == Space::buffer) {
          require(raised_.contains({rank, 0}) && !returned_[rank], "a buffer used outside its run");
          continue;
        }
        const auto& arenas = space == Space::gpu_scratch ? owner.gpu_arenas : owner.host_arenas;
        require(arenas[region] + offset + action.count <= arenas[region + 1], "a full arena");
      }
    }
    memory_.combine(action.operation, action.count, action.sources, action.targets);
  }

  Memory memory_;
  std::vector<Program> programs_;
  std::vector<Event> events_;
  std::vector<std::size_t> open_;
  std::vector<bool> returned_;
  std::set<Flag> raised_;
  std::map<std::int64_t, Flag> posted_;  ///< The end of each message that came first.
};

template <class Simulate>
std::string fault_of(Simulate simulate) {
  try {
    simulate();
  } catch (const std::logic_error& fault) {
    return fault.what();
  }
  return "";
}

}  // namespace

std::string simulate_moves(const Description& description, const Topology& topology,
                           const Settings& settings) {
  return fault_of([&] {
    const Layout layout(description, topology, settings);
    Memory memory(description);
    for_each_move(description, layout, [&](const Move& move) {
      check_reach(move, layout, topology);
      memory.combine(move.operation, move.count, move.sources, move.targets);
    });
    for (int rank = 0; rank < description.ranks(); ++rank) memory.check(rank);
  });
}

std::string simulate_programs(const Description& description, const Topology& topology,
                              const Settings& settings, Random& random) {
  return fault_of([&] {
    Interleaving(description, Layout(description, topology, settings), topology).run(random);
  });
}

}  // namespace starmeans::test
