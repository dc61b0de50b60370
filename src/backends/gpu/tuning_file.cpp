#include "backends/gpu/tuning_file.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <map>
#include <vector>

#include "backends/emit/text.h"
#include "ir/error.h"
#include "runtime/faults.h"
#include "runtime/settings.h"
#include "runtime/system.h"

namespace omnum::gpu::tuning_file {
namespace {

namespace fs = std::filesystem;
using emit::format;

constexpr std::string_view kFormatLine = "omnum tuning, format ";
constexpr std::string_view kFormat = "1";
constexpr std::string_view kLegend = "# device and driver | dtype | m x n x k | method | note";

using Key = std::array<std::string, 3>;

struct Entry {
  Method method;
  std::string note;
};

struct Contents {
  std::map<Key, Entry> entries;
  std::vector<std::string> comments;  // the user's own
  std::string damage;                 // the first that was met
};

std::string trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpace) + 1));
}

std::string as_field(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c == '|' || c == '#' || c < ' '; }, ' ');
  return trimmed(text);
}

Key key_of(const std::string& identity, const MatrixProduct& product) {
  return {as_field(identity), std::string(name_of(product.dtype)), shape_class(product)};
}

bool is_digits(std::string_view text, std::string_view others = "") {
  return !text.empty() &&
         text.find_first_not_of("0123456789" + std::string(others)) == std::string_view::npos;
}

void read_entry(std::string_view line, Contents& contents) {
  std::array<std::string, 4> fields;
  for (std::string& field : fields) {
    const std::size_t bar = std::min(line.find('|'), line.size());
    field = trimmed(line.substr(0, bar));
    line.remove_prefix(std::min(bar + 1, line.size()));
  }
  const auto& [identity, dtype, shape, method] = fields;
  if (identity.empty() || std::ranges::count(kDTypes, dtype, &DTypeInfo::name) == 0 ||
      !is_digits(shape, "x") || std::ranges::count(shape, 'x') != 2)
    throw InvalidArgument("it is no entry");
  contents.entries[{identity, dtype, shape}] = {parse_method(method), trimmed(line)};
}

// Throws Unavailable for a file that may be sound, but that we can't read.
Contents read(const fs::path& file) {
  Contents contents;
  std::error_code error;
  if (fs::status(file, error).type() == fs::file_type::not_found) return contents;
  std::ifstream lines(file, std::ios::binary);
  if (!lines || !fs::is_regular_file(file, error))
    throw Unavailable(system::text_of(file) + " can't be read");

  bool has_format = false;
  int number = 0;
  for (std::string raw; std::getline(lines, raw);) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (++number == 1 && raw.starts_with(kByteOrderMark)) raw.erase(0, kByteOrderMark.size());
    const std::string line = trimmed(raw);
    if (line.empty() || line == kLegend) continue;
    try {
      if (line.starts_with('#')) {
        contents.comments.push_back(line);
      } else if (line.starts_with(kFormatLine) && is_digits(line.substr(kFormatLine.size()))) {
        if (line.substr(kFormatLine.size()) != kFormat)
          throw Unavailable(format("{} is in format {}, which needs a newer omnum", system::text_of(file),
                                   line.substr(kFormatLine.size())));
        has_format = true;
      } else if (has_format) {
        read_entry(line, contents);
      } else {
        throw InvalidArgument(format("it comes before '{}{}'", kFormatLine, kFormat));
      }
    } catch (const InvalidArgument& problem) {
      if (contents.damage.empty()) contents.damage = format("line {}: {}", number, problem.what());
    }
  }
  if (lines.bad()) throw Unavailable(system::text_of(file) + " can't be read");
  if (!has_format && contents.damage.empty()) contents.damage = "it has no line that gives its format";
  // The damage is quoted, and may be any bytes.
  std::ranges::replace_if(contents.damage, [](char c) { return c < ' ' || c > '~'; }, '?');
  return contents;
}

std::string text_of(const Contents& contents) {
  std::string text = format("{}{}\n{}\n", kFormatLine, kFormat, kLegend);
  for (const std::string& comment : contents.comments) text += comment + '\n';
  for (const auto& [key, entry] : contents.entries)
    text += format("{} | {} | {} | {} | {}\n", key[0], key[1], key[2], to_string(entry.method), entry.note);
  return text;
}

// Reads the file anew, with no other writer about. A damaged one is kept beside it, and its sound entries go on.
template <class Change> Contents update(const Change& change) try {
  fs::create_directories(path().parent_path());
  const fs::path file = fs::weakly_canonical(path());  // A link stays a link.
  const system::FileLock lock(fs::path(file) += ".lock");
  Contents contents = read(file);
  fs::path aside = fs::path(file) += ".damaged";
  for (int i = 2; fs::exists(aside); ++i) aside = fs::path(file) += format(".damaged{}", i);
  if (!contents.damage.empty()) fs::copy_file(file, aside);
  change(contents);
  system::replace_file(file, text_of(contents));
  if (!contents.damage.empty()) {
    report_notice(
        format("{} was damaged ({}). It is set aside as {}, and the entries that could be read are kept",
               system::text_of(file), contents.damage, system::text_of(aside.filename())));
  }
  return contents;
} catch (const std::system_error& error) {
  throw Unavailable(format("{} can't be written: {}", system::text_of(path()), error.code().message()));
}

Contents load() {
  Contents contents;
  try {
    if (!path().empty()) contents = read(path());
    if (!contents.damage.empty()) contents = update([](Contents& /*unchanged*/) {});
  } catch (const Unavailable& error) {
    report_notice(contents.damage.empty()
                      ? format("{}, so matrix products are not tuned", error.what())
                      : format("the tuning file is damaged ({}), and {}", contents.damage, error.what()));
  }
  return contents;
}

std::optional<Contents>& known() {
  static auto* const contents = new std::optional<Contents>;
  return *contents;
}

}  // namespace

fs::path path() { return settings().tuning_file; }

std::string shape_class(const MatrixProduct& product) {
  const auto nearest = [](std::int64_t extent) { return std::uint64_t{1} << std::lround(std::log2(extent)); };
  return format("{}x{}x{}", nearest(product.m()), nearest(product.n()), nearest(product.k()));
}

std::optional<Method> find(const std::string& identity, const MatrixProduct& product) {
  std::optional<Contents>& contents = known();
  if (!contents) contents = load();
  if (contents->entries.empty()) return std::nullopt;
  const auto found = contents->entries.find(key_of(identity, product));
  return found != contents->entries.end() ? std::optional(found->second.method) : std::nullopt;
}

void store(const std::string& identity, const MatrixProduct& product, const Method& method,
           const std::string& note) {
  if (path().empty())
    throw Unavailable("there is no home directory: set OMNUM_TUNING_FILE or OMNUM_CACHE_DIR");
  known() = update(
      [&](Contents& contents) { contents.entries[key_of(identity, product)] = {method, as_field(note)}; });
}

}  // namespace omnum::gpu::tuning_file
