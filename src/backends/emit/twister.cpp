#include "backends/emit/twister.h"

#include <bit>

#include "backends/emit/pass_planner.h"
#include "backends/emit/text.h"
#include "ir/twister_jumps.h"

namespace omnum::emit {
namespace {

// A jump takes the whole device as long as a group takes for about so many blocks. So the best length of a part is the
// geometric mean of that and all blocks.
constexpr std::int64_t kBlocksPerJump = 12;
// Parts have so many blocks, or that times a power of four. Each length has its own polynomials to be worked out.
constexpr std::int64_t kShortestPart = 128;

class Planner : public PassPlanner {
 public:
  using PassPlanner::PassPlanner;

  void add_passes() {
    const std::int64_t blocks = std::get<Twister>(routine_.what).blocks;
    std::int64_t length = kShortestPart;
    while (4 * length * length < kBlocksPerJump * blocks) length *= 4;
    if (blocks <= length + 2 * kLeadBlocks || target_.is_serial) length = blocks;
    const std::int64_t jumps = divide_up(blocks, length) - 1;
    const std::int64_t sums = jumps * kJumpSlices * Twister::kWords;
    reserve(kLeadBlocks * Twister::kWords + sums, DType::U32);
    algorithm() = {.kind = Algorithm::Tiles, .local_bytes = 2 * Twister::kWords * size_of(DType::U32)};
    if (jumps > 0) {
      add_pass(group_, kLeadIn, kLeadBlocks, kLeadBlocks);
      add_pass(sums, kJump, 0, 0);
    }
    add_pass((jumps + 1) * group_, kContinue, length, blocks);

    // Draws of nearly one size share a table.
    const auto count =
        static_cast<std::int64_t>(jumps > 0 ? std::bit_ceil(static_cast<std::uint64_t>(jumps)) : 0);
    launch_.variant.has_table = true;
    launch_.table = {"no jumps"};
    if (count > 0)
      launch_.table = {format("{} jumps of {}", count, length), [=] { return twister_jumps(length, count); }};
  }

 private:
  void add_pass(std::int64_t items, TwisterPhase phase, std::int64_t length, std::int64_t blocks) {
    begin_pass(items, phase);
    add_index("length", length);
    add_index("blocks", blocks);
  }
};

}  // namespace

Launch plan_twister(const Routine& routine, std::span<const std::int64_t> starts, const Target& target) {
  Planner planner(routine, starts, target);
  planner.add_passes();
  return planner.take();
}

}  // namespace omnum::emit
