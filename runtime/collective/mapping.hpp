#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/collective/device.hpp"
#include "runtime/core/task.hpp"

/// How a rank maps what another rank of its host got from `allocate`.
namespace starmeans::collective {

/// Host memory is a file with no name, which the others open through its owner's descriptor. So it
/// needs no room in /dev/shm, and ends with its last user, however that ends.
struct MemoryName {
  std::size_t bytes = 0;   ///< Of the whole allocation. 0 names nothing.
  std::size_t offset = 0;  ///< Of the part that is meant.
  bool on_gpu = false;
  int process = 0;
  int descriptor = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  IpcHandle handle{};
};

struct Shared {
  MemoryName name;
  std::shared_ptr<void> allocation;
};

/// As `allocate`, but `spread`, if not null, shares the clearing of host pages among cores.
std::shared_ptr<void> allocate_shared(std::size_t bytes, Place place, Spread spread);

/// Empty unless the range lies within one allocation that the others can map for use at `place`.
Shared find_shared(const void* address, std::size_t bytes, Place place);

/// The part that `name` means. Throws Error if the system does not allow it.
std::shared_ptr<void> map_shared(const MemoryName& name, Place place);

/// Throws InputError if this rank has no such GPU.
void check_place(Place place);

}  // namespace starmeans::collective
