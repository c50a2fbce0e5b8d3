#include "runtime/collective/collective.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "runtime/collective/executor.hpp"
#include "runtime/collective/fingerprint.hpp"
#include "runtime/collective/run_queue.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/failure.hpp"
#include "runtime/core/loan.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/messages.hpp"
#include "runtime/core/socket.hpp"

namespace starmeans::collective {
namespace {

/// Collective. Finds what the plan depends on, once the ranks prove to want the same. `reachable`
/// is 1 for each buffer of this rank that the others can map, or that it does not use.
Topology survey(const Ranks& ranks, const Description& description, const Settings& settings,
                std::span<const char> reachable, bool has_buffers) {
  Fingerprint wanted;
  wanted.add(settings.place.is_gpu(), settings.stripe, settings.ring, settings.pipeline);
  wanted.add_list(settings.hierarchy);
  wanted.add_list(settings.transports);
  struct Vote {
    std::uint64_t description;
    std::uint64_t settings;
    Site site;
    int gpu_sharers;
    int has_buffers;
    std::int64_t next_tag;
  };
  const std::vector<Vote> votes =
      ranks.gather(Vote{description.fingerprint(),
                        wanted.value(),
                        {ranks.host(), current_socket()},
                        settings.place.is_gpu() ? machine().gpu(settings.place.gpu).sharers : 0,
                        has_buffers ? 1 : 0,
                        reserve_tags(0)});
  Topology topology;
  for (const Vote& vote : votes) {
    const bool same_description = vote.description == votes[0].description;
    if (!same_description || vote.settings != votes[0].settings) {
      throw InputError(fmt::format("ranks 0 and {} disagree on the {} of a collective",
                                   topology.sites.size(),
                                   same_description ? "settings" : "description"));
    }
    topology.sites.push_back(vote.site);
  }
  // An earlier plan may have failed on some ranks before they had reserved its tags.
  reserve_tags(std::ranges::max(votes, {}, &Vote::next_tag).next_tag - reserve_tags(0));
  topology.gpus_apart = std::ranges::max(votes, {}, &Vote::gpu_sharers).gpu_sharers <= 1;
  if (std::ranges::none_of(votes, &Vote::has_buffers)) return topology;
  topology.mapped.assign(reachable.size(), true);
  const std::vector<char> everywhere = ranks.join(reachable);
  for (std::size_t index = 0; index < everywhere.size(); ++index) {
    if (everywhere[index] == 0) topology.mapped[index % reachable.size()] = false;
  }
  return topology;
}

}  // namespace

struct Collective::State {
  Runtime& runtime;
  Description description;
  Place place;
  std::vector<BufferUse> uses;
  std::vector<void*> planned;  ///< The buffers' addresses, if the plan has them.
  std::optional<Layout> layout;
  std::optional<Executor> executor;
  bool reduces = false;
  bool submitted = false;
  RunQueue queue{[this] {
    if (place.is_gpu()) keep_thread_on(place.gpu);
  }};

  State(Runtime& owner, const Description& described, const std::vector<Buffer>& buffers,
        const Settings& settings)
      : runtime(owner), description(described), place(settings.place) {
    const Ranks& ranks = runtime.ranks();
    if (description.ranks() != ranks.size()) {
      throw InputError(fmt::format("a collective is described for {} ranks, but the job has {}",
                                   description.ranks(), ranks.size()));
    }
    check_place(place);
    uses = description.uses(ranks.rank());
    for (const Description::Step& step : description.steps()) {
      reduces |= std::ranges::any_of(step, &Primitive::reduces);
    }
    if (!buffers.empty()) planned = addresses_of(buffers);
    std::vector<Shared> shared(uses.size());
    std::vector<char> reachable(uses.size(), 1);
    for (std::size_t buffer = 0; buffer < uses.size(); ++buffer) {
      if (bytes_of(buffer) == 0) continue;
      if (!planned.empty()) shared[buffer] = find_shared(planned[buffer], bytes_of(buffer), place);
      if (!shared[buffer].allocation) reachable[buffer] = 0;
    }
    connect(survey(ranks, description, settings, reachable, !planned.empty()), settings, shared);
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    try {
      wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody asked for the result.
    }
  }

  /// Sandboxes, and GPUs with no path between them, refuse to share memory. Only trying tells.
  void connect(Topology topology, const Settings& settings, std::span<const Shared> shared) {
    while (true) {
      layout.emplace(description, topology, settings);
      try {
        executor.emplace(runtime.ranks(), description, *layout, topology.sites, shared);
        return;
      } catch (const MemoryRefused&) {
        const Transport tried = std::ranges::max(layout->settings.transports);
        if (!settings.transports.empty() || tried == Transport::messages) throw;
        topology.best = tried == Transport::ipc ? Transport::shared : Transport::messages;
      }
    }
  }

  void wait() {
    std::optional<Awake> awake;
    if (std::exchange(submitted, false) && !queue.is_empty()) awake.emplace(runtime);
    queue.drain();
    // The run had garbage for input, and the last Awake to end forgets why.
    if (const auto failure = awake ? task_failure() : nullptr) std::rethrow_exception(failure);
  }

  [[nodiscard]] std::size_t bytes_of(std::size_t buffer) const {
    return uses[buffer].extent * size_of(description.scalar());
  }

