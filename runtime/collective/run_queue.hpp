#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/collective/signals.hpp"

namespace starmeans::collective {

/// Takes the runs of one collective in order, on a thread of its own. They wait for other ranks,
/// which a StarPU worker must never do.
class RunQueue {
 public:
  using Run = std::function<void(Patience)>;

  /// The thread, if it is ever needed, first calls `prepare`.
  explicit RunQueue(std::function<void()> prepare) : prepare_(std::move(prepare)) {}
  /// Lets the runs end first.
  ~RunQueue();
  RunQueue(const RunQueue&) = delete;
  RunQueue& operator=(const RunQueue&) = delete;

  /// The run, and those after it, are held until the function that this returns is called.
  [[nodiscard]] std::function<void()> add(Run run);

  [[nodiscard]] bool is_empty();

  /// Returns once the queue is empty, and throws what a run threw. Runs that the queue's thread has
  /// not yet begun take place on the caller's.
  void drain();

 private:
  struct Entry {
    Run run;
    bool held = true;
  };

  [[nodiscard]] bool can_begin() const;
  void take_next(std::unique_lock<std::mutex>& lock, Patience patience);
  void serve();

  std::function<void()> prepare_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  bool running_ = false;
  bool closing_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace starmeans::collective
