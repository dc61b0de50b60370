#include "backends/emit/party.h"

#include <algorithm>
#include <map>

namespace omnum::emit {
namespace {

// A follower has no vectors, so a large one may be only so small a part of the work.
constexpr std::int64_t kLeastRatio = 16;
// Each rider lengthens the compilation of its launch.
constexpr std::size_t kMostRiders = 12, kLongestRiderCode = 48;
// A chain's work-items take so many turns for one stage. That is about as long as a launch of its own would take.
constexpr std::int64_t kMostTurns = 8;

std::int64_t points_of(const NestRef& nest) { return product(nest.arguments->extents); }

bool is_thin_beside(const NestRef& nest, const NestRef& leader, const Target& target) {
  return nest.kernel->reduced == 0 &&
         (points_of(nest) < target.least_specialised || points_of(nest) <= points_of(leader) / kLeastRatio);
}

bool can_follow(const NestRef& nest, const NestRef& leader, const Target& target) {
  const Kernel& own = *nest.kernel;
  const Kernel& other = *leader.kernel;
  return is_thin_beside(nest, leader, target) && own.code == other.code && own.stores == other.stores &&
         own.buffer_of_access == other.buffer_of_access && own.fast_math == other.fast_math &&
         have_equal_constants(*nest.arguments, *leader.arguments);
}

// A party's nests share the leader's type of index.
Target for_thin_nests(const Launch& leader, Target target) {
  target.least_specialised = INT64_MAX;
  target.least_wide = leader.variant.wide ? 0 : target.least_wide;
  return target;
}

// At most: with its buffers, and every parameter at its widest.
std::int64_t parameter_bytes(const NestRef& nest) {
  const KernelArguments& arguments = *nest.arguments;
  const std::int64_t rank = std::max<std::int64_t>(std::ssize(arguments.extents), 2);
  return 8 * (3 * rank + std::ssize(arguments.accesses) * (rank + 2)) + 24 * std::ssize(arguments.constants) +
         16;
}

class PartyFormer {
 public:
  PartyFormer(std::span<const NestRef> nests, std::span<const std::int64_t> starts, const Target& target)
      : nests_(nests), starts_(starts), target_(target) {}

  std::vector<Party> form() {
    std::vector<Stage> stages;
    for (std::size_t i = 0; i < nests_.size(); ++i)
      (i == 0 || nests_[i].starts_stage ? stages.emplace_back() : stages.back()).push_back(i);
    for (std::span<const Stage> rest = stages; !rest.empty();) {
      const std::size_t chained = add_chain(rest);
      if (chained == 0) add_stage(rest[0]);
      rest = rest.subspan(std::max<std::size_t>(chained, 1));
    }
    return std::move(parties_);
  }

 private:
  using Stage = std::vector<std::size_t>;

  bool is_wide(const NestRef& nest, Target target) const {
    target.least_specialised = INT64_MAX;  // Lanes don't matter, and a nest of no axes has none.
    return choose_variant(*nest.kernel, *nest.arguments, starts_, target).wide;
  }

  // Gives the number of stages that it has taken.
  std::size_t add_chain(std::span<const Stage> stages) {
    Stage members;
    std::size_t taken = 0;
    for (std::int64_t bytes = 64; taken < stages.size(); ++taken) {
      std::int64_t turns = 0;
      bool fits = members.size() + stages[taken].size() <= kMostRiders + 1;
      for (const std::size_t i : stages[taken]) {
        const NestRef& nest = nests_[i];
        turns += divide_up(points_of(nest), target_.group_size);
        bytes += parameter_bytes(nest);
        fits &= nest.kernel->reduced == 0 && nest.kernel->code.size() <= kLongestRiderCode &&
                is_wide(nest, target_) == is_wide(nests_[stages[0][0]], target_);
      }
      if (!fits || turns > kMostTurns || bytes > target_.parameter_bytes) break;
      members.insert(members.end(), stages[taken].begin(), stages[taken].end());
    }
    if (taken < 2) return 0;
    parties_.push_back(
        {.leader = members[0], .riders = {members.begin() + 1, members.end()}, .is_chain = true});
    return taken;
  }

  void add_stage(Stage stage) {
    std::ranges::stable_sort(stage, std::greater{}, [&](std::size_t i) { return points_of(nests_[i]); });
    const std::size_t first = parties_.size();
    for (const std::size_t i : stage) {
      const auto own = std::span(parties_).subspan(first);
      const auto followed = std::ranges::find_if(own, [&](const Party& party) {
        return can_follow(nests_[i], nests_[party.leader], target_) && can_lead(party, i);
      });
      if (followed != own.end()) {
        followed->followers.push_back(i);
      } else if (!own.empty() && can_ride(own[0], i)) {
        own[0].riders.push_back(i);
      } else {
        parties_.push_back({.leader = i});
      }
    }
  }

