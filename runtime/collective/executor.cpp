#include "runtime/collective/executor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/core/error.hpp"
#include "runtime/core/failure.hpp"
#include "runtime/core/loan.hpp"
#include "runtime/core/messages.hpp"
#include "runtime/core/poll.hpp"

namespace starmeans::collective {
namespace {

/// After this much work, an earlier chunk may have become ready, or another rank be waiting.
constexpr std::size_t bytes_between_looks = std::size_t{128} << 10;

constexpr std::size_t cached_bytes = std::size_t{4} << 20;

}  // namespace

Executor::Executor(const Ranks& ranks, const Description& description, const Layout& layout,
                   std::span<const Site> sites, std::span<const Shared> buffers)
    : ranks_(ranks),
      scalar_(description.scalar()),
      program_(description, layout, sites, ranks.rank()),
      workspace_(ranks, layout, sites, program_, size_of(scalar_), buffers),
      signals_(workspace_.signals()),
      outgrows_cache_(layout.step_bytes >= cached_bytes),
      first_tag_(reserve_tags(program_.messages)),
      begun_(program_.actions.size()),
      messages_(program_.messages > 0 ? program_.actions.size() : 0) {
  const Place place = layout.settings.place;
  if (!place.is_gpu()) return;
  stream_.emplace(place.gpu);
  launched_.reserve(program_.actions.size());
}

Executor::~Executor() {
  poll_until([&] { return messages_in_flight_ == 0; });
  // If an error on this rank alone led here, the others may be waiting in the next run.
  if (!program_.actions.empty() || !program_.before_return.empty()) {
    signals_.fail_from(run_ + 1, ranks_.rank());
  }
  const bool shared_gpu_memory = workspace_.close_gpu_imports();
  signals_.leave();
  // CUDA wants memory unmapped by the others before it is freed. They are seldom far behind.
  if (!shared_gpu_memory || std::uncaught_exceptions() > 0) return;
  const Stopwatch waited;
  poll_until([&] { return signals_.have_all_left() || waited.seconds() > 1; });
}

void Executor::run(std::span<void* const> buffers, Patience patience) {
  for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) {
    workspace_.set_buffer(buffer, buffers[buffer]);
  }
  signals_.raise(0, ++run_);
  first_open_ = 0;
  // A wake stalls until the flags are out, so a short run first does what it can.
  if (outgrows_cache_ || stream_) signals_.wake();
  begin_ready_actions();
  while (first_open_ < begun_.size()) {
    signals_.await([this] { return is_any_ready(); }, patience);
    begin_ready_actions();
  }
  signals_.await([this] { return are_raised(program_.before_return, run_); }, patience);
  // The next run needs a free copy of the scratch space. A look at the readers' flags costs cache
  // misses, so what it shows is remembered.
  const std::uint64_t copies = workspace_.scratch_copies();
  if (scratch_read_ + copies <= run_) {
    scratch_read_ = run_ + 1 - copies;
    signals_.await([this] { return are_raised(program_.before_reuse, scratch_read_); }, patience);
    if (copies > 2 && are_raised(program_.before_reuse, run_ - 1)) scratch_read_ = run_ - 1;
  }

  if (const int culprit = signals_.culprit(run_); culprit >= 0) throw_failure(culprit);
  if (const Traffic& sent = program_.shared_traffic; sent.messages > 0) {
    count_sent(sent.bytes);
    count_sent(0, sent.messages - 1);
  }
}

void Executor::throw_failure(int culprit) const {
  try {
    if (!failure_.empty()) throw Error(failure_);
    throw Consequence(fmt::format("rank {} failed or left before a collective had ended", culprit));
  } catch (const Error&) {
    // Messages have carried garbage to ranks that only Runtime::check can tell.
    if (program_.messages > 0) fail_as_task(std::current_exception());
    throw;
  }
}

bool Executor::are_raised(const std::vector<Flag>& flags, std::uint64_t run) {
  return std::ranges::all_of(flags, [&](Flag flag) { return signals_.is_raised(flag, run); });
}

bool Executor::is_ready(std::size_t action) {
  return begun_[action] != run_ && are_raised(program_.actions[action].after, run_);
}

bool Executor::is_any_ready() {
  for (std::size_t action = first_open_; action < begun_.size(); ++action) {
    if (is_ready(action)) return true;
  }
  return false;
}

template <class Work>
void Executor::guard(Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (failure_.empty()) failure_ = error.what();
    signals_.fail_from(run_, ranks_.rank());
  }
}

void Executor::begin_ready_actions() {
  std::size_t bytes = 0;
  for (std::size_t index = first_open_; index < begun_.size() && bytes < bytes_between_looks;
       ++index) {
    if (!is_ready(index)) continue;
    begun_[index] = run_;
    const Action& action = program_.actions[index];
    if (action.kind != Action::Kind::combine) {
      post(action, messages_[index]);
      continue;
    }
    if (signals_.culprit(run_) < 0) guard([&] { combine(action); });
    if (stream_) {
      launched_.push_back(action.flag);
    } else {
      signals_.raise(action.flag, run_);
      bytes += action.count * size_of(scalar_) * (action.sources.size() + action.targets.size());
    }
  }
  // The host waits for the GPU, and never the reverse: a kernel that spins would keep the GPU from
  // the very rank that it waits for.
  if (!launched_.empty()) guard([&] { stream_->synchronize(); });
  for (const std::uint32_t flag : launched_) signals_.raise(flag, run_);
  launched_.clear();
  signals_.wake();
  while (first_open_ < begun_.size() && begun_[first_open_] == run_) ++first_open_;
}

void Executor::combine(const Action& action) {
  Combination job;
  job.scalar = scalar_;
  job.operation = action.operation;
  job.bypass_cache = outgrows_cache_ && !action.read_again;
  job.count = action.count;
  job.source_count = action.sources.size();
  job.target_count = action.targets.size();
  const auto address = [&](const Location& location) { return workspace_.address(location, run_); };
  std::ranges::transform(action.sources, job.sources.begin(), address);
  std::ranges::transform(action.targets, job.targets.begin(), address);
  if (stream_) {
    stream_->combine(job);
  } else {
    combine_on_cpu(job);
  }
}

void Executor::post(const Action& action, Message& message) {
  const bool sends = action.kind == Action::Kind::send;
  void* const address = workspace_.address(sends ? action.sources[0] : action.targets[0], run_);
  if (message.address != address) {
    message = {this, action.flag, address, Handle(address, action.count * size_of(scalar_), 1)};
  }
  const auto ended = [](void* argument) {
    // Once the flag is raised, the next run may begin and change the message.
    Executor& executor = *static_cast<Message*>(argument)->executor;
    executor.signals_.raise(static_cast<Message*>(argument)->flag, executor.run_);
    executor.signals_.wake();
    --executor.messages_in_flight_;
  };
  ++messages_in_flight_;
  const std::int64_t tag = first_tag_ + action.message;
  if (sends) {
    // A receiver has room for the first chunks. StarPU would allocate more for any that came early.
    const bool may_be_early = action.chunk >= scratch_arenas / 2;
    (may_be_early ? send_when_expected : send)(ranks_, message.data, action.targets[0].rank, tag,
                                               {ended, &message});
  } else {
    receive(ranks_, message.data, action.sources[0].rank, tag, {ended, &message});
  }
}

}  // namespace starmeans::collective
