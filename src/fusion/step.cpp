#include "fusion/step.h"

namespace omnum::fusion {
namespace {

// The buffer that holds a stored vertex, which may be an earlier nest's output.
std::uint16_t buffer_of(Step& step, VertexId vertex) {
  auto found = std::ranges::find_if(step.buffers, [&](const PlannedBuffer& buffer) {
    return buffer.output == vertex || buffer.input == vertex;
  });
  if (found == step.buffers.end()) found = step.buffers.insert(found, {.input = vertex});
  return static_cast<std::uint16_t>(found - step.buffers.begin());
}

// Sharing a subexpression, or leaving a write out, leaves instructions that nothing uses.
PlannedNest without_dead_code(Nest& nest) {
  const std::vector<Instruction>& code = nest.kernel.code;
  std::vector<bool> is_used(code.size());
  for (const NestStore& store : nest.stores) is_used[store.value] = true;
  for (std::size_t id = code.size(); id-- > 0;) {
    for (std::size_t i = 0; is_used[id] && i < code[id].arity(); ++i) is_used[code[id].operands[i]] = true;
  }
  PlannedNest planned{
      {.rank = nest.kernel.rank, .reduced = nest.kernel.reduced, .fast_math = nest.kernel.fast_math},
      {.extents = nest.arguments.extents}};
  std::vector<Register> renamed(code.size());
  const std::size_t accesses = nest.sources.size() + nest.stores.size();
  planned.kernel.code.reserve(code.size());
  planned.kernel.buffer_of_access.reserve(accesses);
  planned.arguments.fp_warning_masks.reserve(code.size());
  planned.arguments.accesses.reserve(accesses);
  planned.sources.reserve(accesses);
  for (std::size_t id = 0; id < code.size(); ++id) {
    if (!is_used[id]) continue;
    renamed[id] = static_cast<Register>(planned.kernel.code.size());
    Instruction& instruction = planned.kernel.code.emplace_back(code[id]);
    planned.arguments.fp_warning_masks.push_back(nest.arguments.fp_warning_masks[id]);
    for (std::size_t i = 0; i < instruction.arity(); ++i)
      instruction.operands[i] = renamed[instruction.operands[i]];
    if (instruction.code == Code::Constant) {
      planned.constants.push_back(nest.constants[instruction.slot]);
      instruction.slot = static_cast<std::uint16_t>(planned.constants.size() - 1);
    } else if (instruction.reads_memory() || instruction.code == Code::Index) {
      planned.sources.push_back(nest.sources[instruction.slot]);
      planned.arguments.accesses.push_back(std::move(nest.arguments.accesses[instruction.slot]));
      instruction.slot = static_cast<std::uint16_t>(planned.sources.size() - 1);
    }
  }
  for (NestStore& store : nest.stores) {
    planned.kernel.stores.push_back(
        {renamed[store.value], static_cast<std::uint16_t>(planned.sources.size())});
    planned.sources.push_back({store.output, store.binding});
    planned.arguments.accesses.push_back(std::move(store.access));
  }
  planned.arguments.constants.resize(planned.constants.size());
  return planned;
}

void note_recomputed(const Subgraph& graph, const Draft& draft, Step& step) {
  for (const VertexId id : draft.computed) {
    if (draft.ends[id] || draft.output_of(id) != nullptr) continue;
    const auto has_all = [&](const Nest& nest) {
      return std::ranges::any_of(nest.visits, [&](const Visit& visit) {
        return visit.vertex == id && visit.elements >= graph[id].work.layout.size();
      });
    };
    step.recomputed.push_back({id, std::ranges::any_of(draft.nests, has_all)});
  }
}

}  // namespace

void add_to_step(const Subgraph& graph, Draft& draft, Step& step) {
  const std::size_t first = step.nests.size();
  // Nothing may be noted on a vertex that the later nests have ended.
  std::erase_if(step.recomputed, [&](const Step::Recomputed& each) { return draft.ends[each.vertex]; });
  note_recomputed(graph, draft, step);
  step.computed.insert(step.computed.end(), draft.computed.begin(), draft.computed.end());
  std::ranges::sort(step.computed);

  // An opaque root's buffers are its inputs in order, with the one that it writes last.
  if (const Vertex& root = graph[draft.roots[0]]; root.work.is_opaque()) {
    for (const Edge& input : std::span(root.inputs).subspan(root.work.updates() ? 1 : 0))
      step.buffers.push_back({.input = input.vertex});
    step.buffers.push_back({draft.outputs[0].donor, draft.roots[0]});
    return;
  }
  for (Nest& nest : draft.nests) {
    PlannedNest& planned = step.nests.emplace_back(without_dead_code(nest));
    const std::size_t loads = planned.sources.size() - planned.kernel.stores.size();
    for (const AccessSource& source : std::span(planned.sources).first(loads))
      planned.kernel.buffer_of_access.push_back(source.vertex != kNoVertex ? buffer_of(step, source.vertex)
                                                                           : 0);
  }
  for (const Output& output : draft.outputs) {
    PlannedBuffer& buffer =
        output.donor != kNoVertex ? step.buffers[buffer_of(step, output.donor)] : step.buffers.emplace_back();
    buffer.output = output.vertex;
    buffer.is_side = output.is_side;
  }
  for (PlannedNest& nest : std::span(step.nests).subspan(first)) {
    for (const Store& store : nest.kernel.stores)
      nest.kernel.buffer_of_access.push_back(buffer_of(step, nest.sources[store.access].vertex));
    simplify_loops(nest.kernel, nest.arguments);
    for (std::size_t i = 0; i < nest.sources.size(); ++i)
      nest.arguments.accesses[i].offset -= graph.bindings.offsets[nest.sources[i].binding];
    step.size += product(nest.arguments.extents);
  }
  step.nests[first].follows = first > 0;
}

}  // namespace omnum::fusion
