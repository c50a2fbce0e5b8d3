#pragma once

#include <atomic>
#include <cstdint>

namespace starmeans {

/// What one rank has sent to the others. Envelopes and the transport's own messages are left out.
struct Traffic {
  std::uint64_t bytes = 0;
  std::uint64_t messages = 0;
};

namespace detail {
inline std::atomic<std::uint64_t> sent_bytes = 0;
inline std::atomic<std::uint64_t> sent_messages = 0;
}  // namespace detail

/// Counts `bytes` that go to each of `receivers` other ranks, by whatever transport. Any thread may
/// call it.
inline void count_sent(std::uint64_t bytes, std::uint64_t receivers = 1) {
  detail::sent_bytes.fetch_add(bytes * receivers, std::memory_order_relaxed);
  detail::sent_messages.fetch_add(receivers, std::memory_order_relaxed);
}

/// Since the process started.
inline Traffic sent_traffic() { return {detail::sent_bytes, detail::sent_messages}; }

}  // namespace starmeans
