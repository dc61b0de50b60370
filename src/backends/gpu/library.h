// Finding and opening a vendor's shared library.
#pragma once

#include <climits>
#include <filesystem>
#include <string>
#include <vector>

#include "ir/error.h"
#include "runtime/system.h"
#include "runtime/vendor_files.h"

namespace omnum::gpu {

using Folders = std::vector<std::filesystem::path>;

struct Search {
  std::vector<std::string> names;  // the best first
  Folders folders;                 // besides the system's own
  std::string_view companion;      // See `system::companion_of`.
};

// For the library of any major version of its toolkit, from the newest down to the oldest.
Search search_for(system::VendorLibrary library, Folders folders, int newest = 0, int oldest = INT_MAX);

// It stays loaded for the life of the process.
class Library {
 public:
  // One that the process has already comes first. Throws Unavailable, saying what was looked for and where.
  explicit Library(const Search& search);

  const std::filesystem::path& path() const { return path_; }
  bool has(const std::string& name) const { return system::find_symbol(handle_, name.c_str()) != nullptr; }

  template <class Function> void bind(Function*& function, const std::string& name) const {
    if (!has(name)) throw Unavailable(system::text_of(path_) + " is too old: it lacks " + name);
    function = reinterpret_cast<Function*>(system::find_symbol(handle_, name.c_str()));
  }

 private:
  void* handle_;
  std::filesystem::path path_;
};

// The library folders that there are in these packages, in each directory of packages.
Folders package_folders(std::initializer_list<const char*> packages);
Folders folders_of_packages_starting_with(std::string_view start);
// The library folders under each of these variables; or if none is set, under the library's usual root.
Folders toolkit_folders(std::initializer_list<const char*> variables, system::VendorLibrary library);

// A driver's threads and handles do not survive a fork. True in a child that was forked after a library was opened.
bool was_forked();
// Throws Unavailable there.
void refuse_after_fork();

}  // namespace omnum::gpu
