#pragma once

#include <exception>
#include <string>

#include "runtime/core/error.hpp"

namespace starmeans {

/// Caused by another rank's failure, which is reported in its place.
class Consequence : public Error {
 public:
  using Error::Error;
};

/// A second base of the errors that Ranks throws on every rank alike.
struct SharedFailure {
  std::string origin;  ///< As in "rank 2 on node17". Empty in a job of one rank.
  bool on_first_rank = true;
};

/// What any exception means to the user.
struct Cause {
  const char* text;  ///< Lives as long as the exception.
  bool is_input = false;
  bool is_consequence = false;
  const SharedFailure* shared = nullptr;
};

/// Allocates nothing, as memory may be what ran out.
Cause cause_of(const std::exception_ptr& failure) noexcept;

/// Makes later tasks skip their work, and Runtime::check throw, as if a task had thrown this.
void fail_as_task(const std::exception_ptr& failure);

/// What a task of this rank has thrown, until Runtime::check does. Any thread may call it while a
/// Runtime exists.
std::exception_ptr task_failure();

}  // namespace starmeans
