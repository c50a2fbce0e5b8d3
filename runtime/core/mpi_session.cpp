#include "runtime/core/mpi_session.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "runtime/core/error.hpp"

namespace starmeans {
namespace {

bool is_launched() {
  constexpr std::array marks = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"};
  return std::ranges::any_of(marks, [](const char* name) { return std::getenv(name) != nullptr; });
}

bool has_ended() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended != 0;
}

}  // namespace

bool mpi_is_running() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0 && !has_ended();
}

MpiSession::MpiSession() {
  if (has_ended()) throw Error("MPI is not running");
  if (mpi_is_running() || !is_launched()) return;
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  owned_ = true;
}

MpiSession::~MpiSession() {
  if (owned_) MPI_Finalize();
}

}  // namespace starmeans
