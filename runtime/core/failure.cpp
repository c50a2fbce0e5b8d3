#include "runtime/core/failure.hpp"

#include <mutex>
#include <new>

#include "runtime/core/machine.hpp"

namespace starmeans {

Cause cause_of(const std::exception_ptr& failure) noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    return {"out of host memory"};
  } catch (const std::exception& error) {
    return {error.what(), dynamic_cast<const InputError*>(&error) != nullptr,
            dynamic_cast<const Consequence*>(&error) != nullptr,
            dynamic_cast<const SharedFailure*>(&error)};
  } catch (...) {
    return {"an exception of unknown type"};
  }
}

void fail_as_task(const std::exception_ptr& failure) {
  Machine& shared = machine();
  const std::scoped_lock lock(shared.failure_mutex);
  if (!shared.failed.exchange(true)) shared.failure = failure;
}

std::exception_ptr task_failure() {
  Machine& shared = machine();
  const std::scoped_lock lock(shared.failure_mutex);
  return shared.failure;
}

}  // namespace starmeans
