#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <vector>

#include "runtime/core/task.hpp"

namespace starmeans {

/// Lends handles to code that is no task, in a task's place in the graph. No worker is held
/// meanwhile, so that code may wait for other ranks.
class Loan {
 public:
  explicit Loan(Place place);

  /// Only before `request`.
  void add(Handle& data, Access access);

  /// Returns at once. `granted` is called, on any thread, once the tasks submitted so far have left
  /// the data at the loan's place. It must not block.
  void request(std::function<void()> granted);

  /// Of the data that was added as number `index`. Only once granted.
  [[nodiscard]] void* address(std::size_t index) const;

  /// Lets later tasks run.
  void give_back();

 private:
  struct Item {
    _starpu_data_state* handle;
    Access access;
  };

  void count_arrival();

  int node_;
  std::vector<Item> items_;
  std::atomic<std::size_t> missing_ = 0;
  std::function<void()> granted_;
};

/// As if a task had thrown it: later tasks skip their work, and Runtime::check throws on all ranks.
void fail_as_task(const std::exception_ptr& failure);

/// Null if the data has no home.
const void* home_of(Handle& data);

}  // namespace starmeans
