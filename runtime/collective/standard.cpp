#include "runtime/collective/standard.hpp"

#include <algorithm>

#include "codelets/portable.hpp"

namespace starmeans::collective {

void broadcast(Description& description, int root, Slice from, Slice to, std::size_t count) {
  description.multicast(root, from, RankSet::all(), to, count);
}

void reduce(Description& description, int root, Slice from, Slice to, std::size_t count,
            Operator operation) {
  description.reduce(RankSet::all(), from, root, to, count, operation);
}

void gather(Description& description, int root, Slice from, Slice to, std::size_t block) {
  for (int rank = 0; rank < description.ranks(); ++rank) {
    description.reduce(rank, from, root, to + rank * block, block);
  }
}

void scatter(Description& description, int root, Slice from, Slice to, std::size_t block) {
  for (int rank = 0; rank < description.ranks(); ++rank) {
    description.multicast(root, from + rank * block, rank, to, block);
  }
}

void all_gather(Description& description, Slice from, Slice to, std::size_t block) {
  for (int rank = 0; rank < description.ranks(); ++rank) {
    broadcast(description, rank, from, to + rank * block, block);
  }
}

void reduce_scatter(Description& description, Slice from, Slice to, std::size_t block,
                    Operator operation) {
  for (int rank = 0; rank < description.ranks(); ++rank) {
    reduce(description, rank, from + rank * block, to, block, operation);
  }
}

void all_to_all(Description& description, Slice from, Slice to, std::size_t block) {
  const int ranks = description.ranks();
  // In this order, no two ranks write to the same one at the same time.
  for (int shift = 0; shift < ranks; ++shift) {
    for (int sender = 0; sender < ranks; ++sender) {
      const int receiver = (sender + shift) % ranks;
      description.multicast(sender, from + receiver * block, receiver, to + sender * block, block);
    }
  }
}

void all_reduce(Description& description, Slice from, Slice to, std::size_t count,
                Operator operation) {
  // Blocks are whole cache lines, and long enough to be worth a message each.
  const std::size_t element = size_of(description.scalar());
  const std::size_t even = ceil_div<std::size_t>(count, description.ranks());
  const std::size_t block = std::max(round_up(even, 64 / element), 2048 / element);
  const auto for_each_block = [&](auto add) {
    int rank = 0;
    std::size_t first = 0;
    do {
      add(rank++, first, std::min(block, count - first));
    } while ((first += block) < count);
  };
  for_each_block([&](int rank, std::size_t first, std::size_t size) {
    reduce(description, rank, from + first, to + first, size, operation);
  });
  description.fence();
  for_each_block([&](int rank, std::size_t first, std::size_t size) {
    broadcast(description, rank, to + first, to + first, size);
  });
}

}  // namespace starmeans::collective
