#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "codelets/cpd/mttkrp.hpp"
#include "runtime/collective/row_routes.hpp"
#include "runtime/cpd/cpd.hpp"

namespace starmeans::cpd {

/// The rows of one factor that a rank keeps. In order, they are: those that it owns but does not
/// use, those that it owns and uses, its copies, and those that it only relays.
struct ModeLayout {
  std::uint64_t size = 0;           ///< Of the whole mode.
  std::vector<std::uint32_t> rows;  ///< The number of each in the whole factor.
  std::size_t first = 0;            ///< Where they begin in the rank's matrix of all factors.
  std::size_t unused_end = 0;
  std::size_t owned_end = 0;
  std::size_t used_end = 0;

  /// These name rows of that matrix. Either the hypercube or the direct step carries them all.
  RowRoutes cube;
  RowRoutes direct;
};

struct Layout {
  RowFormat format;
  Exchange exchange = Exchange::embedded;
  std::vector<ModeLayout> modes{};
  RowRoutes sums{};  ///< For sums that no rows ride with.

  [[nodiscard]] std::size_t rows() const { return modes.back().first + modes.back().rows.size(); }
  [[nodiscard]] FactorRange range(unsigned mode, std::size_t begin, std::size_t end) const {
    return {format, modes[mode].first + begin, end - begin};
  }
};

/// Collective. Chooses owners, routes and the exchange. The tensor's indices then count within each
/// mode's `rows`.
Layout lay_out(Runtime& runtime, Tensor& tensor, const Parameters& parameters);

}  // namespace starmeans::cpd
