#include "runtime/io/rank_lists.hpp"

#include <fmt/core.h>

#include <limits>
#include <string>

#include "runtime/io/lines.hpp"

namespace starmeans::io {
namespace {

class RankFile {
 public:
  RankFile(const Source& source, int ranks)
      : path_(source.path()),
        ranks_(ranks),
        mapping_(source.map()),
        lines_(path_, plain_text(path_, mapping_.bytes())) {}

  /// Takes a line that begins with `mark`, whose numbers `expect` then reads.
  void heading(std::string_view mark, const std::string& form) {
    if (!lines_.next(true)) reject(path_, "ends before the line " + form);
    if (!lines_.take(mark)) lines_.fail("it should be " + form);
  }

  void expect(const char* name, std::uint64_t wanted, const char* holder) {
    const std::uint64_t given = lines_.whole(name, 0, std::numeric_limits<std::uint64_t>::max());
    if (given != wanted) {
      lines_.fail(fmt::format("the {} is {}, but the {} has {}", name, given, holder, wanted));
    }
  }

  /// The next rank, which is number `done` of the `count` that `what` names.
  std::int32_t rank(std::uint64_t done, std::uint64_t count, const char* what) {
    if (!lines_.next()) reject(path_, fmt::format("ends after {} of {} {}", done, count, what));
    const std::uint64_t rank = lines_.whole("rank", 0, ranks_ - 1);
    lines_.end("one rank");
    return static_cast<std::int32_t>(rank);
  }

  void finish(const std::string& expected) {
    if (lines_.next()) fail("the file should have ended, after " + expected);
  }

  [[noreturn]] void fail(const std::string& problem) const { lines_.fail(problem); }

 private:
  const Path& path_;
  int ranks_;
  Mapping mapping_;
  Lines lines_;
};

}  // namespace

std::vector<RankList> read_owners(const Source& source, std::span<const std::uint64_t> sizes,
                                  int ranks) {
  RankFile file(source, ranks);
  file.heading("##", fmt::format("##{} {}, the counts of modes and ranks", sizes.size(), ranks));
  file.expect("count of modes", sizes.size(), "tensor");
  file.expect("count of ranks", ranks, "job");
  std::vector<RankList> owners;
  for (const std::uint64_t size : sizes) {
    RankList& list = owners.emplace_back();
    file.heading("#", fmt::format("#{}, the rows of mode {}", size, owners.size()));
    file.expect("count of rows", size, "mode");
    while (list.size() < size) list.push_back(file.rank(list.size(), size, "owners of a mode"));
  }
  file.finish("an owner for each row");
  return owners;
}

std::vector<RankList> read_positions(const Source& source, unsigned order, int ranks) {
  RankFile file(source, ranks);
  std::vector<RankList> positions(order);
  std::uint64_t done = 0;
  for (RankList& list : positions) {
    std::vector<bool> placed(ranks);
    for (int position = 0; position < ranks; ++position) {
      list.push_back(file.rank(done++, std::uint64_t{order} * ranks, "ranks, all for each mode"));
      if (placed[list.back()]) file.fail("this rank already has a position in this mode");
      placed[list.back()] = true;
    }
  }
  file.finish(fmt::format("{} ranks for each of {} modes", ranks, order));
  return positions;
}

RankList read_nonzero_ranks(const Source& source, RowRange own, std::uint64_t total, int ranks) {
  RankFile file(source, ranks);
  RankList list;
  list.reserve(own.count);
  for (std::uint64_t nonzero = 0; nonzero < total; ++nonzero) {
    const std::int32_t rank = file.rank(nonzero, total, "ranks, one for each nonzero");
    if (nonzero >= own.first && nonzero < own.end()) list.push_back(rank);
  }
  file.finish(fmt::format("a rank for each of {} nonzeros", total));
  return list;
}

}  // namespace starmeans::io
