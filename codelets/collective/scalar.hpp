#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace starmeans::collective {

enum class Scalar : std::uint8_t { int8, uint8, int32, uint32, int64, uint64, float32, float64 };

/// Integer sums wrap. A NaN among the operands of any of them gives NaN.
enum class Operator : std::uint8_t { sum, min, max };

/// Returns `visit(T{})` for the type that `scalar` names.
template <class Visit>
constexpr auto with_type(Scalar scalar, Visit visit) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  switch (scalar) {
    case Scalar::int8:
      return visit(std::int8_t{});
    case Scalar::uint8:
      return visit(std::uint8_t{});
    case Scalar::int32:
      return visit(std::int32_t{});
    case Scalar::uint32:
      return visit(std::uint32_t{});
    case Scalar::int64:
      return visit(std::int64_t{});
    case Scalar::uint64:
      return visit(std::uint64_t{});
    case Scalar::float32:
      return visit(float{});
    case Scalar::float64:
      break;
  }
  // NOLINTEND(bugprone-branch-clone)
  return visit(double{});
}

constexpr std::size_t size_of(Scalar scalar) {
  return with_type(scalar, [](auto value) { return sizeof value; });
}

/// Nothing if collectives cannot reduce T.
template <class T>
consteval std::optional<Scalar> find_scalar() {
  for (int index = 0; index <= static_cast<int>(Scalar::float64); ++index) {
    const auto scalar = static_cast<Scalar>(index);
    const auto is_t = [](auto value) { return std::is_same_v<const decltype(value), const T>; };
    if (with_type(scalar, is_t)) return scalar;
  }
  return {};
}

template <class T>
consteval Scalar scalar_of() {
  return find_scalar<T>().value();
}

}  // namespace starmeans::collective
