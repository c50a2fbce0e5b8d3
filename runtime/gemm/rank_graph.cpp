#include "runtime/gemm/rank_graph.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/collective/collective.hpp"
#include "runtime/core/error.hpp"
#include "runtime/gemm/exchange.hpp"
#include "runtime/gemm/workers.hpp"

namespace starmeans::gemm {
namespace {

/// A collective at one point of the product; none if there is nothing to send.
struct Transfer {
  collective::Collective* collective = nullptr;

  template <class T>
  void start(std::span<const T> from, std::span<T> to) const {
    if (collective != nullptr) collective->start({from, to});
  }
  void wait() const {
    if (collective != nullptr) collective->wait();
  }
};

template <class T>
class RankGraph {
 public:
  RankGraph(Runtime& runtime, const Bands& bands, Grid grid, const Product<T>& own,
            const Parameters& parameters, Counts& counts)
      : runtime_(runtime),
        exchange_(bands, grid, collective::scalar_of<T>()),
        grid_(grid),
        row_(runtime.ranks().rank() / grid.columns),
        column_(runtime.ranks().rank() % grid.columns),
        own_(own),
        counts_(counts) {
    runtime.ranks().together([&] { workers_.emplace(runtime, allocate(), parameters, counts); });
    b_transfer_ = plan(exchange_.bands_of_b());
    for (std::size_t turn = 0; turn < exchange_.turns(); ++turn) {
      a_transfers_.push_back(plan(exchange_.piece_of_a(turn)));
      c_transfers_.push_back(plan(exchange_.blocks_of_c(turn)));
    }
  }

  void run() {
    if (grid_.rows > 1) b_transfer_.start(packed(own_.b, packed_b_), other_b_);
    start_piece(0);
    for (std::size_t turn = 0; turn < exchange_.turns(); ++turn) {
      const std::size_t piece = Exchange::piece_in(turn, column_);
      if (!is_own(piece)) a_transfers_[piece].wait();
      if (turn + 1 < exchange_.turns()) start_piece(turn + 1);
      // Turns take the bands of B in opposite orders. The last ends with the rank's own, while the
      // other blocks of C leave.
      const bool own_last = (exchange_.turns() - turn) % 2 == 1;
      if (!own_last) multiply_by_own_band(piece);
      for (int step = 1; step < grid_.rows; ++step) {
        multiply_by_band((row_ + (own_last ? grid_.rows - step : step)) % grid_.rows, piece,
                         outboxes_[turn % 2]);
      }
      if (turn > 0) add_received(turn - 1);
      c_transfers_[turn].start(std::span<const T>(outboxes_[turn % 2]), inbox_);
      if (own_last) multiply_by_own_band(piece);
    }
    add_received(exchange_.turns() - 1);
    for (auto& [fingerprint, collective] : collectives_) collective.wait();
  }

 private:
  Workload<T> allocate() {
    const std::size_t rows = exchange_.most_piece_rows();
    const std::size_t inner = own_.a.columns;
    const std::size_t other_columns = exchange_.columns_above(grid_.rows, column_, row_);
    Workload<T> workload{own_, {rows, 0, inner}, static_cast<std::size_t>(grid_.rows)};
    for (int row = 0; row < grid_.rows; ++row) {
      workload.largest.n = std::max(workload.largest.n, exchange_.band(row, column_).columns.count);
    }
    const auto take = [&](std::size_t count) {
      return workload.buffers.emplace_back(memory_.emplace_back(count).span());
    };
    if (grid_.rows > 1 && own_.b.has_gaps()) packed_b_ = take(own_.b.size());
    other_b_ = take(inner * other_columns);
    for (std::size_t piece = 0; piece < std::min(pieces_.size(), exchange_.turns()); ++piece) {
      if (needs_buffer(piece)) pieces_[piece] = take(rows * inner);
      if (piece < outboxes_.size()) outboxes_[piece] = take(rows * other_columns);
    }
    inbox_ = take(static_cast<std::size_t>(grid_.rows - 1) * rows * own_.c.columns);
    check_memory();
    return workload;
  }

  [[nodiscard]] bool needs_buffer(std::size_t index) const {
    for (std::size_t piece = index; piece < exchange_.turns(); piece += pieces_.size()) {
      if (!is_own(piece) || (grid_.columns > 1 && a_piece(piece).has_gaps())) return true;
    }
    return false;
  }

  /// Buffers take their pages only as they fill, when a lack of them would kill the process.
  void check_memory() const {
    std::size_t bytes = 0;
    for (const HostArray<T>& buffer : memory_) bytes += buffer.size() * sizeof(T);
    const std::size_t share =
        available_host_memory() / static_cast<std::size_t>(runtime_.ranks().host_size());
    if (bytes <= share) return;
    throw InputError(
        fmt::format("a rank needs {} bytes for the bands of the others, and has {} free; use fewer "
                    "ranks on each host, or more hosts",
                    bytes, share));
  }

