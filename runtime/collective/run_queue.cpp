#include "runtime/collective/run_queue.hpp"

#include <utility>

namespace starmeans::collective {

RunQueue::~RunQueue() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

std::function<void()> RunQueue::add(Run run) {
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread(&RunQueue::serve, this);
  return [this, &entry = entries_.emplace_back(Entry{std::move(run)})] {
    // The lock keeps the queue alive until the notice is given.
    const std::scoped_lock releasing(mutex_);
    entry.held = false;
    changed_.notify_all();
  };
}

bool RunQueue::is_empty() {
  const std::scoped_lock lock(mutex_);
  return entries_.empty();
}

void RunQueue::drain() {
  std::unique_lock lock(mutex_);
  while (!entries_.empty()) {
    changed_.wait(lock, [&] { return entries_.empty() || can_begin(); });
    if (can_begin()) take_next(lock, Patience::eager);
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

bool RunQueue::can_begin() const { return !running_ && !entries_.empty() && !entries_[0].held; }

void RunQueue::take_next(std::unique_lock<std::mutex>& lock, Patience patience) {
  running_ = true;
  const Run& run = entries_.front().run;
  lock.unlock();
  std::exception_ptr failure;
  try {
    run(patience);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (!failure_) failure_ = failure;
  entries_.pop_front();
  running_ = false;
  changed_.notify_all();
}

void RunQueue::serve() {
  prepare_();
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return can_begin() || (closing_ && entries_.empty()); });
    if (entries_.empty()) return;
    take_next(lock, Patience::frugal);
  }
}

}  // namespace starmeans::collective
