#include "runtime/collective/shuffle.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <cstring>
#include <limits>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/core/poll.hpp"

namespace starmeans {
namespace {

/// StarPU-MPI sends only point to point, so collectives on its communicator cannot meet its
/// messages.
MPI_Comm communicator(const Ranks& ranks) { return MPI_Comm_f2c(ranks.task_communicator()); }

/// Ranks first agree that none has failed, for no error could reach them inside MPI.
template <class Start>
void run_politely(const Ranks& ranks, Start start) {
  ranks.together([] {});
  MPI_Request request = MPI_REQUEST_NULL;
  start(&request);
  poll_until([&] {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
}

struct Extents {
  std::vector<int> counts;
  std::vector<int> offsets;

  explicit Extents(const std::vector<std::uint64_t>& sizes)
      : counts(sizes.begin(), sizes.end()), offsets(sizes.size()) {
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
  }
};

}  // namespace

Shuffle::Shuffle(const Ranks& ranks, std::vector<std::uint64_t> counts)
    : ranks_(ranks), counts_(std::move(counts)), arrivals_(counts_) {
  if (ranks.size() == 1) return;
  run_politely(ranks, [&](MPI_Request* request) {
    MPI_Ialltoall(counts_.data(), 1, MPI_UINT64_T, arrivals_.data(), 1, MPI_UINT64_T,
                  communicator(ranks), request);
  });
  const std::uint64_t most = std::max(std::reduce(counts_.begin(), counts_.end()),
                                      std::reduce(arrivals_.begin(), arrivals_.end()));
  if (most <= std::numeric_limits<int>::max()) return;
  throw InputError(fmt::format(
      "a rank would exchange {} items, and MPI allows fewer than 2^31; use more ranks", most));
}

void Shuffle::move_bytes(const void* items, void* arrived, std::size_t item_bytes) const {
  if (ranks_.size() == 1) {
    if (counts_[0] > 0) std::memcpy(arrived, items, counts_[0] * item_bytes);
    return;
  }
  const Extents out(counts_);
  const Extents in(arrivals_);
  run_politely(ranks_, [&](MPI_Request* request) {
    MPI_Datatype item = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(static_cast<int>(item_bytes), MPI_BYTE, &item);
    MPI_Type_commit(&item);
    MPI_Ialltoallv(items, out.counts.data(), out.offsets.data(), item, arrived, in.counts.data(),
                   in.offsets.data(), item, communicator(ranks_), request);
    MPI_Type_free(&item);  // MPI keeps it until the exchange is over.
  });
}

void sum_counts(const Ranks& ranks, std::span<std::uint64_t> counts) {
  if (ranks.size() == 1) return;
  constexpr std::size_t piece = std::size_t{1} << 24;
  for (std::size_t first = 0; first < counts.size(); first += piece) {
    run_politely(ranks, [&](MPI_Request* request) {
      MPI_Iallreduce(MPI_IN_PLACE, &counts[first],
                     static_cast<int>(std::min(piece, counts.size() - first)), MPI_UINT64_T,
                     MPI_SUM, communicator(ranks), request);
    });
  }
}

}  // namespace starmeans
