#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/collective/mapping.hpp"
#include "runtime/collective/program.hpp"
#include "runtime/collective/signals.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/gpu_memory.hpp"
#include "runtime/core/ranks.hpp"

namespace starmeans::collective {

/// All ranks throw this alike if one cannot get or map the memory that they are to share.
class MemoryRefused : public Error {
 public:
  using Error::Error;
};

/// The memory that a rank's program touches: its own flags and scratch space and, if the layout
/// shares memory, those of the other ranks of its host and their mapped buffers.
class Workspace {
 public:
  /// Collective. `buffers` has an entry for each.
  Workspace(const Ranks& ranks, const Layout& layout, std::span<const Site> sites,
            const Program& program, std::size_t element, std::span<const Shared> buffers);

  [[nodiscard]] Signals& signals() { return signals_; }

  /// Unmaps the others' GPU memory, and tells whether there was any.
  bool close_gpu_imports();

  /// Small scratch space exists several times, so that a rank need not wait for its readers to end
  /// a run.
  [[nodiscard]] std::uint64_t scratch_copies() const { return copies_; }

  /// This rank's buffers may change from run to run.
  void set_buffer(std::size_t buffer, void* address) {
    views_[rank_].buffers[buffer] = static_cast<std::byte*>(address);
  }

  [[nodiscard]] std::byte* address(const Location& location, std::uint64_t run) const {
    const View& view = views_[location.rank];
    if (location.space == Space::buffer) {
      return view.buffers[location.region] + location.offset * element_;
    }
    if (location.space == Space::gpu_scratch) {
      return view.gpu_scratch + (gpu_arenas_[location.region] + location.offset) * element_;
    }
    const std::size_t start = host_arenas_[location.region] + run % copies_ * host_arenas_.back();
    return view.host_scratch + (start + location.offset) * element_;
  }

 private:
  struct View {
    std::vector<std::byte*> buffers;
    std::byte* host_scratch = nullptr;
    std::byte* gpu_scratch = nullptr;
  };

  int rank_;
  std::size_t element_;
  Program::Arenas host_arenas_;
  Program::Arenas gpu_arenas_;
  std::uint64_t copies_ = 1;
  std::vector<View> views_;
  std::vector<std::shared_ptr<void>> memory_;
  std::vector<std::shared_ptr<void>> gpu_imports_;
  std::vector<Pin> pins_;
  Signals signals_;
};

}  // namespace starmeans::collective
