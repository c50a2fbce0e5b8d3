#include "runtime/gemm/post.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <utility>

namespace starmeans::gemm {
namespace {

/// A block, and where it lies in an outbox or an inbox.
struct Parcel {
  Area area;
  std::size_t offset = 0;
};

template <class T>
void make_room(HostArray<T>& box, std::size_t size) {
  if (box.size() < size) box = HostArray<T>(size);
}

}  // namespace

template <class T>
void Post<T>::start(const std::vector<Area>& sources, const std::vector<Area>& targets,
                    Matrix<const T> own, CoreGraph<T>& cores) {
  const int ranks = runtime_.ranks().size();
  const int rank = runtime_.ranks().rank();
  // Targets are equal or apart, so their corners tell them apart. Equal ones share a multicast.
  std::map<std::array<std::size_t, 2>, std::vector<int>> audiences;
  for (int to = 0; to < ranks; ++to) {
    const Area& target = targets[to];
    if (target.size() > 0) audiences[{target.rows.first, target.columns.first}].push_back(to);
  }
  collective::Description description(ranks, collective::scalar_of<T>());
  std::vector<std::size_t> sent(ranks);
  std::vector<Parcel> outgoing;
  std::vector<Parcel> incoming(ranks);
  std::size_t inbox_size = 0;
  for (const auto& [corner, audience] : audiences) {
    std::size_t received = 0;
    for (int from = 0; from < ranks; ++from) {
      const Area area = sources[from].within(targets[audience.front()]);
      if (area.size() == 0) continue;
      std::vector<int> receivers;
      std::ranges::copy_if(audience, std::back_inserter(receivers),
                           [&](int to) { return !window_.joins(from, to); });
      if (receivers.empty()) continue;
      description.multicast(from, {0, sent[from]}, receivers, {1, received}, area.size());
      if (from == rank) outgoing.push_back({area, sent[from]});
      if (std::ranges::binary_search(receivers, rank)) {
        incoming[from] = {area, received};
        inbox_size = received + area.size();
      }
      sent[from] += area.size();
      received += area.size();
    }
  }

  make_room(outbox_, sent[rank]);
  make_room(inbox_, inbox_size);
  arrivals_.clear();
  for (const auto& [area, offset] : incoming) {
    arrivals_.push_back(area.packed_at(inbox_.data() + offset));
  }
  if (std::ranges::max(sent) == 0) return;
  for (const auto& [area, offset] : outgoing) {
    cores.defer({sources[rank].part_of(own, area), 0, area.packed_at(outbox_.data() + offset)});
  }
  cores.flush();
  const std::uint64_t fingerprint = description.fingerprint();
  if (std::exchange(planned_, fingerprint) != fingerprint) {
    collective_.emplace(runtime_, description);
  }
  collective_->start({outbox_.span(), inbox_.span()});
}

template <class T>
void Post<T>::wait() {
  if (collective_) collective_->wait();
}

template class Post<float>;
template class Post<double>;

}  // namespace starmeans::gemm