  [[noreturn]] void refuse(std::size_t buffer, std::string_view fault) const {
    throw InputError(fmt::format("buffer {} of a collective {} on rank {}", buffer, fault,
                                 runtime.ranks().rank()));
  }

  /// `overlap` tells whether two buffers share memory that the collective uses.
  template <class Given, class Overlap>
  void check(const std::vector<Given>& buffers, Overlap overlap) const {
    for (std::size_t buffer = 0; buffer < uses.size(); ++buffer) {
      if (bytes_of(buffer) == 0) continue;
      if (buffer >= buffers.size()) refuse(buffer, "is missing");
      if (buffers[buffer].bytes < bytes_of(buffer)) {
        refuse(buffer,
               fmt::format("needs {} bytes, but has {}", bytes_of(buffer), buffers[buffer].bytes));
      }
      if (reduces &&
          buffers[buffer].scalar.value_or(description.scalar()) != description.scalar()) {
        refuse(buffer, "has another type of element than the description");
      }
      if (uses[buffer].written && !buffers[buffer].writable) {
        refuse(buffer, "is written, but is const");
      }
      for (std::size_t other = 0; other < buffer; ++other) {
        if (bytes_of(other) > 0 && (uses[buffer].written || uses[other].written) &&
            overlap(buffer, other)) {
          refuse(buffer,
                 fmt::format("overlaps buffer {} (to work in place, describe one buffer)", other));
        }
      }
    }
  }

  [[nodiscard]] std::vector<void*> addresses_of(const std::vector<Buffer>& buffers) const {
    const auto start = [&](std::size_t buffer) {
      return reinterpret_cast<std::uintptr_t>(buffers[buffer].address);
    };
    check(buffers, [&](std::size_t left, std::size_t right) {
      return start(left) < start(right) + bytes_of(right) &&
             start(right) < start(left) + bytes_of(left);
    });
    std::vector<void*> addresses(uses.size());
    for (std::size_t buffer = 0; buffer < uses.size(); ++buffer) {
      if (bytes_of(buffer) == 0) continue;
      void* const address = addresses[buffer] = buffers[buffer].address;
      if (start(buffer) % size_of(description.scalar()) != 0) refuse(buffer, "is misaligned");
      if (place.is_gpu() ? !gpus_can_reach(address) : !cores_can_reach(address)) {
        refuse(buffer, place.is_gpu() ? "is not in GPU memory" : "is not in host memory");
      }
      if (!planned.empty() && planned[buffer] != address) refuse(buffer, "is not the planned one");
    }
    return addresses;
  }
};

Collective::Collective(Runtime& runtime, const Description& description,
                       const std::vector<Buffer>& buffers, const Settings& settings) {
  runtime.ranks().together(
      [&] { state_ = std::make_unique<State>(runtime, description, buffers, settings); });
}

Collective::Collective(Collective&&) noexcept = default;
Collective& Collective::operator=(Collective&&) noexcept = default;
Collective::~Collective() = default;

void Collective::start(const std::vector<Buffer>& buffers) {
  State& state = *state_;
  std::vector<void*> addresses =
      buffers.empty() && !state.planned.empty() ? state.planned : state.addresses_of(buffers);
  state.queue.add([&state, addresses = std::move(addresses)](Patience patience) {
    state.executor->run(addresses, patience);
  })();
}

void Collective::wait() { state_->wait(); }

void Collective::run(const std::vector<Buffer>& buffers) {
  State& state = *state_;
  state.wait();
  if (buffers.empty() && !state.planned.empty()) {
    state.executor->run(state.planned, Patience::eager);
  } else {
    state.executor->run(state.addresses_of(buffers), Patience::eager);
  }
}

void Collective::submit(const std::vector<DataBuffer>& handles) {
  State& state = *state_;
  state.check(handles, [&](std::size_t left, std::size_t right) {
    return handles[left].handle == handles[right].handle;
  });
  const auto loan = std::make_shared<Loan>(state.place);
  std::vector<std::size_t> lent;
  for (std::size_t buffer = 0; buffer < state.uses.size(); ++buffer) {
    if (state.bytes_of(buffer) == 0) continue;
    Handle& data = *handles[buffer].handle;
    if (!state.planned.empty() &&
        (state.place.is_gpu() || state.planned[buffer] != home_of(data))) {
      state.refuse(buffer, "was planned elsewhere than in its handle's home");
    }
    const BufferUse& use = state.uses[buffer];
    const bool replaced = use.overwritten && state.bytes_of(buffer) == handles[buffer].bytes;
    loan->add(data, replaced ? Access::write : use.written ? Access::modify : Access::read);
    lent.push_back(buffer);
  }
  state.submitted = true;
  loan->request(state.queue.add([&state, loan, lent](Patience patience) {
    try {
      std::vector<void*> addresses(state.uses.size());
      for (std::size_t item = 0; item < lent.size(); ++item) {
        addresses[lent[item]] = loan->address(item);
      }
      state.executor->run(addresses, patience);
    } catch (...) {
      fail_as_task(std::current_exception());
      loan->give_back();
      throw;
    }
    loan->give_back();
  }));
}

const Settings& Collective::settings() const { return state_->layout->settings; }

std::vector<std::size_t> Collective::bytes_per_level() const {
  return collective::bytes_per_level(state_->description, *state_->layout);
}

std::string Collective::explain() const {
  return collective::explain(state_->description, *state_->layout);
}

}  // namespace starmeans::collective
