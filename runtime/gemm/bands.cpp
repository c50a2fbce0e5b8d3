#include "runtime/gemm/bands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <tuple>

#include "runtime/core/error.hpp"

namespace starmeans::gemm {
namespace {

template <class T>
void check_layout(char name, const Matrix<T>& matrix) {
  if (matrix.rows == 0 || matrix.columns == 0) return;
  constexpr std::size_t max_lines = std::numeric_limits<int>::max();
  const char* const line = matrix.by_rows() ? "row" : "column";
  if (matrix.data == nullptr) {
    throw InputError(
        fmt::format("{} is {} x {}, but has no data", name, matrix.rows, matrix.columns));
  }
  if (matrix.pitch() < matrix.line_length()) {
    throw InputError(fmt::format("the stride of {} is {}, but a {} has {} elements", name,
                                 matrix.stride, line, matrix.line_length()));
  }
  if (matrix.pitch() > max_stride || matrix.lines() > max_lines) {
    throw InputError(fmt::format("{} has {} {}s, {} elements apart; the limits are {} and {}", name,
                                 matrix.lines(), line, matrix.pitch(), max_lines, max_stride));
  }
}

/// Blocks of one larger matrix may interleave without sharing an element.
template <class T>
bool overlap(const Matrix<const T>& left, const Matrix<const T>& right) {
  if (left.size() == 0 || right.size() == 0) return false;
  const auto index_of = [](const T* element) {
    return reinterpret_cast<std::uintptr_t>(element) / sizeof(T);
  };
  const std::size_t begin = index_of(right.data);
  const std::size_t end = begin + right.extent().size();
  if (index_of(left.data) >= end || index_of(left.data) + left.extent().size() <= begin)
    return false;
  for (std::size_t line = 0; line < left.lines(); ++line) {
    const std::size_t start = index_of(left.data) + line * left.pitch();
    const std::size_t first = std::max(start, begin);
    const std::size_t last = std::min(start + left.line_length(), end);
    if (first >= last) continue;
    const std::size_t into_line = (first - begin) % right.pitch();
    if (into_line < right.line_length() || into_line + (last - first) > right.pitch()) return true;
  }
  return false;
}

template <class T>
void check_own(const Product<T>& own, const Parameters& parameters) {
  check_layout('A', own.a);
  check_layout('B', own.b);
  check_layout('C', own.c);
  if (overlap<T>(own.c, own.a) || overlap<T>(own.c, own.b)) {
    throw InputError("C shares memory with A or B; give it its own");
  }
  for (const auto& [name, given, used] : {std::tuple("alpha", parameters.alpha, own.alpha),
                                          std::tuple("beta", parameters.beta, own.beta)}) {
    if ((used == 0) == (given == 0) && std::isinf(used) == std::isinf(given)) continue;
    throw InputError(fmt::format("{} is {}, which is out of float32's range", name, given));
  }
  if (const double share = parameters.cpu_share.value_or(0); !(share >= 0 && share <= 1)) {
    throw InputError(fmt::format("cpu_share is {}, but must be from 0 to 1", share));
  }
}

struct Call {
  std::size_t a_rows;
  std::size_t a_columns;
  std::size_t b_rows;
  std::size_t b_columns;
  std::size_t c_rows;
  std::size_t c_columns;
  Order a_order;
  Order b_order;
  Order c_order;
  std::array<std::uint64_t, 5> settings;  ///< What the ranks must agree on.
};

}  // namespace

template <class T>
Bands gather_bands(const Ranks& ranks, const Product<T>& own, const Parameters& parameters) {
  ranks.together([&] { check_own(own, parameters); });
  const std::vector<Call> calls =
      ranks.gather(Call{own.a.rows,
                        own.a.columns,
                        own.b.rows,
                        own.b.columns,
                        own.c.rows,
                        own.c.columns,
                        own.a.order,
                        own.b.order,
                        own.c.order,
                        {sizeof(T), std::bit_cast<std::uint64_t>(parameters.alpha),
                         std::bit_cast<std::uint64_t>(parameters.beta), parameters.check,
                         static_cast<std::uint64_t>(parameters.cut)}});
  const Call& first = calls.front();
  const bool in_slabs = first.settings.back() == static_cast<std::uint64_t>(Cut::slabs);
  Bands bands{.shape = {}, .cut = parameters.cut, .of_rank = {}};
  auto& [m, n, k] = bands.shape;
  for (const Call& call : calls) {
    const Range rows{in_slabs ? 0 : m, call.a_rows};
    const Range inner{in_slabs ? k : 0, call.a_columns};
    bands.of_rank.push_back({Area{rows, inner, call.a_order},
                             Area{inner, {in_slabs ? 0 : n, call.b_columns}, call.b_order},
                             Area{{0, call.c_rows}, {n, call.c_columns}, call.c_order}});
    bands.shape = {rows.end(), n + call.c_columns, inner.end()};
  }
  for (std::size_t rank = 0; rank < calls.size(); ++rank) {
    const Call& call = calls[rank];
    const auto refuse = [&](const std::string& problem) {
      throw InputError(calls.size() == 1 ? problem : fmt::format("on rank {}, {}", rank, problem));
    };
    if (call.settings != first.settings) {
      refuse("the element type, alpha, beta, check or cut is not that of rank 0");
    }
    const auto whole_side = in_slabs ? &Call::a_rows : &Call::a_columns;
    if (call.*whole_side != first.*whole_side) {
      refuse(fmt::format("A has {} {}, but on rank 0 it has {}", call.*whole_side,
                         in_slabs ? "rows" : "columns", first.*whole_side));
    }
    if (call.b_rows != call.a_columns) {
      refuse(fmt::format("A is {} x {} and B is {} x {}; A needs as many columns as B has rows",
                         call.a_rows, call.a_columns, call.b_rows, call.b_columns));
    }
    const std::size_t c_columns = in_slabs ? n : call.c_columns;
    if (call.c_rows != m || c_columns != call.b_columns) {
      refuse(fmt::format("C is {} x {}, but the product is {} x {}", call.c_rows, c_columns, m,
                         call.b_columns));
    }
  }
  return bands;
}

Bands even_bands(Shape shape, Cut cut, std::size_t ranks) {
  Bands bands{shape, cut, {}};
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const auto side = [&](std::size_t count, bool is_cut) {
      return is_cut ? even_part(count, ranks, rank) : Range{0, count};
    };
    const Range inner = side(shape.k, cut == Cut::slabs);
    bands.of_rank.push_back({Area{side(shape.m, cut == Cut::bands), inner},
                             Area{inner, side(shape.n, cut == Cut::bands)},
                             Area{{0, shape.m}, side(shape.n, true)}});
  }
  return bands;
}

template Bands gather_bands(const Ranks&, const Product<float>&, const Parameters&);
template Bands gather_bands(const Ranks&, const Product<double>&, const Parameters&);

}  // namespace starmeans::gemm
