#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime/core/communicator.hpp"

namespace starmeans {

/// The processes of one job, and the small blocking exchanges by which they agree. Every rank must
/// make the same collective calls in the same order. Without a launcher there is one rank, and MPI
/// is never started.
class Ranks {
 public:
  explicit Ranks(Communicator communicator = Communicator::job());
  ~Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// This rank's number among the ranks of its host, and their count.
  [[nodiscard]] int host_rank() const { return host_rank_; }
  [[nodiscard]] int host_size() const { return host_size_; }
  /// The lowest rank on this host.
  [[nodiscard]] int host() const { return host_; }

  /// As in "rank 2 on node17".
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Collective. Runs `work`. If it throws on any rank, every rank throws the error of the lowest
  /// such rank, as an InputError or an Error that is also a SharedFailure. `work` may itself make
  /// the collective calls of this class: the other ranks then throw from their next one. So no
  /// destructor may wait for another rank.
  template <class Work>
  void together(const Work& work) const {
    // A function that holds one reference allocates nothing, and so cannot fail out of step.
    static_cast<void>(any([&work] {
      work();
      return false;
    }));
  }

  /// Collective. As `together`, for work that rank 0 does alone.
  template <class Work>
  void on_first_rank(const Work& work) const {
    together([&] {
      if (rank_ == 0) work();
    });
  }

  /// Collective. As `together`, and tells in the same exchange whether any rank's answer was yes.
  [[nodiscard]] bool any(const std::function<bool()>& question) const;

  /// Runs `work`, for whose messages other ranks wait where no error can reach them. If it throws,
  /// which only a lack of the last bytes of memory should make it, this ends the job.
  void without_fail(const std::function<void()>& work) const;

  /// Collective. Every rank's values, joined in rank order; the counts may differ.
  template <class T>
  [[nodiscard]] std::vector<T> join(std::span<const T> values) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> joined;
    join_bytes(std::as_bytes(values), [&joined](std::size_t bytes) {
      joined.resize(bytes / sizeof(T));
      return reinterpret_cast<std::byte*>(joined.data());
    });
    return joined;
  }

  /// Collective. One value of each rank, in rank order.
  template <class T>
  [[nodiscard]] std::vector<T> gather(const T& value) const {
    return join(std::span<const T>(&value, 1));
  }

  /// Ends every rank at once. For a program whose failure the other ranks cannot know of.
  [[noreturn]] void abort(int status) const;

  // For a thread that ends a job whose ranks take too long to learn of a failure.

  /// What this rank has thrown or is waiting to share, until an exchange next succeeds.
  [[nodiscard]] std::exception_ptr failure() const;
  /// Sends a short text to rank 0, whatever that is doing. At most once.
  void alert_first_rank(const std::string& text) const;
  [[nodiscard]] std::optional<std::string> take_alert() const;

  /// The MPI_Comm that tasks' messages are to use, in its Fortran form. Only for more than one
  /// rank.
  [[nodiscard]] int task_communicator() const;

 private:
  struct Mpi;

  void join_bytes(std::span<const std::byte> bytes,
                  const std::function<std::byte*(std::size_t)>& allocate) const;
  void exchange(std::uint64_t number, const std::exception_ptr& failure) const;

  std::unique_ptr<Mpi> mpi_;
  std::string name_;
  int rank_ = 0;
  int size_ = 1;
  int host_ = 0;
  int host_rank_ = 0;
  int host_size_ = 1;
};

}  // namespace starmeans
