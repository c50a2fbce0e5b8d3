#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/io/file.hpp"

/// Text of lines and words, such as lists of coordinates. Lines end with LF, CRLF or CR.
namespace starmeans::io {

/// Without a byte order mark, and without the end mark of DOS. Refuses what is plainly no text.
std::string_view plain_text(const Path& path, std::string_view bytes);

/// Takes the first line and its end off `text`.
std::string_view take_line(std::string_view& text);

class Lines {
 public:
  Lines(const Path& path, std::string_view text, std::uint64_t lines_before = 0)
      : path_(path), rest_(text), number_(lines_before) {}

  /// Passes over blank lines, and over comments, which begin with # or %, unless asked not to.
  bool next(bool with_comments = false);

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  /// Whether the line has nothing left but a comment.
  [[nodiscard]] bool at_end() const;

  /// Takes `mark` if what is left of the line begins with it.
  bool take(std::string_view mark);
  std::string_view word();
  /// It may be written as NumPy writes floats, as in 1.2e+01.
  std::uint64_t whole(const char* name, std::uint64_t least, std::uint64_t most);
  void end(const char* expected) const;

  [[noreturn]] void fail(const std::string& problem) const;

 private:
  const Path& path_;
  std::string_view rest_;
  std::string_view line_;
  std::string_view words_;
  std::uint64_t number_;
};

}  // namespace starmeans::io
