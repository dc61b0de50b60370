// Several loop nests in one launch. A roll or a boundary leaves thin nests beside a large one, all with the same code,
// and each would take less time to run than to launch.
#pragma once

#include "backends/emit/launch.h"

namespace omnum::emit {

struct NestRef {
  const Kernel* kernel;
  const KernelArguments* arguments;
  bool starts_stage = false;  // It and the later nests must run after the earlier ones.
};

// The nests of one launch. The first is the largest.
using Party = std::vector<std::size_t>;
std::vector<Party> form_parties(std::span<const NestRef> nests, std::span<const std::int64_t> starts,
                                const Target& target);

Launch plan_party(std::span<const NestRef> nests, const Party& party, std::span<const std::int64_t> starts,
                  const Target& target);

// For each follower a row: the first of its groups, then its parameters but the constants, which are the leader's.
// So the table is the same at each step of a loop.
std::vector<Parameter> follower_row(const Launch& follower, std::int64_t first_group);
std::string follower_table(const Launch& leader);

}  // namespace omnum::emit
