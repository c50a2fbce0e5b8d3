#include "runtime/io/checkpoint_file.hpp"

#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "runtime/io/fingerprint.hpp"

namespace starmeans::io {
namespace {

using Word = std::uint64_t;
static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "starmeans-kmeans";
constexpr Word format_version = 1;

/// The layout, for writing and for reading alike.
template <class Archive, class Whole>
void transfer(Archive& archive, Whole& checkpoint) {
  archive.list(checkpoint.settings, [&](auto& setting) {
    archive.array(setting.name);
    archive.array(setting.value);
  });
  archive.list(checkpoint.fits, [&](auto& fit) {
    archive.number(fit.runs_ended);
    archive.array(fit.best.centroids);
    archive.array(fit.best.iteration_seconds);
    archive.number(fit.best.inertia);
    archive.number(fit.best.stop_reason);
    archive.number(fit.best.empty_clusters);
    archive.array(fit.current.centroids);
    archive.array(fit.current.iteration_seconds);
  });
}

template <class T>
using Stored = std::conditional_t<std::is_floating_point_v<T>, double, Word>;

struct Writer {
  std::string bytes;

  template <class T>
  void number(T value) {
    const auto stored = static_cast<Stored<T>>(value);
    bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
  }

  template <class Array>
  void array(const Array& values) {
    number(values.size());
    if (values.empty()) return;
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]);
  }

  template <class T, class Each>
  void list(const std::vector<T>& items, Each each) {
    number(items.size());
    for (const T& item : items) each(item);
  }
};

struct Reader {
  std::string_view rest;
  const Path& path;

  [[noreturn]] void damaged(std::string_view how) const {
    reject(path, fmt::format("is damaged: {}; remove it to start anew", how));
  }

  const char* take(Word count, std::size_t size) {
    if (count > rest.size() / size) damaged("it ends too soon");
    const char* const start = rest.data();
    rest.remove_prefix(count * size);
    return start;
  }

  template <class T>
  void number(T& value) {
    Stored<T> stored{};
    std::memcpy(&stored, take(1, sizeof stored), sizeof stored);
    value = static_cast<T>(stored);
  }

  Word word() {
    Word value = 0;
    number(value);
    return value;
  }

  template <class Array>
  void array(Array& values) {
    const Word count = word();
    const char* const start = take(count, sizeof values[0]);
    values.resize(count);
    if (count > 0) std::memcpy(values.data(), start, count * sizeof values[0]);
  }

  template <class T, class Each>
  void list(std::vector<T>& items, Each each) {
    for (Word count = word(); count > 0; --count) each(items.emplace_back());
  }
};

}  // namespace

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  Writer writer{std::string(magic)};
  writer.number(format_version);
  transfer(writer, checkpoint);
  writer.number(checksum(std::as_bytes(std::span(writer.bytes))));
  return std::move(writer.bytes);
}

Checkpoint decode_checkpoint(std::string_view bytes, const Path& path) {
  if (!bytes.starts_with(magic)) reject(path, "is not a checkpoint of starmeans; move it away");
  Reader reader{bytes.substr(magic.size()), path};
  if (const Word version = reader.word(); version != format_version) {
    reject(path, fmt::format("has format version {}, and this starmeans reads version {}; resume "
                             "with the release that wrote it, or remove it to start anew",
                             version, format_version));
  }
  const std::string_view checked = bytes.substr(0, bytes.size() - sizeof(Word));
  if (Reader{bytes.substr(checked.size()), path}.word() !=
      checksum(std::as_bytes(std::span(checked)))) {
    reader.damaged("its checksum is wrong");
  }
  Checkpoint checkpoint;
  transfer(reader, checkpoint);
  if (reader.rest.size() != sizeof(Word) || checkpoint.fits.empty()) {
    reader.damaged("its parts do not add up");
  }
  return checkpoint;
}

}  // namespace starmeans::io
