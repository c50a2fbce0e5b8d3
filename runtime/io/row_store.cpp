#include "runtime/io/row_store.hpp"

#include <algorithm>
#include <utility>

#include "codelets/parts.hpp"
#include "runtime/core/huge_page.hpp"

namespace starmeans::io {

RowRange RowRange::within(RowRange other) const {
  const std::uint64_t begin = std::max(first, other.first);
  return {begin, std::max(begin, std::min(end(), other.end())) - begin};
}

RowRange share_of(std::uint64_t count, const Ranks& ranks) {
  const auto rank = static_cast<std::size_t>(ranks.rank());
  const auto size = static_cast<std::size_t>(ranks.size());
  const std::size_t first = start_of_part(count, size, rank);
  return {first, start_of_part(count, size, rank + 1) - first};
}

std::vector<RowRange> cut_into_tasks(RowRange range, std::size_t row_bytes) {
  // Several huge pages, so that two tasks seldom fault on the same one.
  constexpr std::size_t task_bytes = std::size_t{8} << 20;
  const std::size_t rows = ceil_div(task_bytes, std::max<std::size_t>(row_bytes, 1));
  std::vector<RowRange> tasks;
  for (std::uint64_t first = range.first; first < range.end(); first += rows) {
    tasks.push_back(range.within({first, rows}));
  }
  return tasks;
}

RowStore::RowStore(Runtime& runtime, MatrixView shape, const Storage& storage,
                   std::span<const RowRange> tasks, const Fill& fill)
    : view_(shape) {
  const auto offset_of = [&](std::size_t task) {
    return (tasks[task].first - tasks.front().first) * shape.row_bytes();
  };
  if (shape.bytes() <= storage.memory) {
    memory_ = HostArray<std::byte>(shape.bytes());
    // Small tasks would fault on one huge page together, and each clear a copy of it.
    if (const std::size_t pages = shape.bytes() / huge_page; pages < tasks.size()) {
      runtime.parallel_for(pages, [&](std::size_t page) { memory_[page * huge_page] = {}; });
    }
    runtime.parallel_for(tasks.size(),
                         [&](std::size_t task) { fill(task, memory_.data() + offset_of(task)); });
    view_.data = memory_.data();
    return;
  }
  const File scratch = File::scratch(storage.folder);
  runtime.parallel_for(tasks.size(), [&](std::size_t task) {
    HostArray<std::byte> rows(tasks[task].count * shape.row_bytes());
    fill(task, rows.data());
    scratch.write(offset_of(task), rows.data(), rows.size());
  });
  mapping_ = scratch.map();
  view_.data = mapping_.bytes().data();
}

RowStore::RowStore(Mapping mapping, std::uint64_t offset, MatrixView shape)
    : mapping_(std::move(mapping)), view_(shape) {
  view_.data = mapping_.bytes().data() + offset;
}

void RowStore::release(MatrixView slice) const {
  if (is_mapped()) mapping_.release({static_cast<const char*>(slice.data), slice.bytes()});
}

}  // namespace starmeans::io
