#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "codelets/collective/scalar.hpp"

/// What a collective does, apart from how. Every rank writes the same description.
namespace starmeans::collective {

/// A place in one of the collective's buffers, which are numbered from 0. It counts elements.
struct Slice {
  int buffer = 0;
  std::size_t offset = 0;

  [[nodiscard]] Slice operator+(std::size_t elements) const { return {buffer, offset + elements}; }
  bool operator==(const Slice&) const = default;
};

/// A rank, a list of ranks, `all`, or `others`: all but the primitive's root.
class RankSet {
 public:
  enum class Kind : std::uint8_t { one, list, all, others };

  RankSet(int rank) : rank_(rank) {}
  RankSet(std::vector<int> ranks);
  RankSet(std::initializer_list<int> ranks) : RankSet(std::vector(ranks)) {}
  static RankSet all() { return RankSet(Kind::all); }
  static RankSet others() { return RankSet(Kind::others); }

  [[nodiscard]] Kind kind() const { return kind_; }
  /// In rising order; empty for `all` and `others`.
  [[nodiscard]] std::span<const int> listed() const {
    return kind_ == Kind::one ? std::span(&rank_, 1) : std::span(list_);
  }
  [[nodiscard]] bool contains(int rank, int root) const;

 private:
  explicit RankSet(Kind kind) : kind_(kind) {}

  Kind kind_ = Kind::one;
  int rank_ = 0;
  std::vector<int> list_;
};

/// A multicast from the root to the members, or a reduction from the members to the root.
struct Primitive {
  bool reduces = false;
  Operator operation = Operator::sum;
  int root = 0;
  RankSet members;
  Slice from;
  Slice to;
  std::size_t count = 0;
};

/// What a rank's part in a collective asks of one buffer.
struct BufferUse {
  std::size_t extent = 0;  ///< Elements up to the last that is used.
  bool written = false;
  bool overwritten = false;  ///< Every element of the extent is written before it is read.
};

/// Primitives between two fences form a *step*, and run in any order. Bad arguments throw
/// InputError.
class Description {
 public:
  using Step = std::vector<Primitive>;

  Description(int ranks, Scalar scalar);

  /// Copies `count` elements at `from` on `root` to `to` on each receiver.
  void multicast(int root, Slice from, RankSet receivers, Slice to, std::size_t count);

  /// Combines the senders' `count` elements at `from`, element by element, into `to` on `root`.
  void reduce(RankSet senders, Slice from, int root, Slice to, std::size_t count,
              Operator operation = Operator::sum);

  /// What follows sees what came before, element by element. No rank waits for more than it needs.
  void fence();

  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] Scalar scalar() const { return scalar_; }
  [[nodiscard]] int buffers() const { return buffers_; }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

  /// One entry for each buffer. Throws InputError if, on that rank, a step writes an element twice,
  /// or reads one that it also writes, other than in place within one primitive.
  [[nodiscard]] std::vector<BufferUse> uses(int rank) const;

  /// Equal for equal descriptions.
  [[nodiscard]] std::uint64_t fingerprint() const;

 private:
  void add(Primitive primitive);

  int ranks_;
  Scalar scalar_;
  int buffers_ = 0;
  bool fenced_ = true;
  std::vector<Step> steps_;
};

}  // namespace starmeans::collective
