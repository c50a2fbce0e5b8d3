#pragma once

namespace starmeans {

/// Whether MPI has been started and not yet ended.
bool mpi_is_running();

/// Starts MPI if a launcher started this process and nobody else has, and then also ends it. Both
/// are collective.
class MpiSession {
 public:
  MpiSession();
  ~MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;

 private:
  bool owned_ = false;
};

}  // namespace starmeans
