#include "backends/emit/party.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>

namespace omnum::emit {
namespace {

// A follower has no vectors, so a large one may be only so small a part of the work.
constexpr std::int64_t kLeastRatio = 16;

bool can_follow(const NestRef& nest, const NestRef& leader, const Target& target) {
  const Kernel& own = *nest.kernel;
  const Kernel& other = *leader.kernel;
  const std::int64_t size = product(nest.arguments->extents);
  return (size < target.least_specialised || size <= product(leader.arguments->extents) / kLeastRatio) &&
         own.reduced == 0 && other.reduced == 0 && own.code == other.code && own.stores == other.stores &&
         own.buffer_of_access == other.buffer_of_access && own.fast_math == other.fast_math &&
         std::ranges::equal(nest.arguments->constants, leader.arguments->constants, {}, &Scalar::bits,
                            &Scalar::bits);
}

// The followers share the leader's type of index, and its one table.
Target for_followers(const Launch& leader, Target target) {
  target.least_specialised = INT64_MAX;
  target.least_wide = leader.variant.wide ? 0 : target.least_wide;
  return target;
}

bool can_lead(const Launch& leader, const NestRef& nest, std::span<const std::int64_t> starts,
              const Target& target) {
  return leader.variant.family == Variant::Map && !leader.variant.spills &&
         choose_variant(*nest.kernel, *nest.arguments, starts, for_followers(leader, target)).wide ==
             leader.variant.wide;
}

}  // namespace

std::vector<Party> form_parties(std::span<const NestRef> nests, std::span<const std::int64_t> starts,
                                const Target& target) {
  std::vector<std::size_t> order(nests.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<int> stages(nests.size());
  for (std::size_t i = 1; i < nests.size(); ++i) stages[i] = stages[i - 1] + (nests[i].starts_stage ? 1 : 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    return std::make_tuple(stages[i], -product(nests[i].arguments->extents), i);
  });
  std::vector<Party> parties;
  std::vector<std::optional<Launch>> leaders(nests.size());
  for (const std::size_t i : order) {
    const auto found = std::ranges::find_if(parties, [&](const Party& party) {
      const NestRef& first = nests[party[0]];
      if (stages[i] != stages[party[0]] || !can_follow(nests[i], first, target)) return false;
      std::optional<Launch>& leader = leaders[party[0]];
      if (!leader) leader = plan_launch(*first.kernel, *first.arguments, starts, target);
      return can_lead(*leader, nests[i], starts, target);
    });
    (found != parties.end() ? *found : parties.emplace_back()).push_back(i);
  }
  return parties;
}

Launch plan_party(std::span<const NestRef> nests, const Party& party, std::span<const std::int64_t> starts,
                  const Target& target) {
  Launch leader = plan_launch(*nests[party[0]].kernel, *nests[party[0]].arguments, starts, target);
  if (party.size() == 1) return leader;
  std::size_t rank = 0;
  for (const std::size_t i : party) rank = std::max(rank, nests[i].arguments->extents.size());
  std::int64_t groups = 0;
  for (const std::size_t i : std::span(party).subspan(1)) {
    leader.followers.push_back(
        plan_launch(*nests[i].kernel, *nests[i].arguments, starts, for_followers(leader, target), rank));
    groups += leader.followers.back().passes[0].groups[0];
  }
  Pass& pass = leader.passes[0];
  pass.parameters.push_back(
      {.stem = "own_groups", .value = index_value(pass.groups[0], leader.variant.wide)});
  pass.groups[0] += groups;
  leader.variant.follower_rank = leader.followers[0].variant.rank;
  return leader;
}

std::vector<Parameter> follower_row(const Launch& follower, std::int64_t first_group) {
  std::vector<Parameter> row{
      {.stem = "first_group", .value = index_value(first_group, follower.variant.wide)}};
  std::ranges::copy_if(follower.passes[0].parameters, std::back_inserter(row),
                       [](const Parameter& each) { return std::string_view(each.stem) != "constant"; });
  return row;
}

// The last row has only its first entry, and stops the search.
std::string follower_table(const Launch& leader) {
  std::string table;
  std::int64_t groups = 0;
  for (const Launch& follower : leader.followers) {
    table += spilled(follower_row(follower, groups));
    groups += follower.passes[0].groups[0];
  }
  return table + spilled({{{.value = index_value(groups, leader.variant.wide)}}});
}

}  // namespace omnum::emit
