#include "runtime/io/text_share.hpp"

#include <algorithm>
#include <numeric>

#include "codelets/portable.hpp"

namespace starmeans::io {

TextShare::TextShare(Runtime& runtime, const Path& path, const Mapping& mapping,
                     std::string_view text, std::size_t piece_bytes, std::uint64_t lines_before)
    : runtime_(runtime), path_(path), mapping_(mapping) {
  cut_into_pieces(text, piece_bytes);
  before_.resize(pieces() + 1);
  std::vector<Counts> counts(pieces() + 1);
  for_each({0, pieces()}, [&](std::size_t piece, Lines lines) {
    std::uint64_t entries = 0;
    while (lines.next()) ++entries;
    counts[piece] = {lines.number(), entries};
  });
  const Ranks& ranks = runtime.ranks();
  const std::vector<Counts> all = ranks.gather(std::reduce(counts.begin(), counts.end()));
  const Counts earlier = std::reduce(all.begin(), all.begin() + ranks.rank(), Counts{lines_before});
  std::exclusive_scan(counts.begin(), counts.end(), before_.begin(), earlier);
  total_entries_ = std::reduce(all.begin(), all.end()).entries;
}

/// A piece begins after the first line end from its nominal start on.
void TextShare::cut_into_pieces(std::string_view text, std::size_t bytes) {
  const RowRange own = share_of(ceil_div(text.size(), bytes), runtime_.ranks());
  std::size_t cut = 0;
  for (std::size_t piece = own.first; piece <= own.end(); ++piece) {
    const std::size_t begin = cut;
    if (piece > 0 && cut <= piece * bytes) {
      std::string_view rest = text.substr(std::min(piece * bytes, text.size()));
      take_line(rest);
      cut = text.size() - rest.size();
    }
    if (piece > own.first) pieces_.push_back(text.substr(begin, cut - begin));
  }
}

RowRange TextShare::entries_of(std::size_t piece, std::size_t count) const {
  return {before_[piece].entries, before_[piece + count].entries - before_[piece].entries};
}

void TextShare::for_each(RowRange pieces,
                         const std::function<void(std::size_t, Lines)>& work) const {
  runtime_.parallel_for(pieces.count, [&](std::size_t index) {
    const std::size_t piece = pieces.first + index;
    work(piece, Lines(path_, pieces_[piece], before_[piece].lines));
    mapping_.release(pieces_[piece]);
  });
}

}  // namespace starmeans::io
