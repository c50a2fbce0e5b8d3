#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

/// For libraries that cost too much to link, and that only their first use loads.
namespace starmeans {

/// If the file is not installed, throws an error that begins with `need`.
inline void* load_library(const std::string& file, const std::string& need) {
  void* const handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) throw std::runtime_error(need + ": " + dlerror());
  return handle;
}

}  // namespace starmeans

/// A declared function, whose address `find(name)` gives the first time.
#define STARMEANS_LOADED(find, function)                     \
  ([] {                                                      \
    static void* const address = find(#function);            \
    return reinterpret_cast<decltype(&(function))>(address); \
  }())
