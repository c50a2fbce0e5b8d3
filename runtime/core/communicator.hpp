#pragma once

#include <cstdint>

namespace starmeans {

/// The processes that work together. mpi.hpp makes one from an MPI_Comm.
struct Communicator {
  enum class Kind : std::uint8_t { job, alone, given };

  Kind kind = Kind::job;
  int fortran_handle = 0;

  /// All that a launcher started, or MPI_COMM_WORLD if the caller has started MPI; else this one.
  static constexpr Communicator job() { return {}; }

  /// This process, even under a launcher. MPI is left alone.
  static constexpr Communicator alone() { return {Kind::alone}; }

  /// From what MPI_Comm_c2f returns.
  static constexpr Communicator from_fortran(int handle) { return {Kind::given, handle}; }
};

}  // namespace starmeans
