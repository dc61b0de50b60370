// Finding and opening a vendor's shared library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ir/error.h"
#include "runtime/system.h"

namespace omnum::gpu {

using Folders = std::vector<std::filesystem::path>;

struct Search {
  std::vector<std::string> names;  // the best first
  Folders folders;                 // besides the system's own
  // How the name starts of a library that this one opens by itself, and might not find outside the system's folders.
  std::string companion;
};

// It stays loaded for the life of the process.
class Library {
 public:
  // One that the process has already comes first. Throws Unavailable, saying what was looked for and where.
  explicit Library(const Search& search);

  const std::filesystem::path& path() const { return path_; }
  bool has(const std::string& name) const { return system::find_symbol(handle_, name.c_str()) != nullptr; }

  template <class Function> void bind(Function*& function, const std::string& name) const {
    if (!has(name)) throw Unavailable(path_.string() + " is too old: it lacks " + name);
    function = reinterpret_cast<Function*>(system::find_symbol(handle_, name.c_str()));
  }

 private:
  void* handle_;
  std::filesystem::path path_;
};

// Those of `below` that exist, in each directory of packages.
Folders package_folders(std::initializer_list<const char*> below);
Folders packages_starting_with(std::string_view start);
// The library folders under each of these variables; or if none is set, under the usual place.
Folders toolkit_folders(std::initializer_list<const char*> variables, const char* usual);

// A driver's threads and handles do not survive a fork. True in a child that was forked after a library was opened.
bool was_forked();
// Throws Unavailable there.
void refuse_after_fork();

}  // namespace omnum::gpu
