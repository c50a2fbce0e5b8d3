#include "runtime/core/messages.hpp"

#include <utility>

#include "runtime/core/machine.hpp"
#include "runtime/core/starpu_api.hpp"
#include "runtime/core/traffic.hpp"

namespace starmeans {

std::int64_t reserve_tags(std::int64_t count) {
  return std::exchange(machine().next_tag, machine().next_tag + count);
}

void send(const Ranks& ranks, Handle& data, int to, std::int64_t tag, Completion done) {
  count_sent(starpu_data_get_size(data.registered()));
  starpu_mpi_isend_detached(data.registered(), to, tag, MPI_Comm_f2c(ranks.task_communicator()),
                            done.call, done.argument);
}

void send_when_expected(const Ranks& ranks, Handle& data, int to, std::int64_t tag,
                        Completion done) {
  count_sent(starpu_data_get_size(data.registered()));
  starpu_mpi_issend_detached(data.registered(), to, tag, MPI_Comm_f2c(ranks.task_communicator()),
                             done.call, done.argument);
}

void receive(const Ranks& ranks, Handle& data, int from, std::int64_t tag, Completion done) {
  starpu_mpi_irecv_detached(data.registered(), from, tag, MPI_Comm_f2c(ranks.task_communicator()),
                            done.call, done.argument);
}

}  // namespace starmeans
