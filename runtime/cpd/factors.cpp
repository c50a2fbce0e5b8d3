#include "runtime/cpd/factors.hpp"

#include <algorithm>
#include <cmath>

#include "codelets/cpd/solve.hpp"
#include "runtime/collective/row_exchange.hpp"
#include "runtime/collective/shuffle.hpp"
#include "runtime/core/spread.hpp"
#include "runtime/cpd/owners.hpp"
#include "runtime/kmeans/random.hpp"

namespace starmeans::cpd {
namespace {

template <class Work>
void for_each_row(std::size_t count, Work work) {
  spread_ranges(spread_over_cores, count, 4096, [&](std::size_t first, std::size_t end) {
    for (std::size_t row = first; row < end; ++row) work(row);
  });
}

class Start {
 public:
  Start(const Parameters& parameters, unsigned mode)
      : given_(parameters.start.empty() ? nullptr : parameters.start[mode].data()),
        random_(kmeans::Random(parameters.seed).split(mode)),
        rank_(parameters.rank),
        units_(rank_, given_ != nullptr ? 0x1p-1000 : 1) {
    if (given_ == nullptr) return;
    for (std::size_t at = 0; at < parameters.start[mode].size(); ++at) {
      units_[at % rank_] = std::max(units_[at % rank_], std::abs(given_[at]));
    }
  }

  template <class T>
  void write(std::uint64_t row, std::span<const double> scales, T* out) const {
    for (std::size_t column = 0; column < rank_; ++column) {
      const std::uint64_t at = row * rank_ + column;
      out[column] = static_cast<T>(
          scales[column] * (given_ != nullptr ? given_[at] / units_[column] : random_.uniform(at)));
    }
  }

 private:
  const double* given_;
  kmeans::Random random_;
  std::size_t rank_;
  /// Each column is measured by its largest element, so that its squares cannot vanish.
  std::vector<double> units_;
};

/// Of some rows of the start. Those of empty slices count too, though no rank keeps them.
std::vector<double> gram_of(const Start& start, unsigned rank, std::uint64_t first,
                            std::uint64_t count) {
  const RowFormat format{Dtype::float64, rank};
  const std::size_t width = format.width();
  HostArray<Line> identity((rank + 1) * format.lines());
  for (std::size_t at = 0; at < rank; ++at) {
    reinterpret_cast<double*>(identity.data())[at * width + at] = 1;
  }
  const std::size_t most = std::min<std::size_t>(count, (1U << 16) / format.lines());
  HostArray<Line> rows(most * format.lines());
  const std::vector<double> ones(rank, 1);
  std::vector<double> total(std::size_t{rank} * rank);
  std::vector<double> gram(total.size());
  std::vector<double> squares(rank);
  double inner = 0;
  for (std::uint64_t done = 0; done < count; done += most) {
    const FactorRange range{format, 0, std::min(most, count - done)};
    for_each_row(range.count, [&](std::size_t row) {
      start.write(first + done + row, ones, reinterpret_cast<double*>(rows.data()) + row * width);
    });
    Solve::cpu(spread_over_cores, range, identity.span(), rows.span(), gram, squares, {&inner, 1});
    std::ranges::transform(total, gram, total.begin(), std::plus{});
  }
  return total;
}

}  // namespace

void start_factors(Runtime& runtime, const Layout& layout, const Parameters& parameters,
                   std::span<Line> factors, std::span<double> state) {
  const Ranks& ranks = runtime.ranks();
  const ModelShape shape{layout.format, static_cast<unsigned>(layout.modes.size())};
  const std::size_t rank = shape.rank();
  // The first mode is updated before anything reads it.
  for (unsigned mode = 1; mode < shape.order; ++mode) {
    const ModeLayout& own = layout.modes[mode];
    const Start start(parameters, mode);
    const Blocks blocks(own.size, ranks);
    std::vector<double> gram;
    ranks.together([&] {
      gram =
          gram_of(start, parameters.rank, blocks.first(ranks.rank()), blocks.count(ranks.rank()));
    });
    ranks.without_fail([&] { sum_at_once(ranks, layout.sums, gram); });

    // Elements of about 1 keep the first products far from the ends of float32's range.
    std::vector<double> scales(rank);
    std::vector<double> squares(rank);
    for (std::size_t column = 0; column < rank; ++column) {
      const double norm = std::sqrt(gram[column * rank + column]);
      squares[column] = norm == 0 ? 0 : static_cast<double>(own.size);
      scales[column] = norm == 0 ? 0 : std::sqrt(squares[column]) / norm;
    }
    for (std::size_t at = 0; at < gram.size(); ++at) {
      gram[at] = gram[at] * scales[at / rank] * scales[at % rank];
    }
    Absorb::cpu(shape, mode, gram, squares, state);
    layout.format.with_type([&]<class T>(T) {
      for_each_row(own.used_end, [&](std::size_t row) {
        start.write(own.rows[row], scales,
                    reinterpret_cast<T*>(layout.range(mode, row, row + 1).of(factors).data()));
      });
    });
  }
}

std::vector<FactorRows> collect_factors(Runtime& runtime, const Layout& layout,
                                        std::span<const Line> factors,
                                        std::span<const double> state) {
  const Ranks& ranks = runtime.ranks();
  const ModelShape shape{layout.format, static_cast<unsigned>(layout.modes.size())};
  const std::size_t rank = shape.rank();
  const std::size_t lines = layout.format.lines();
  std::vector<FactorRows> result(shape.order);
  for (unsigned mode = 0; mode < shape.order; ++mode) {
    const ModeLayout& own = layout.modes[mode];
    const Blocks blocks(own.size, ranks);
    FactorRows& block = result[mode];
    block.first = blocks.first(ranks.rank());
    block.values = HostArray<double>(blocks.count(ranks.rank()) * rank);

    const std::span<const double> scales = shape.scales(state, mode);
    const auto take = [&](std::span<const std::uint32_t> numbers, const Line* rows) {
      layout.format.with_type([&]<class T>(T) {
        for_each_row(numbers.size(), [&](std::size_t at) {
          std::transform(scales.begin(), scales.end(),
                         reinterpret_cast<const T*>(rows + at * lines),
                         &block.values[(numbers[at] - block.first) * rank], std::multiplies{});
        });
      });
    };
    // Each of the two kinds of owned rows ascends, and so lies in the order of its blocks.
    for (const auto& [begin, end] :
         {std::pair{std::size_t{0}, own.unused_end}, std::pair{own.unused_end, own.owned_end}}) {
      const auto numbers = std::span(own.rows).subspan(begin, end - begin);
      const Line* const rows = layout.range(mode, begin, end).of(factors).data();
      if (ranks.size() == 1) {
        take(numbers, rows);
        continue;
      }
      std::vector<std::uint64_t> counts(ranks.size());
      for (const std::uint32_t number : numbers) ++counts[blocks.rank_of(number)];
      const Shuffle shuffle(ranks, std::move(counts));
      const HostArray<std::uint32_t> arrived = shuffle.move(numbers.data());
      take(arrived.span(), shuffle.move(rows, lines).data());
    }
  }
  return result;
}

}  // namespace starmeans::cpd
