#include "backends/emit/tiling.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <map>
#include <sstream>

#include "backends/emit/text.h"
#include "ir/error.h"

namespace omnum::emit {
namespace {

constexpr int kMostLanes = 16;
// A GPU's work-item has 255 or 256 registers of four bytes, and needs about half for operands and addresses.
constexpr std::int64_t kMostSumBytes = 128 * 4;
constexpr std::int64_t kMostPrefetchedBytes = 64 * 4;

// The words "name=value" of a text. Each is taken once.
class Fields {
 public:
  explicit Fields(std::string_view text) {
    std::istringstream words{std::string(text)};
    for (std::string word; words >> word;) {
      const std::size_t equals = word.find('=');
      if (equals == std::string::npos ||
          !left_.emplace(word.substr(0, equals), word.substr(equals + 1)).second)
        throw InvalidArgument(format("'{}' has no place in a tiling", word));
    }
  }

  std::string text(const std::string& name) {
    auto found = left_.extract(name);
    if (!found) throw InvalidArgument(format("the tiling has no {}", name));
    return found.mapped();
  }
  int number(const std::string& name, int least, int most) { return within(name, text(name), least, most); }
  Tile tile(const std::string& name) {
    const std::string both = text(name);
    const std::size_t cross = both.find('x');
    return {within(name, both.substr(0, cross), 1, kLargestBlock),
            within(name, cross == std::string::npos ? "" : both.substr(cross + 1), 1, kLargestBlock)};
  }
  void finish() const {
    if (!left_.empty()) throw InvalidArgument(format("a tiling has no field '{}'", left_.begin()->first));
  }

 private:
  static int within(const std::string& name, const std::string& digits, int least, int most) {
    int value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || *end != '\0' || value < least || value > most)
      throw InvalidArgument(format("{} must be from {} to {}, not '{}'", name, least, most, digits));
    return value;
  }

  std::map<std::string, std::string> left_;
};

void check_sense(const Tiling& tiling) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw InvalidArgument(rule);
  };
  const Tile panel = tiling.panel();
  require(tiling.block.m % panel.m == 0 && tiling.block.n % panel.n == 0,
          "the block must be a multiple of the group times the registers");
  require(std::has_single_bit(static_cast<unsigned>(tiling.vector)) &&
              std::has_single_bit(static_cast<unsigned>(tiling.load)),
          "vector and load must be powers of two");
  require(tiling.registers.n % tiling.vector == 0 && tiling.padding % tiling.vector == 0,
          "the registers' columns and the padding must be whole vectors");
  require(tiling.unroll <= tiling.depth, "unroll can't be more than depth");
}

}  // namespace

std::string to_string(const Tiling& tiling) {
  const auto tile = [](Tile each) { return format("{}x{}", each.m, each.n); };
  return format(
      "block={} group={} registers={} depth={} vector={} load={} staging={} padding={} prefetch={} "
      "unroll={} split={}",
      tile(tiling.block), tile(tiling.group), tile(tiling.registers), tiling.depth, tiling.vector,
      tiling.load, std::array{"none", "a", "b", "ab"}[tiling.stages_a + 2 * tiling.stages_b], tiling.padding,
      tiling.prefetch, tiling.unroll, tiling.split);
}

Tiling parse_tiling(std::string_view text) {
  Fields fields(text);
  const std::string staging = fields.text("staging");
  if (staging != "none" && staging != "a" && staging != "b" && staging != "ab")
    throw InvalidArgument(format("staging must be none, a, b or ab, not '{}'", staging));
  const Tiling tiling{.block = fields.tile("block"),
                      .group = fields.tile("group"),
                      .registers = fields.tile("registers"),
                      .depth = fields.number("depth", 1, kLargestBlock),
                      .vector = fields.number("vector", 1, kMostLanes),
                      .load = fields.number("load", 1, kMostLanes),
                      .stages_a = staging.starts_with('a'),
                      .stages_b = staging.ends_with('b'),
                      .padding = fields.number("padding", 0, 64),
                      .prefetch = fields.number("prefetch", 0, 1) != 0,
                      .unroll = fields.number("unroll", 1, 64),
                      .split = fields.number("split", 1, 4096)};
  fields.finish();
  check_sense(tiling);
  return tiling;
}

std::string limit_passed(const Tiling& tiling, DType dtype, const Target& target) {
  const std::int64_t items = tiling.group.area();
  if (items > target.group_size) return format("a group has at most {} work-items", target.group_size);
  if (kind_of(dtype) == kComplex && std::max(tiling.vector, tiling.load) > 1)
    return "there are no vectors of complex numbers";

  const auto slab = [&](bool is_staged, int block, int panel) {
    return is_staged ? block / panel * (panel + tiling.padding) * size_of(dtype) * tiling.depth : 0;
  };
  const std::int64_t staged = slab(tiling.stages_a, tiling.block.m, tiling.panel().m) +
                              slab(tiling.stages_b, tiling.block.n, tiling.panel().n);
  // Each slab is aligned for the widest vector.
  if (staged + 2 * kMostLanes * size_of(dtype) > target.most_local_bytes)
    return format("a group has {} bytes of local memory", target.most_local_bytes);

  // A CPU has at most 32 vector registers. On a GPU, a small integer takes a whole one.
  const bool sums_fit =
      target.is_serial ? tiling.registers.area() <= 32 * tiling.vector
                       : tiling.registers.area() * std::max<std::int64_t>(size_of(dtype), 4) <= kMostSumBytes;
  if (!sums_fit || (tiling.prefetch && staged > items * kMostPrefetchedBytes))
    return "a work-item has not so many registers";
  return "";
}

}  // namespace omnum::emit
