#pragma once

#include <cstdint>

#include "runtime/core/data.hpp"
#include "runtime/core/ranks.hpp"

/// StarPU-MPI messages. They are ordered among the tasks by the data that they carry, and nothing
/// waits for them. A message stays under 2 GiB.
namespace starmeans {

/// Called on StarPU's own thread once a message has left or arrived. It must not block.
struct Completion {
  void (*call)(void*) = nullptr;
  void* argument = nullptr;
};

/// Collective. The first of `count` tags that no other exchange uses.
std::int64_t reserve_tags(std::int64_t count);

void send(const Ranks& ranks, Handle& data, int to, std::int64_t tag, Completion done = {});
/// Holds the data back until its receive is posted, at the cost of a round trip.
void send_when_expected(const Ranks& ranks, Handle& data, int to, std::int64_t tag,
                        Completion done);
void receive(const Ranks& ranks, Handle& data, int from, std::int64_t tag, Completion done = {});

}  // namespace starmeans
