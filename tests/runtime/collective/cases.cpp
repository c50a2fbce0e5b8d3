#include "tests/runtime/collective/cases.hpp"

#include "runtime/collective/fingerprint.hpp"
#include "runtime/core/error.hpp"

namespace starmeans::test {

using namespace collective;

namespace {

RankSet random_set(Random& random, int ranks) {
  const int kind = draw(random, 5);
  if (kind == 0) return RankSet::all();
  if (kind == 1 && ranks > 1) return RankSet::others();
  std::vector<int> list{draw(random, ranks)};
  for (int rank = 0; rank < ranks && kind > 2; ++rank) {
    if (rank != list[0] && draw(random, 2) == 0) list.push_back(rank);
  }
  return list;
}

bool is_valid(const Description& description) {
  try {
    for (int rank = 0; rank < description.ranks(); ++rank) std::ignore = description.uses(rank);
  } catch (const InputError&) {
    return false;
  }
  return true;
}

template <class Visit>
void for_each_member(const Primitive& primitive, int ranks, Visit visit) {
  const std::span<const int> listed = primitive.members.listed();
  std::ranges::for_each(listed, visit);
  for (int rank = 0; rank < ranks && listed.empty(); ++rank) {
    if (primitive.members.kind() == RankSet::Kind::all || rank != primitive.root) visit(rank);
  }
}

}  // namespace

Description random_description(Random& random, int ranks, std::size_t longest) {
  Description description(ranks, Scalar::uint64);
  const auto slice = [&] { return Slice{draw(random, 3), random() % (2 * longest)}; };
  for (int tries = 1 + draw(random, 14); tries > 0; --tries) {
    Description longer = description;
    if (draw(random, 4) == 0) longer.fence();
    const int root = draw(random, ranks);
    const RankSet members = random_set(random, ranks);
    const Slice from = slice();
    const Slice to = draw(random, 4) == 0 ? from : slice();
    const std::size_t count = 1 + random() % longest;
    if (const int kind = draw(random, 8); kind < 5) {
      longer.reduce(members, from, root, to, count, static_cast<Operator>(std::max(kind - 2, 0)));
    } else {
      longer.multicast(root, from, members, to, count);
    }
    if (is_valid(longer)) description = longer;
  }
  return description;
}

Settings random_settings(Random& random, int ranks, bool on_gpu) {
  Settings settings{.place = on_gpu ? Place{0} : Place::cores()};
  for (int left = ranks, levels = 1 + draw(random, 3); levels > 0; --levels) {
    const int factor = levels == 1 ? left : 1 + draw(random, std::min(left, 5));
    settings.hierarchy.push_back(factor);
    settings.transports.push_back(static_cast<Transport>(draw(random, on_gpu ? 3 : 2)));
    left = (left + factor - 1) / factor;
  }
  settings.stripe = draw(random, 5);
  settings.ring = draw(random, 5);
  settings.pipeline = draw(random, 2) * draw(random, 12);
  return settings;
}

Contents symbols_for(const Description& description, std::uint64_t seed) {
  Contents contents(description.ranks(), std::vector<Words>(description.buffers()));
  for (const Description::Step& step : description.steps()) {
    for (const Primitive& primitive : step) {
      const auto reach = [&](int rank, Slice slice) {
        Words& words = contents[rank][slice.buffer];
        words.resize(std::max(words.size(), slice.offset + primitive.count));
      };
      reach(primitive.root, primitive.reduces ? primitive.to : primitive.from);
      for_each_member(primitive, description.ranks(), [&](int rank) {
        reach(rank, primitive.reduces ? primitive.from : primitive.to);
      });
    }
  }
  Fingerprint hash;
  hash.add(seed);
  for (std::vector<Words>& buffers : contents) {
    for (Words& words : buffers) {
      for (std::uint64_t& word : words) hash.add(1), word = hash.value();
    }
  }
  return contents;
}

std::uint64_t fold(Operator operation, std::uint64_t left, std::uint64_t right) {
  if (operation == Operator::sum) return left + right;
  return operation == Operator::min ? std::min(left, right) : std::max(left, right);
}

Contents interpret(const Description& description, Contents contents) {
  for (const Description::Step& step : description.steps()) {
    for (const Primitive& primitive : step) {
      const auto at = [&](int rank, Slice slice) {
        return &contents[rank][slice.buffer][slice.offset];
      };
      Words values;
      const auto take = [&](int rank) {
        const std::uint64_t* const from = at(rank, primitive.from);
        if (values.empty()) return values.assign(from, from + primitive.count);
        for (std::size_t index = 0; index < primitive.count; ++index) {
          values[index] = fold(primitive.operation, values[index], from[index]);
        }
      };
      const auto give = [&](int rank) { std::ranges::copy(values, at(rank, primitive.to)); };
      if (primitive.reduces) {
        for_each_member(primitive, description.ranks(), take);
        give(primitive.root);
      } else {
        take(primitive.root);
        for_each_member(primitive, description.ranks(), give);
      }
    }
  }
  return contents;
}

}  // namespace starmeans::test
