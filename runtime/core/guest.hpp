#pragma once

#include "runtime/core/runtime.hpp"

/// For a program that has other things to do than to call this library.
namespace starmeans {

/// While it exists, calls involve no other rank, and use this rank's share of its host.
class Alone {
 public:
  explicit Alone(Runtime& runtime);
  ~Alone();
  Alone(const Alone&) = delete;
  Alone& operator=(const Alone&) = delete;

 private:
  Runtime& runtime_;
  Ranks ranks_{Communicator::alone()};
  const Ranks* previous_;
};

/// As Alone, but the calling thread runs every task itself, and the workers sleep on. For k-means
/// calls that would end before the workers had woken.
class OnCaller {
 public:
  explicit OnCaller(Runtime& runtime);
  ~OnCaller();
  OnCaller(const OnCaller&) = delete;
  OnCaller& operator=(const OnCaller&) = delete;

 private:
  Alone alone_;
  bool previous_;
};

/// While set, tasks fail in place of starting, so a call soon throws Error on every rank. Any
/// thread, and a signal handler, may set it.
void set_interrupted(bool interrupted) noexcept;

/// Between calls, frees the GPU buffers that are kept for the next one. The CUDA context stays, and
/// so do up to 128 MiB from which small arrays are cut.
void release_gpu_memory(Runtime& runtime);

}  // namespace starmeans
