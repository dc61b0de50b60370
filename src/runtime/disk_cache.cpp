#include "runtime/disk_cache.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <fstream>
#include <random>
#include <sstream>
#include <vector>

#include "runtime/settings.h"
#include "runtime/system.h"

namespace omnum::disk_cache {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEntry = ".omnum1";  // It has the version of the format.
constexpr std::string_view kUnfinished = ".omnum-part";
// No writer takes so long, so the file's has died.
constexpr std::chrono::hours kAbandoned{1};

// It need only find accidents, since the key is compared whole.
std::string digest(std::string_view text) {
  std::uint64_t hash = std::hash<std::string_view>{}(text);
  std::string hex(16, '0');
  for (char& digit : hex) digit = "0123456789abcdef"[(hash = std::rotl(hash, 4)) & 15U];
  return hex;
}

fs::path path_of(Folder folder) { return folder == Folder::Private ? directory() / "cpu" : directory(); }
fs::path path_of(std::string_view key, Folder folder) { return path_of(folder) / digest(key).append(kEntry); }
std::string header(std::string_view key) { return std::to_string(key.size()).append("\n").append(key); }

struct File {
  fs::path path;
  std::int64_t bytes;
  fs::file_time_type used;
};

std::vector<File> files_with(std::string_view extension) {
  std::vector<File> files;
  if (directory().empty()) return files;
  // Python keeps rewritten modules in the last: see _omnum_run/cache.py.
  for (const fs::path& folder :
       {path_of(Folder::Common), path_of(Folder::Private), directory() / "modules"}) {
    std::error_code error;
    for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator();
         next.increment(error)) {
      if (next->path().extension() != extension) continue;
      std::error_code gone;
      const std::uintmax_t bytes = next->file_size(gone);
      if (!gone)
        files.push_back({next->path(), static_cast<std::int64_t>(bytes), next->last_write_time(gone)});
    }
  }
  return files;
}

std::optional<std::string> read_entry(std::string_view key, Folder folder) {
  const fs::path path = path_of(key, folder);
  if (folder == Folder::Private)
    return system::is_private(path_of(folder)) ? system::read_private_file(path) : std::nullopt;
  std::ostringstream text;
  if (!(text << std::ifstream(path, std::ios::binary).rdbuf())) return std::nullopt;
  return std::move(text).str();
}

bool write_file(const fs::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  return file.good();
}

}  // namespace

fs::path directory() {
  return settings().cache_directory.empty() ? fs::path() : settings().cache_directory / "kernels";
}

bool is_writable() {
  std::error_code error;
  fs::create_directories(directory(), error);
  return settings().cache_limit > 0 && system::can_write(directory());
}

std::optional<std::string> load(std::string_view key, Folder folder) {
  const std::optional<std::string> text = directory().empty() ? std::nullopt : read_entry(key, folder);
  if (!text) return std::nullopt;
  const std::string_view all = *text;
  const std::string start = header(key);
  const std::size_t size = digest("").size();
  if (all.size() < size || !all.substr(size).starts_with(start) || !all.starts_with(digest(all.substr(size))))
    return std::nullopt;
  std::error_code error;
  fs::last_write_time(path_of(key, folder), fs::file_time_type::clock::now(), error);
  return std::string(all.substr(size + start.size()));
}

void store(std::string_view key, std::string_view value, Folder folder) {
  if (!is_writable()) return;
  if (folder == Folder::Private) system::make_private_folder(path_of(folder));
  const std::string contents = header(key).append(value);
  const fs::path unfinished =
      path_of(folder) / (digest(key) + std::to_string(std::random_device()())).append(kUnfinished);
  std::error_code error;
  if (write_file(unfinished, digest(contents) + contents)) {
    if (folder == Folder::Private)
      fs::permissions(unfinished, fs::perms::owner_read | fs::perms::owner_write, error);
    fs::rename(unfinished, path_of(key, folder), error);
  }
  fs::remove(unfinished, error);

  // Listing the folder is slow, so it waits until a sixteenth of the limit has been added.
  static std::atomic<std::int64_t> until_next_look{0};
  until_next_look -= std::ssize(contents);
  if (until_next_look > 0) return;
  until_next_look = settings().cache_limit / 16;
  shrink_to(settings().cache_limit - until_next_look);
}

Usage usage() {
  Usage total;
  for (const File& file : files_with(kEntry)) total = {total.entries + 1, total.bytes + file.bytes};
  return total;
}

void shrink_to(std::int64_t bytes) {
  std::error_code error;
  std::vector<File> entries = files_with(kEntry);
  std::ranges::sort(entries, std::greater{}, &File::used);
  for (const File& entry : entries) {
    bytes -= std::max<std::int64_t>(entry.bytes, 1);
    if (bytes < 0) fs::remove(entry.path, error);
  }
  for (const File& file : files_with(kUnfinished)) {
    if (file.used < fs::file_time_type::clock::now() - kAbandoned) fs::remove(file.path, error);
  }
}

void dump(std::string_view text, std::string_view extension) {
  const fs::path folder = settings().dump_directory;
  std::error_code error;
  if (folder.empty()) return;
  fs::create_directories(folder, error);
  write_file(folder / digest(text).append(extension), text);
}

}  // namespace omnum::disk_cache
