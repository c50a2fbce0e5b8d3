#include "runtime/collective/description.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "runtime/collective/fingerprint.hpp"
#include "runtime/core/error.hpp"

namespace starmeans::collective {
namespace {

constexpr int most_buffers = 4096;
constexpr std::size_t most_elements = std::size_t{1} << 48;

/// The elements that one primitive reads or writes on one rank.
struct Touch {
  int buffer;
  std::size_t first;
  std::size_t end;
  bool reads;
  bool writes;
};

std::vector<Touch> touches_of(const Description::Step& step, int rank) {
  std::vector<Touch> touches;
  for (const Primitive& primitive : step) {
    const bool is_root = primitive.root == rank;
    const bool is_member = primitive.members.contains(rank, primitive.root);
    const bool reads = primitive.reduces ? is_member : is_root;
    const bool writes = primitive.reduces ? is_root : is_member;
    const auto add = [&](Slice slice, bool is_read, bool is_written) {
      touches.push_back(
          {slice.buffer, slice.offset, slice.offset + primitive.count, is_read, is_written});
    };
    if (reads && writes && primitive.from == primitive.to) {
      // A copy onto itself writes nothing.
      add(primitive.from, true,
          primitive.reduces && primitive.members.kind() != RankSet::Kind::one);
      continue;
    }
    if (reads) add(primitive.from, true, false);
    if (writes) add(primitive.to, false, true);
  }
  std::ranges::sort(touches, {}, [](const Touch& one) { return std::tie(one.buffer, one.first); });
  return touches;
}

void refuse_overlaps(const std::vector<Touch>& touches, std::size_t step, int rank) {
  int buffer = -1;
  std::size_t touched_end = 0;
  std::size_t written_end = 0;
  for (const Touch& touch : touches) {
    if (touch.buffer != buffer) touched_end = written_end = 0;
    buffer = touch.buffer;
    if (touch.first < (touch.writes ? touched_end : written_end)) {
      throw InputError(fmt::format(
          "step {} of the collective {} element {} of buffer {} on rank {}; put a fence between "
          "the two, or keep them apart",
          step + 1, touch.writes && touch.first < written_end ? "twice writes" : "reads and writes",
          touch.first, buffer, rank));
    }
    touched_end = std::max(touched_end, touch.end);
    if (touch.writes) written_end = std::max(written_end, touch.end);
  }
}

/// Ranges of elements, joined where they meet.
class Cover {
 public:
  void add(std::size_t first, std::size_t end) {
    auto next = ends_.upper_bound(end);
    while (next != ends_.begin() && std::prev(next)->second >= first) {
      first = std::min(first, std::prev(next)->first);
      end = std::max(end, std::prev(next)->second);
      next = ends_.erase(std::prev(next));
    }
    ends_.emplace(first, end);
  }

  [[nodiscard]] bool holds(std::size_t first, std::size_t end) const {
    const auto next = ends_.upper_bound(first);
    return next != ends_.begin() && std::prev(next)->second >= end;
  }

 private:
  std::map<std::size_t, std::size_t> ends_;
};

}  // namespace

RankSet::RankSet(std::vector<int> ranks) : kind_(Kind::list), list_(std::move(ranks)) {
  std::ranges::sort(list_);
  if (const auto twice = std::ranges::adjacent_find(list_); twice != list_.end()) {
    throw InputError(fmt::format("a set of ranks lists rank {} twice", *twice));
  }
  if (list_.size() == 1) *this = RankSet(list_.front());
}

bool RankSet::contains(int rank, int root) const {
  if (kind_ == Kind::all) return true;
  return kind_ == Kind::others ? rank != root : std::ranges::binary_search(listed(), rank);
}

Description::Description(int ranks, Scalar scalar) : ranks_(ranks), scalar_(scalar) {
  if (ranks < 1) throw InputError(fmt::format("a collective cannot have {} ranks", ranks));
}

void Description::multicast(int root, Slice from, RankSet receivers, Slice to, std::size_t count) {
  add({.root = root, .members = std::move(receivers), .from = from, .to = to, .count = count});
}

void Description::reduce(RankSet senders, Slice from, int root, Slice to, std::size_t count,
                         Operator operation) {
  add({true, operation, root, std::move(senders), from, to, count});
}

void Description::fence() { fenced_ = true; }

void Description::add(Primitive primitive) {
  const auto check_rank = [&](int rank) {
    if (rank >= 0 && rank < ranks_) return;
    throw InputError(
        fmt::format("a collective names rank {}, but its ranks are 0 to {}", rank, ranks_ - 1));
  };
  check_rank(primitive.root);
  std::ranges::for_each(primitive.members.listed(), check_rank);
  for (const Slice slice : {primitive.from, primitive.to}) {
    if (slice.buffer < 0 || slice.buffer >= most_buffers) {
      throw InputError(fmt::format("a collective names buffer {}, but buffers are 0 to {}",
                                   slice.buffer, most_buffers - 1));
    }
    if (slice.offset > most_elements || primitive.count > most_elements) {
      throw InputError(fmt::format("a collective names {} elements at offset {}; the most is 2^48",
                                   primitive.count, slice.offset));
    }
  }
  const RankSet& members = primitive.members;
  const bool nobody = members.kind() == RankSet::Kind::others
                          ? ranks_ == 1
                          : members.kind() == RankSet::Kind::list && members.listed().empty();
  if (nobody && primitive.reduces) throw InputError("a reduction needs at least one sender");
  buffers_ = std::max({buffers_, primitive.from.buffer + 1, primitive.to.buffer + 1});
  if (nobody || primitive.count == 0) return;
  if (std::exchange(fenced_, false)) steps_.emplace_back();
  steps_.back().push_back(std::move(primitive));
}

std::vector<BufferUse> Description::uses(int rank) const {
  std::vector<BufferUse> uses(buffers_, {.overwritten = true});
  std::vector<Cover> written(buffers_);
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    const std::vector<Touch> touches = touches_of(steps_[step], rank);
    refuse_overlaps(touches, step, rank);
    for (const Touch& touch : touches) {
      BufferUse& use = uses[touch.buffer];
      use.extent = std::max(use.extent, touch.end);
      use.written |= touch.writes;
      if (touch.reads) use.overwritten &= written[touch.buffer].holds(touch.first, touch.end);
      if (touch.writes) written[touch.buffer].add(touch.first, touch.end);
    }
  }
  for (int buffer = 0; buffer < buffers_; ++buffer) {
    uses[buffer].overwritten &= written[buffer].holds(0, uses[buffer].extent);
  }
  return uses;
}

std::uint64_t Description::fingerprint() const {
  Fingerprint print;
  print.add(ranks_, scalar_, buffers_);
  for (const Step& step : steps_) {
    print.add(step.size());
    for (const auto& [reduces, operation, root, members, from, to, count] : step) {
      print.add(reduces, operation, root, members.kind(), from.buffer, from.offset, to.buffer,
                to.offset, count);
      print.add_list(members.listed());
    }
  }
  return print.value();
}

}  // namespace starmeans::collective
