// Linked into sanitized programs, so that LeakSanitizer reports our leaks and not our libraries'.
// The functions are weak, because every static library holds a copy.

#include <cstdlib>

extern "C" {

/// hwloc's plug-ins keep memory in globals, which would look lost once they were unloaded.
[[gnu::weak]] int dlclose(void* /*handle*/) { return 0; }

/// Open MPI leaks thousands of blocks whose stacks end in libc, where no suppression can tell them
/// from ours. Runs without a launcher do not start it, and are checked.
[[gnu::weak]] int __lsan_is_turned_off() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr ? 1 : 0;
}
}
