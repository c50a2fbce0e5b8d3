#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/io/file.hpp"
#include "runtime/kmeans/kmeans.hpp"

/// The checkpoint format of docs/failures.md.
namespace starmeans::io {

/// Something on which a result depends, as a message would name it: {"the seed", "7"}.
struct Setting {
  std::string name;
  std::string value;
};

struct Checkpoint {
  std::vector<Setting> settings;
  /// The fits that have begun, such as those of a sweep. All but the last have ended.
  std::vector<kmeans::FitState> fits;
};

std::string encode_checkpoint(const Checkpoint& checkpoint);

/// Throws an InputError that names `path` unless the bytes are a whole checkpoint of this version.
Checkpoint decode_checkpoint(std::string_view bytes, const Path& path);

}  // namespace starmeans::io