  Transfer plan(const collective::Description& description) {
    bool is_empty = true;
    for (const collective::Description::Step& step : description.steps()) {
      for (const collective::Primitive& primitive : step) {
        is_empty = false;
        if (primitive.root != runtime_.ranks().rank()) continue;
        counts_.bytes_between_ranks +=
            primitive.members.listed().size() * primitive.count * sizeof(T);
      }
    }
    if (is_empty) return {};
    return {
        &collectives_.try_emplace(description.fingerprint(), runtime_, description).first->second};
  }

  /// The matrix itself, or a copy in `space` if it has gaps.
  std::span<const T> packed(Matrix<const T> matrix, std::span<T> space) {
    if (!matrix.has_gaps()) return matrix.extent();
    workers_->add({matrix, 0, matrix.packed_at(space.data())});
    return space;
  }

  [[nodiscard]] bool is_own(std::size_t piece) const {
    return exchange_.sender_of(piece) == column_;
  }

  [[nodiscard]] Matrix<const T> a_piece(std::size_t piece) const {
    const Range rows = exchange_.rows_of(piece, row_);
    const Band& band = exchange_.band(row_, exchange_.sender_of(piece));
    if (is_own(piece)) return own_.a.row_band({rows.first - band.rows.first, rows.count});
    return {pieces_[piece % pieces_.size()].data(), rows.count, own_.a.columns, band.a_order};
  }

  /// A piece is used in its own turn or the next, so three buffers suffice.
  void start_piece(std::size_t piece) {
    if (grid_.columns == 1) return;
    if (piece >= pieces_.size()) a_transfers_[piece - pieces_.size()].wait();
    const std::span<T> buffer = pieces_[piece % pieces_.size()];
    if (is_own(piece)) {
      a_transfers_[piece].start(packed(a_piece(piece), buffer), std::span<T>());
    } else {
      a_transfers_[piece].start(std::span<const T>(), buffer);
    }
  }

  void multiply_by_own_band(std::size_t piece) {
    workers_->multiply({own_.alpha, a_piece(piece), own_.b, own_.beta,
                        own_.c.row_band(exchange_.rows_of(piece, row_))});
  }

  void multiply_by_band(int row, std::size_t piece, std::span<T> outbox) {
    b_transfer_.wait();
    const Matrix<const T> a = a_piece(piece);
    const Band& band = exchange_.band(row, column_);
    const std::size_t columns = band.columns.count;
    const std::size_t before = exchange_.columns_above(row, column_, row_);
    workers_->multiply(
        {.alpha = own_.alpha,
         .a = a,
         .b = {other_b_.data() + a.columns * before, a.columns, columns, band.b_order},
         .c = {outbox.data() + a.rows * before, a.rows, columns, band.c_order}});
  }

  void add_received(std::size_t turn) {
    c_transfers_[turn].wait();
    const std::size_t piece = Exchange::piece_in(turn, column_);
    for (int row = 0; row < grid_.rows; ++row) {
      if (row == row_) continue;
      const Matrix<T> block = own_.c.row_band(exchange_.rows_of(piece, row));
      const T* const received =
          inbox_.data() + exchange_.rows_above(row, piece, row_) * block.columns;
      workers_->add({block.packed_at(received), own_.beta, block});
    }
  }

  Runtime& runtime_;
  Exchange exchange_;
  Grid grid_;
  int row_;
  int column_;
  Product<T> own_;
  Counts& counts_;

  std::vector<HostArray<T>> memory_;
  std::span<T> packed_b_;
  std::span<T> other_b_;
  std::array<std::span<T>, 3> pieces_;
  std::array<std::span<T>, 2> outboxes_;
  std::span<T> inbox_;
  std::optional<Workers<T>> workers_;

  std::map<std::uint64_t, collective::Collective> collectives_;  ///< By fingerprint.
  Transfer b_transfer_;
  std::vector<Transfer> a_transfers_;  ///< By piece.
  std::vector<Transfer> c_transfers_;  ///< By turn.
};

}  // namespace

template <class T>
void multiply_across_ranks(Runtime& runtime, const Bands& bands, Grid grid, const Product<T>& own,
                           const Parameters& parameters, Counts& counts) {
  RankGraph<T> graph(runtime, bands, grid, own, parameters, counts);
  runtime.ranks().without_fail([&] { graph.run(); });
}

template void multiply_across_ranks(Runtime&, const Bands&, Grid, const Product<float>&,
                                    const Parameters&, Counts&);
template void multiply_across_ranks(Runtime&, const Bands&, Grid, const Product<double>&,
                                    const Parameters&, Counts&);

}  // namespace starmeans::gemm
