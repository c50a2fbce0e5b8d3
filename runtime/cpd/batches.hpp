#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/core/data.hpp"
#include "runtime/core/gpu_memory.hpp"
#include "runtime/cpd/layout.hpp"

namespace starmeans::cpd {

struct Batch {
  BatchLayout layout;
  HostArray<std::uint32_t> words{};
  Pin pin{};
  Data<const std::uint32_t> data{};
};

/// A rank's nonzeros once more for each mode, sorted by it, so that no two cores write one row.
struct StoredMode {
  Storage storage = Storage::csr;
  std::vector<Batch> batches{};
};

/// The modes from the longest to the shortest: the order in which `store` expects the nonzeros to
/// have been sorted.
std::vector<unsigned> sorting_order(const Tensor& tensor);

/// Stores the values times `scale`. The tensor has no duplicates.
std::vector<StoredMode> store(Runtime& runtime, Tensor sorted, double scale, const Layout& layout,
                              const Tuning& tuning, bool for_gpu);

}  // namespace starmeans::cpd
