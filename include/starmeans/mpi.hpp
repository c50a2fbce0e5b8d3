#pragma once

#include <mpi.h>

#include "runtime/core/communicator.hpp"

namespace starmeans {

/// A Runtime works on copies of it. MPI must run with MPI_THREAD_MULTIPLE, and outlast the Runtime.
inline Communicator communicator(MPI_Comm ranks) {
  return Communicator::from_fortran(MPI_Comm_c2f(ranks));
}

}  // namespace starmeans
