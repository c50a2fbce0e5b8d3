#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "runtime/io/lines.hpp"
#include "runtime/io/row_store.hpp"

namespace starmeans::io {

/// A rank's run of the *pieces* of a text, which are whole lines for one task each. An *entry* is a
/// line that is neither blank nor a comment.
class TextShare {
 public:
  static constexpr std::size_t default_piece_bytes = std::size_t{1} << 20;

  /// Collective. Counts the lines of this rank's pieces of `text`, which lies in `mapping`.
  TextShare(Runtime& runtime, const Path& path, const Mapping& mapping, std::string_view text,
            std::size_t piece_bytes, std::uint64_t lines_before = 0);

  [[nodiscard]] std::size_t pieces() const { return pieces_.size(); }
  [[nodiscard]] std::uint64_t total_entries() const { return total_entries_; }
  /// This rank's entries, and a piece's, among those of the whole text.
  [[nodiscard]] RowRange entries() const { return entries_of(0, pieces()); }
  [[nodiscard]] RowRange entries_of(std::size_t piece, std::size_t count = 1) const;

  /// Calls `work(piece, its lines)` as a task for each of some pieces. Their pages then leave this
  /// process's memory.
  void for_each(RowRange pieces, const std::function<void(std::size_t, Lines)>& work) const;

 private:
  struct Counts {
    std::uint64_t lines = 0;
    std::uint64_t entries = 0;

    Counts operator+(Counts other) const { return {lines + other.lines, entries + other.entries}; }
  };

  void cut_into_pieces(std::string_view text, std::size_t bytes);

  Runtime& runtime_;
  const Path& path_;
  const Mapping& mapping_;
  std::vector<std::string_view> pieces_;
  std::vector<Counts> before_;  ///< Each piece, and the end of the last.
  std::uint64_t total_entries_ = 0;
};

}  // namespace starmeans::io
