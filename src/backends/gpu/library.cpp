#include "backends/gpu/library.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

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
    if (next->path().filename().string().starts_with(start)) entries.push_back(next->path());
  }
  return entries;
}

void open_companions(const fs::path& library, const std::string& start) {
  if (!library.has_parent_path() || start.empty()) return;
  std::string ignored;
  for (const fs::path& each : entries_starting_with(library.parent_path(), start))
    system::open_library(each, ignored);
}

void* open(const Search& search) {
  for (const std::string& name : search.names) {
    if (void* const library = system::loaded_library(name)) {
      // Whoever loaded it may not have needed its companion.
      open_companions(system::path_of_library(library), search.companion);
      return library;
    }
  }
  std::string broken;  // why a file that is there did not load
  for (const std::string& name : search.names) {
    Folders candidates{name};
    for (const fs::path& folder : search.folders) {
      if (is_there(folder / name)) candidates.push_back(folder / name);
    }
    for (const fs::path& candidate : candidates) {
      open_companions(candidate, search.companion);
      std::string problem;
      if (void* const library = system::open_library(candidate, problem)) return library;
      if (broken.empty() && !problem.starts_with(name + ": cannot open")) broken = " (" + problem + ")";
    }
  }
  std::vector<std::string> places{"the system's library path"};
  places.insert(places.end(), search.folders.begin(), search.folders.end());
  throw Unavailable(
      emit::format("{} was not found in {}{}", emit::join(search.names, " or "), emit::join(places), broken));
}

}  // namespace

Library::Library(const Search& search) : handle_(open(search)), path_(system::path_of_library(handle_)) {
  [[maybe_unused]] static const bool kWatching =
      (system::around_fork(nullptr, nullptr, [] { forked = true; }), true);
}

Folders package_folders(std::initializer_list<const char*> below) {
  Folders folders;
  for (const fs::path directory : settings().package_directories) {
    for (const char* each : below) {
      if (is_there(directory / each)) folders.push_back(directory / each);
    }
  }
  return folders;
}

Folders packages_starting_with(std::string_view start) {
  Folders packages;
  for (const std::string& directory : settings().package_directories)
    std::ranges::copy(entries_starting_with(directory, start), std::back_inserter(packages));
  return packages;
}

Folders toolkit_folders(std::initializer_list<const char*> variables, const char* usual) {
  Folders roots;
  for (const char* variable : variables) {
    if (const char* root = std::getenv(variable); root != nullptr && *root != '\0') roots.emplace_back(root);
  }
  if (roots.empty()) roots.emplace_back(usual);
  if (const char* conda = std::getenv("CONDA_PREFIX"); conda != nullptr && *conda != '\0')
    roots.emplace_back(conda);
  Folders folders;
  for (const fs::path& root : roots) {
    if (is_there(root / "lib64")) folders.push_back(root / "lib64");
    folders.push_back(root / "lib");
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
