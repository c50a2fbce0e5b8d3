#include "runtime/core/ranks.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <numeric>

#include "runtime/core/error.hpp"
#include "runtime/core/failure.hpp"
#include "runtime/core/host_array.hpp"
#include "runtime/core/mpi_session.hpp"
#include "runtime/core/poll.hpp"
#include "runtime/core/traffic.hpp"

// Every exchange starts with one word from each rank. A rank that has failed marks its word, so it
// fits into whichever exchange the others have reached. Once the words are out, a rank must see the
// exchange through, and so allocates nothing that it cannot do without.

namespace starmeans {
namespace {

constexpr std::uint64_t failure_mark = std::uint64_t{1} << 63;
constexpr std::uint64_t cause_mark = std::uint64_t{1} << 62;  ///< The failure is no Consequence.
constexpr std::uint64_t input_mark = std::uint64_t{1} << 61;
constexpr int alert_tag = 1;

template <class Kind>
struct Shared : Kind, SharedFailure {
  Shared(const char* text, SharedFailure shared) : Kind(text), SharedFailure(std::move(shared)) {}
};

std::exception_ptr make_shared_failure(bool is_input, const char* text, SharedFailure shared) {
  if (is_input) return std::make_exception_ptr(Shared<InputError>(text, std::move(shared)));
  return std::make_exception_ptr(Shared<Error>(text, std::move(shared)));
}

/// MPI_Wait spins, and would take a core from the workers that the other ranks are waiting for.
void wait_politely(MPI_Request& request) {
  poll_until([&] {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
}

}  // namespace

struct Ranks::Mpi {
  MpiSession session;
  MPI_Comm exchanges = MPI_COMM_NULL;
  MPI_Comm tasks = MPI_COMM_NULL;

  // One for each rank.
  std::vector<std::uint64_t> words;
  std::vector<int> counts;
  std::vector<int> offsets;
  HostArray<char> buffer;  ///< Long values pass through it in rounds.

  std::mutex failure_mutex;
  std::exception_ptr failure;
  std::string alert;

  void note(const std::exception_ptr& latest) {
    const std::scoped_lock lock(failure_mutex);
    failure = latest;
  }
};

Ranks::Ranks(Communicator communicator) {
  if (communicator.kind == Communicator::Kind::alone) return;
  const bool given = communicator.kind == Communicator::Kind::given;
  if (given && !mpi_is_running()) throw Error("MPI is not running");
  mpi_ = std::make_unique<Mpi>();
  if (!mpi_is_running()) {
    mpi_.reset();
    return;
  }

  int threading = 0;
  MPI_Query_thread(&threading);
  if (threading < MPI_THREAD_MULTIPLE) throw Error("MPI must run with MPI_THREAD_MULTIPLE");
  MPI_Comm members = given ? MPI_Comm_f2c(communicator.fortran_handle) : MPI_COMM_WORLD;
  int joins_two_groups = 0;
  if (members != MPI_COMM_NULL) MPI_Comm_test_inter(members, &joins_two_groups);
  if (members == MPI_COMM_NULL || joins_two_groups != 0) {
    throw InputError("the communicator is null or an intercommunicator");
  }
  MPI_Comm_dup(members, &mpi_->exchanges);
  MPI_Comm_dup(members, &mpi_->tasks);
  // The caller's own handler may return errors, which nothing here would notice.
  MPI_Comm_set_errhandler(mpi_->exchanges, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_set_errhandler(mpi_->tasks, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(mpi_->exchanges, &rank_);
  MPI_Comm_size(mpi_->exchanges, &size_);

  std::array<char, MPI_MAX_PROCESSOR_NAME> host_name{};
  int length = 0;
  MPI_Get_processor_name(host_name.data(), &length);
  name_ = fmt::format("rank {} on {}", rank_, host_name.data());

  without_fail([&] {
    const auto size = static_cast<std::size_t>(size_);
    mpi_->words.resize(size);
    mpi_->counts.resize(size);
    mpi_->offsets.resize(size);
    mpi_->buffer = HostArray<char>(std::size_t{16} << 20);
  });

  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(mpi_->exchanges, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &host_rank_);
  MPI_Comm_size(host, &host_size_);
  host_ = rank_;
  MPI_Bcast(&host_, 1, MPI_INT, 0, host);
  MPI_Comm_free(&host);
}

Ranks::~Ranks() {
  if (!mpi_) return;
  MPI_Comm_free(&mpi_->exchanges);
  MPI_Comm_free(&mpi_->tasks);
}

bool Ranks::any(const std::function<bool()>& question) const {
  bool answer = false;
  std::exception_ptr failure;
  try {
    answer = question();
  } catch (const SharedFailure&) {
    throw;
  } catch (...) {
    failure = std::current_exception();
  }
  if (size_ > 1) {
    exchange(answer ? 1 : 0, failure);
    return std::ranges::max(mpi_->words) > 0;
  }
  if (!failure) return answer;
  const Cause cause = cause_of(failure);
  std::rethrow_exception(make_shared_failure(cause.is_input, cause.text, {}));
}

void Ranks::without_fail(const std::function<void()>& work) const {
  try {
    work();
  } catch (const SharedFailure&) {
    throw;
  } catch (...) {
    if (size_ == 1) throw;
    std::fprintf(stderr, "starmeans: error: %s (%s)\n", cause_of(std::current_exception()).text,
                 name_.c_str());
    abort(1);
  }
}

/// Leaves every rank's number in `words`, or throws on every rank if any has a failure.
void Ranks::exchange(std::uint64_t number, const std::exception_ptr& failure) const {
  char* const buffer = mpi_->buffer.data();
  if (failure) {
    mpi_->note(failure);
    const Cause cause = cause_of(failure);
    const int length =
        std::snprintf(buffer, mpi_->buffer.size(), "%s%c%.60000s", name_.c_str(), 0, cause.text);
    number = failure_mark | (cause.is_consequence ? 0 : cause_mark) |
             (cause.is_input ? input_mark : 0) | (length + 1U);
  }
  std::vector<std::uint64_t>& words = mpi_->words;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(&number, 1, MPI_UINT64_T, words.data(), 1, MPI_UINT64_T, mpi_->exchanges,
                 &request);
  count_sent(sizeof number, words.size() - 1);
  wait_politely(request);

  const std::uint64_t marks = std::ranges::max(words) & (failure_mark | cause_mark);
  if (marks == 0) return mpi_->note(nullptr);
  const auto has_failed = [marks](std::uint64_t word) { return word >= marks; };
  const auto first = std::ranges::find_if(words, has_failed);
  MPI_Ibcast(buffer, static_cast<int>(*first % input_mark), MPI_CHAR,
             static_cast<int>(first - words.begin()), mpi_->exchanges, &request);
  wait_politely(request);
  std::string origin = buffer;
  const char* const text = buffer + origin.size() + 1;
  if (const auto others = std::ranges::count_if(words, has_failed) - 1; others > 0) {
    origin += fmt::format(", and {} more", others);
  }
  const std::exception_ptr shared =
      make_shared_failure((*first & input_mark) != 0, text, {origin, rank_ == 0});
  mpi_->note(shared);
  std::rethrow_exception(shared);
}

void Ranks::join_bytes(std::span<const std::byte> bytes,
                       const std::function<std::byte*(std::size_t)>& allocate) const {
  if (size_ == 1) {
    std::ranges::copy(bytes, allocate(bytes.size()));
    return;
  }
  exchange(bytes.size(), nullptr);
  const std::vector<std::uint64_t>& sizes = mpi_->words;
  std::byte* joined = nullptr;
  std::exception_ptr no_room;
  try {
    joined = allocate(std::reduce(sizes.begin(), sizes.end()));
  } catch (...) {
    no_room = std::current_exception();
  }

  const std::size_t piece = mpi_->buffer.size() / sizes.size();
  const std::size_t longest = std::ranges::max(sizes);
  std::vector<int>& counts = mpi_->counts;
  std::vector<int>& offsets = mpi_->offsets;
  for (std::size_t done = 0; done < longest; done += piece) {
    std::ranges::transform(sizes, counts.begin(), [&](std::size_t size) {
      return static_cast<int>(std::min(piece, size - std::min(size, done)));
    });
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
    const int own = counts[static_cast<std::size_t>(rank_)];
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgatherv(bytes.data() + std::min(done, bytes.size()), own, MPI_BYTE, mpi_->buffer.data(),
                    counts.data(), offsets.data(), MPI_BYTE, mpi_->exchanges, &request);
    count_sent(static_cast<std::uint64_t>(own), sizes.size() - 1);
    wait_politely(request);
    for (std::size_t rank = 0, start = 0; rank < sizes.size(); start += sizes[rank++]) {
      if (no_room || counts[rank] == 0) continue;
      std::memcpy(joined + start + done, &mpi_->buffer[offsets[rank]], counts[rank]);
    }
  }
  if (no_room) std::rethrow_exception(no_room);
}

void Ranks::abort(int status) const {
  // Open MPI's mpirun ends a job whose rank exits, and MPI_Abort would add a message of its own.
  if (size_ > 1 && std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr)
    MPI_Abort(mpi_->exchanges, status);
  std::_Exit(status);
}

std::exception_ptr Ranks::failure() const {
  if (size_ == 1) return nullptr;
  const std::scoped_lock lock(mpi_->failure_mutex);
  return mpi_->failure;
}

void Ranks::alert_first_rank(const std::string& text) const {
  mpi_->alert = text;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(mpi_->alert.data(), static_cast<int>(text.size()), MPI_CHAR, 0, alert_tag,
            mpi_->exchanges, &request);
  MPI_Request_free(&request);
}

std::optional<std::string> Ranks::take_alert() const {
  if (size_ == 1) return {};
  int arrived = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, alert_tag, mpi_->exchanges, &arrived, &status);
  if (arrived == 0) return {};
  int length = 0;
  MPI_Get_count(&status, MPI_CHAR, &length);
  std::string text(static_cast<std::size_t>(length), ' ');
  MPI_Recv(text.data(), length, MPI_CHAR, status.MPI_SOURCE, alert_tag, mpi_->exchanges,
           MPI_STATUS_IGNORE);
  return text;
}

int Ranks::task_communicator() const { return MPI_Comm_c2f(mpi_->tasks); }

}  // namespace starmeans
