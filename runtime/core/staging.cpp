#include "runtime/core/staging.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "codelets/portable.hpp"
#include "runtime/core/spread.hpp"
#include "runtime/core/starpu_api.hpp"

namespace starmeans {
namespace {

/// Smaller copies do not reach the link's rate, and larger ones start it later.
constexpr std::size_t slot_bytes = std::size_t{2} << 20;

constexpr std::size_t most_slots = 32;

std::mutex uploading;
std::atomic<Staging*> current = nullptr;

/// An upload submits tasks while StarPU has its handle locked. The dmda policies take such locks to
/// place a task, and could deadlock.
bool scheduler_allows() {
  const std::string_view policy = starpu_sched_ctx_get_sched_policy(0)->policy_name;
  return policy == "lws" || policy == "eager";
}

bool is_worth_staging([[maybe_unused]] std::span<const std::byte> memory) {
#if STARMEANS_CUDA
  cudaPointerAttributes attributes{};
  return memory.size() >= 2 * slot_bytes &&
         cudaPointerGetAttributes(&attributes, memory.data()) == cudaSuccess &&
         attributes.type == cudaMemoryTypeUnregistered;
#else
  return false;
#endif
}

}  // namespace

bool Staging::pays_for(const Runtime& runtime, std::span<const std::byte> memory) {
  return runtime.gpus() == 1 && runtime.cpu_workers() >= 6 && scheduler_allows() &&
         memory.size() >= 32 * slot_bytes && is_worth_staging(memory);
}

Staging::Staging(Runtime& runtime, std::size_t bytes) {
  // A small job cannot repay the pinning of many slots.
  const std::size_t slots = std::clamp<std::size_t>(bytes / slot_bytes / 16, 8, most_slots);
  slots_.array = HostArray<std::byte>(slots * slot_bytes);
  slots_.pin(runtime);
  if (holds()) current = this;
}

Staging::~Staging() {
  const std::scoped_lock lock(uploading);
  current = nullptr;
}

const starpu_data_copy_methods* Staging::copy_methods() {
  static const starpu_data_copy_methods methods = [] {
    starpu_data_copy_methods staged{};
    staged.any_to_any = copy;
    return staged;
  }();
  return &methods;
}

int Staging::copy(void* source, unsigned from, void* target, unsigned to, void* channel) {
#if STARMEANS_CUDA
  const auto address = [](void* vector) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): StarPU keeps addresses as integers.
    return reinterpret_cast<std::byte*>(STARPU_VECTOR_GET_PTR(vector));
  };
  const std::span bytes(address(source),
                        STARPU_VECTOR_GET_NX(source) * STARPU_VECTOR_GET_ELEMSIZE(source));
  if (current != nullptr && starpu_node_get_kind(from) == STARPU_CPU_RAM &&
      starpu_node_get_kind(to) == STARPU_CUDA_RAM && is_worth_staging(bytes)) {
    const std::scoped_lock lock(uploading);
    if (Staging* const staging = current) {
      staging->upload(bytes, address(target));
      starpu_interface_data_copy(from, to, bytes.size());
      // StarPU frees its event for the copy only if told to wait for it.
      return channel != nullptr ? -EAGAIN : 0;
    }
  }
#endif
  return starpu_interface_vector_ops.copy_methods->any_to_any(source, from, target, to, channel);
}

#if STARMEANS_CUDA

void Staging::upload(std::span<const std::byte> source, std::byte* target) noexcept {
  // StarPU's own copies also abort on a CUDA error: there is no way to report one from here.
  const auto check = [](cudaError_t status) {
    if (status != cudaSuccess) STARPU_CUDA_REPORT_ERROR(status);
  };
  struct Slot {
    cudaEvent_t emptied = nullptr;
    std::atomic<std::size_t> uses = 0;
  };
  int device = 0;
  check(cudaGetDevice(&device));
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  std::vector<Slot> slots(slots_.array.size() / slot_bytes);
  for (Slot& slot : slots) check(cudaEventCreateWithFlags(&slot.emptied, cudaEventDisableTiming));

  spread_over_cores(ceil_div(source.size(), slot_bytes), [&](std::size_t piece) {
    Slot& slot = slots[piece % slots.size()];
    std::byte* const buffer = &slots_.array[piece % slots.size() * slot_bytes];
    const std::size_t first = piece * slot_bytes;
    const std::size_t size = std::min(slot_bytes, source.size() - first);
    while (slot.uses != piece / slots.size()) std::this_thread::yield();
    check(cudaSetDevice(device));
    check(cudaEventSynchronize(slot.emptied));
    std::memcpy(buffer, &source[first], size);
    check(cudaMemcpyAsync(target + first, buffer, size, cudaMemcpyHostToDevice, stream));
    check(cudaEventRecord(slot.emptied, stream));
    ++slot.uses;
  });
  check(cudaStreamSynchronize(stream));
  check(cudaStreamDestroy(stream));
  for (Slot& slot : slots) check(cudaEventDestroy(slot.emptied));
}

#endif

}  // namespace starmeans
