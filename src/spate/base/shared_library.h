// A library that is loaded only by the runs that need it, and then stays loaded.

#pragma once

#include <dlfcn.h>

#include <string>

#include "spate/base/error.h"

namespace spate {

// It throws an InputError if the file cannot be loaded or lacks a function, which says what `need`s
// it and gives the `remedy`.
class SharedLibrary {
 public:
  SharedLibrary(const std::string& file, std::string need, std::string remedy)
      : need_(std::move(need)),
        remedy_(std::move(remedy)),
        handle_(require(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL))) {}

  void* find(const char* symbol) const { return require(dlsym(handle_, symbol)); }

 private:
  void* require(void* found) const {
    if (found != nullptr) return found;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc's is per thread
    throw InputError("{}, which could not be loaded: {}. {}", need_, dlerror(), remedy_);
  }

  std::string need_;
  std::string remedy_;
  void* handle_;
};

}  // namespace spate

// Naming a function once gives both its symbol and its type, so the two cannot disagree.
#define SPATE_FIND(library, name) reinterpret_cast<decltype(&(name))>((library).find(#name))
