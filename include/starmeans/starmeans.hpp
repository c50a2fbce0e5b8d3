#pragma once

// The whole interface of the library, but for mpi.hpp. See docs/library.md.

#include "runtime/collective/collective.hpp"
#include "runtime/collective/standard.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/failure.hpp"
#include "runtime/core/guest.hpp"
#include "runtime/core/runtime.hpp"
#include "runtime/cpd/cpd.hpp"
#include "runtime/gemm/gemm.hpp"
#include "runtime/io/checkpoints.hpp"
#include "runtime/kmeans/kmeans.hpp"