  bool can_lead(const Party& party, std::size_t i) {
    const NestRef& first = nests_[party.leader];
    auto found = leaders_.find(party.leader);
    if (found == leaders_.end())
      found = leaders_.emplace(party.leader, plan_launch(*first.kernel, *first.arguments, starts_, target_))
                  .first;
    const Launch& leader = found->second;
    return leader.variant.family == Variant::Map && !leader.variant.spills &&
           is_wide(nests_[i], for_thin_nests(leader, target_)) == leader.variant.wide;
  }

  bool can_ride(const Party& party, std::size_t i) {
    std::int64_t bytes = 64 + parameter_bytes(nests_[party.leader]) + parameter_bytes(nests_[i]);
    for (const std::size_t rider : party.riders) bytes += parameter_bytes(nests_[rider]);
    return is_thin_beside(nests_[i], nests_[party.leader], target_) &&
           nests_[i].kernel->code.size() <= kLongestRiderCode && party.riders.size() < kMostRiders &&
           bytes <= target_.parameter_bytes && can_lead(party, i);
  }

  std::span<const NestRef> nests_;
  std::span<const std::int64_t> starts_;
  const Target& target_;
  std::vector<Party> parties_;
  std::map<std::size_t, Launch> leaders_;
};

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

void add_followers(Launch& leader, std::span<const NestRef> nests, const Party& party,
                   std::span<const std::int64_t> starts, const Target& target) {
  std::size_t rank = nests[party.leader].arguments->extents.size();
  for (const std::size_t i : party.followers) rank = std::max(rank, nests[i].arguments->extents.size());
  Pass& pass = leader.passes[0];
  pass.parameters.push_back(
      {.stem = "own_groups", .value = index_value(pass.groups[0], leader.variant.wide)});
  for (const std::size_t i : party.followers) {
    leader.followers.push_back(plan_launch(*nests[i].kernel, *nests[i].arguments, starts, target, rank));
    pass.groups[0] += leader.followers.back().passes[0].groups[0];
  }
  leader.variant.follower_rank = leader.followers[0].variant.rank;
  leader.variant.has_table = true;
  leader.table = {follower_table(leader)};
}

void add_rider(Launch& leader, const NestRef& nest, std::span<const std::int64_t> starts,
               const Target& target) {
  const auto number = static_cast<int>(leader.riders.size());
  const Launch& rider =
      leader.riders.emplace_back(plan_launch(*nest.kernel, *nest.arguments, starts, target));
  leader.variant.riders.push_back({*nest.kernel, rider.variant.rank, nest.starts_stage});
  for (const BufferUse& use : rider.buffers) add_use(leader.buffers, use);
  Pass& pass = leader.passes[0];
  for (const Parameter& parameter : rider.passes[0].parameters)
    pass.parameters.emplace_back(parameter).rider = number;
  if (leader.variant.is_chain) return;
  pass.parameters.push_back({"rider_group", number, -1, index_value(pass.groups[0], leader.variant.wide)});
  pass.groups[0] += rider.passes[0].groups[0];
}

}  // namespace

bool have_equal_constants(const KernelArguments& a, const KernelArguments& b) {
  return std::ranges::equal(a.constants, b.constants, {}, &Scalar::bits, &Scalar::bits);
}

std::vector<Party> form_parties(std::span<const NestRef> nests, std::span<const std::int64_t> starts,
                                const Target& target) {
  return nests.size() == 1 ? std::vector<Party>(1) : PartyFormer(nests, starts, target).form();
}

Launch plan_party(std::span<const NestRef> nests, const Party& party, std::span<const std::int64_t> starts,
                  const Target& target) {
  const NestRef& first = nests[party.leader];
  Launch leader = plan_launch(*first.kernel, *first.arguments, starts,
                              party.is_chain ? for_thin_nests({}, target) : target);
  leader.variant.is_chain = party.is_chain;
  if (party.is_chain) leader.passes[0].groups[0] = 1;
  const Target thin = for_thin_nests(leader, target);
  if (!party.followers.empty()) add_followers(leader, nests, party, starts, thin);
  for (const std::size_t i : party.riders) add_rider(leader, nests[i], starts, thin);
  for (Launch& rider : leader.riders) rider.buffers = leader.buffers;
  for (Launch& follower : leader.followers) follower.buffers = leader.buffers;
  return leader;
}

std::vector<Parameter> follower_row(const Launch& follower, std::int64_t first_group) {
  std::vector<Parameter> row{
      {.stem = "first_group", .value = index_value(first_group, follower.variant.wide)}};
  std::ranges::copy_if(follower.passes[0].parameters, std::back_inserter(row),
                       [](const Parameter& each) { return !each.is_constant(); });
  return row;
}

}  // namespace omnum::emit
