// Linked into sanitized programs, so that LeakSanitizer reports our leaks and not our libraries'.

#include <cstdlib>

// Weak, because every static library holds a copy.
extern "C" [[gnu::weak]] {
  /// hwloc's plug-ins keep memory in globals, which would look lost once they were unloaded.
  int dlclose(void* /*handle*/) { return 0; }

  /// Open MPI leaks thousands of blocks whose stacks end in libc, where no suppression can tell
  /// them from ours. Runs without a launcher do not start it, and are checked.
  int __lsan_is_turned_off() { return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr ? 1 : 0; }
}
