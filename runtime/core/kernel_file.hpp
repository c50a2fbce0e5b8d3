#pragma once

#include <cstddef>
#include <fstream>
#include <string>

namespace starmeans {

/// The number that follows `key` in a file of the kernel's, or that starts it.
inline std::size_t read_number(const std::string& path, const std::string& key,
                               std::size_t otherwise) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::size_t number = 0;
  return file >> number ? number : otherwise;
}

}  // namespace starmeans
