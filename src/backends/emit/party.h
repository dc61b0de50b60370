// Several loop nests in one launch. A roll or a boundary leaves thin nests beside a large one, and each would take less
// time to run than to launch. So the large one leads a party:
//
// - Followers have the leader's code, and read their parameters from a table. There may be dozens.
// - Riders have short code of their own, and their parameters among the kernel's.
//
// Both run in groups after the leader's. Nests that must wait for one another can't, since no group may wait for
// another. If they are tiny they make a chain: a single group runs the leader and then each rider, with barriers between.
#pragma once

#include "backends/emit/launch.h"

namespace omnum::emit {

struct NestRef {
  const Kernel* kernel;
  const KernelArguments* arguments;
  bool starts_stage = false;  // It and the later nests must run after the earlier ones.
};

// The nests of one launch, by their numbers.
struct Party {
  std::size_t leader = 0;
  std::vector<std::size_t> followers, riders;
  bool is_chain = false;
};

// In the order in which they must be launched.
std::vector<Party> form_parties(std::span<const NestRef> nests, std::span<const std::int64_t> starts,
                                const Target& target);

Launch plan_party(std::span<const NestRef> nests, const Party& party, std::span<const std::int64_t> starts,
                  const Target& target);

// A follower takes its leader's constants, so it can follow only while its own are the same.
bool have_equal_constants(const KernelArguments& a, const KernelArguments& b);

// For each follower a row: the first of its groups, then its parameters but the constants. So the table is the same at
// each step of a loop.
std::vector<Parameter> follower_row(const Launch& follower, std::int64_t first_group);

}  // namespace omnum::emit
