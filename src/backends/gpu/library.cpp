#include "backends/gpu/library.h"

#include <algorithm>
#include <atomic>

#include "backends/emit/text.h"
#include "runtime/settings.h"

namespace omnum::gpu {
namespace {

namespace fs = std::filesystem;

std::atomic<bool> forked{false};

bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

Folders entries_starting_with(const fs::path& folder, std::string_view start) {
  Folders entries;
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    if (system::text_of(next->path().filename()).starts_with(start)) entries.push_back(next->path());
  }
  return entries;
}

void add_library_folders(const fs::path& root, Folders& folders) {
  std::ranges::copy_if(system::library_folders(root), std::back_inserter(folders), is_there);
}

void open_companions(const fs::path& library, std::string_view start) {
  if (!library.has_parent_path() || start.empty()) return;
  std::string ignored;
  for (const fs::path& each : entries_starting_with(library.parent_path(), start))
    system::open_library(each, ignored);
}

void* open(const Search& search) {
  for (const std::string& name : search.names) {
    if (void* const library = system::loaded_library(system::path_of(name))) {
      // Whoever loaded it may not have needed its companion.
      open_companions(system::path_of_library(library), search.companion);
      return library;
    }
  }
  std::string broken;  // why a file that is there did not load
  for (const std::string& name : search.names) {
    const fs::path file = system::path_of(name);
    Folders candidates{file};
    for (const fs::path& folder : search.folders) {
      if (is_there(folder / file)) candidates.push_back(folder / file);
    }
    for (const fs::path& candidate : candidates) {
      open_companions(candidate, search.companion);
      std::string problem;
      if (void* const library = system::open_library(candidate, problem)) return library;
      if (broken.empty() && !problem.empty()) broken = " (" + problem + ")";
    }
  }
  std::vector<std::string> places{"the system's library path"};
  std::ranges::transform(search.folders, std::back_inserter(places), system::text_of);
  throw Unavailable(
      emit::format("{} was not found in {}{}", emit::join(search.names, " or "), emit::join(places), broken));
}

}  // namespace

Library::Library(const Search& search) : handle_(open(search)), path_(system::path_of_library(handle_)) {
  [[maybe_unused]] static const bool kWatching =
      (system::around_fork(nullptr, nullptr, [] { forked = true; }), true);
}

Search search_for(system::VendorLibrary library, Folders folders, int newest, int oldest) {
  Search search{.folders = std::move(folders), .companion = system::companion_of(library)};
  for (int major = newest; major >= std::min(oldest, newest); --major)
    std::ranges::move(system::names_of(library, major), std::back_inserter(search.names));
  return search;
}

Folders package_folders(std::initializer_list<const char*> packages) {
  Folders folders;
  for (const fs::path& directory : settings().package_directories) {
    for (const char* package : packages) add_library_folders(directory / package, folders);
  }
  return folders;
}

Folders folders_of_packages_starting_with(std::string_view start) {
  Folders folders;
  for (const fs::path& directory : settings().package_directories) {
    for (const fs::path& package : entries_starting_with(directory, start))
      add_library_folders(package, folders);
  }
  return folders;
}

Folders toolkit_folders(std::initializer_list<const char*> variables, system::VendorLibrary library) {
  Folders roots;
  for (const char* variable : variables) roots.push_back(system::path_of(system::variable(variable)));
  if (std::ranges::all_of(roots, &fs::path::empty)) roots.push_back(system::usual_root_of(library));
  roots.push_back(system::path_of(system::variable("CONDA_PREFIX")));
  std::erase(roots, fs::path());
  Folders folders;
  for (const fs::path& root : roots) {
    const std::size_t before = folders.size();
    add_library_folders(root, folders);
    // An error then says where the library should have been.
    if (folders.size() == before) folders.push_back(system::library_folders(root).back());
  }
  return folders;
}

bool was_forked() { return forked; }

void refuse_after_fork() {
  if (forked) {
    throw Unavailable(
        "a GPU can't be used after a fork, so an array whose only copy is on a device can't be read here. "
        "Read it before the fork, or start processes with 'spawn'.");
  }
}

}  // namespace omnum::gpu
