#pragma once

#include <cstddef>
#include <cstdint>

#include "codelets/cost.hpp"
#include "codelets/matrix.hpp"
#include "codelets/operands.hpp"

namespace starmeans {

/// A cache line. Matrices whose rows are visited at random are arrays of these.
struct Line {
  std::byte bytes[64];
};

/// Rows of float32 or float64, each padded with zeros to whole lines.
struct RowFormat {
  Dtype dtype = Dtype::float64;
  unsigned columns = 0;

  [[nodiscard]] constexpr unsigned element_bytes() const { return dtype == Dtype::float64 ? 8 : 4; }
  [[nodiscard]] constexpr unsigned lines() const { return (columns * element_bytes() + 63) / 64; }
  /// Elements from one row to the next.
  [[nodiscard]] constexpr unsigned width() const { return lines() * 64 / element_bytes(); }

  /// Calls `function` with a zero of the element type.
  template <class Function>
  void with_type(Function function) const {
    dtype == Dtype::float64 ? function(0.0) : function(0.0F);
  }
};

/// What one message, or one fragment of it, holds: a range of the sums, then without padding the
/// rows that a range of a list names.
struct Parcel {
  RowFormat format;
  std::size_t first_sum = 0;
  std::size_t sums = 0;
  std::size_t first = 0;
  std::size_t rows = 0;
  bool adds_sums = true;  ///< Or else they replace the receiver's.
  bool adds_rows = true;

  [[nodiscard]] constexpr std::size_t elements() const { return rows * format.columns; }
  /// StarPU-MPI has no empty messages.
  [[nodiscard]] constexpr std::size_t doubles() const {
    return std::max<std::size_t>(1, sums + (elements() * format.element_bytes() + 7) / 8);
  }
};

struct PackRows {
  static constexpr auto name = "pack_rows";
  using Operands = std::tuple<Parcel, Read<std::uint32_t>, Read<Line>, Read<double>, Write<double>>;

  static Cost cost(Parcel parcel, auto...) { return {.bytes = 16 * parcel.doubles()}; }
  static void cpu(Spread spread, Parcel parcel, std::span<const std::uint32_t> list,
                  std::span<const Line> matrix, std::span<const double> sums,
                  std::span<double> message);
  static void cuda(Gpu gpu, Parcel parcel, std::span<const std::uint32_t> list,
                   std::span<const Line> matrix, std::span<const double> sums,
                   std::span<double> message);
};

/// A parcel names no row twice.
struct UnpackRows {
  static constexpr auto name = "unpack_rows";
  using Operands =
      std::tuple<Parcel, Read<std::uint32_t>, Read<double>, Modify<Line>, Modify<double>>;

  static Cost cost(Parcel parcel, auto...) { return {.bytes = 24 * parcel.doubles()}; }
  static void cpu(Spread spread, Parcel parcel, std::span<const std::uint32_t> list,
                  std::span<const double> message, std::span<Line> matrix, std::span<double> sums);
  static void cuda(Gpu gpu, Parcel parcel, std::span<const std::uint32_t> list,
                   std::span<const double> message, std::span<Line> matrix, std::span<double> sums);
};

/// Does nothing, but holds back the receive into `message` until its task has run. The MPI thread
/// spins while a receive is pending, and would otherwise take a core from the work before it.
struct ExpectMessage {
  static constexpr auto name = "expect_message";
  using Operands = std::tuple<Write<double>>;

  static Cost cost(auto...) { return {.bytes = 1}; }
  static void cpu(std::span<double> /*message*/) {}
  static void cuda(Gpu /*gpu*/, std::span<double> /*message*/) {}
};

}  // namespace starmeans
