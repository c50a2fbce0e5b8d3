#pragma once

#include <exception>
#include <functional>
#include <string>
#include <thread>

#include "runtime/core/ranks.hpp"

/// How a job ends early: with one message, and soon.
namespace starmeans::cli {

/// Prints the job's message, if that is this rank's to print, and returns the exit status. Only the
/// first call of either counts.
int end_by_failure(const std::exception_ptr& failure);
int end_by_signal(const Ranks& ranks, int signal, const std::string& outcome);

/// The signal that has asked this rank to stop, or 0.
int stop_signal();

/// While one exists, SIGTERM and SIGINT only ask the job to stop. If it has not within `patience()`
/// seconds, rank 0's watchdog calls `save`, which returns the outcome, and ends it.
class StopHandler {
 public:
  StopHandler(std::function<double()> patience, std::function<std::string()> save);
  ~StopHandler();
  StopHandler(const StopHandler&) = delete;
  StopHandler& operator=(const StopHandler&) = delete;

  /// Until the process ends. A job whose results are complete must not look stopped.
  void ignore_signals();

  const std::function<double()> patience;
  const std::function<std::string()> save;
};

/// Ranks learn of a failure at their next exchange, and may be minutes from it. This thread then
/// has rank 0 print the message and abort the job. It must not outlive the Runtime.
std::jthread start_watchdog(const Ranks& ranks);

}  // namespace starmeans::cli
