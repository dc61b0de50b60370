// Compiled kernels and measurements that outlast the process. Any of them can be made again.
//
// An entry is one file, which holds its whole key and a checksum, and gets its name only when it is complete.
// So processes need no lock, and a damaged entry is a miss. No failure of the disk is an error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace omnum::disk_cache {

// Empty if there is neither OMNUM_CACHE_DIR nor a home directory.
std::filesystem::path directory();
bool is_writable();

// Machine code that we would run is kept in a subfolder that only the user can write, and is loaded from no other.
enum class Folder : std::uint8_t { Common, Private };

std::optional<std::string> load(std::string_view key, Folder folder = Folder::Common);
// Beyond the limit, the entries that were used longest ago go.
void store(std::string_view key, std::string_view value, Folder folder = Folder::Common);

struct Usage {
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
};
Usage usage();
// Removes entries, and no other file, until they take no more than this.
void shrink_to(std::int64_t bytes);

// Writes the text to OMNUM_DUMP_DIR, if that is set.
void dump(std::string_view text, std::string_view extension);

}  // namespace omnum::disk_cache
