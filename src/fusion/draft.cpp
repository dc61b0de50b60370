#include "fusion/draft.h"

#include "fusion/in_place.h"
#include "fusion/materialize.h"
#include "ir/error.h"

namespace omnum::fusion {
namespace {

// Of one assignment. Concatenations along three axes, each of three pieces, make 27.
constexpr std::size_t kMaxNests = 32;
// A concatenation of more pieces has a nest for each.
constexpr std::size_t kMaxSharingPieces = 12;

// Assignments of one shape, which share their loops.
using Part = std::vector<Assignment>;

// The target's axes in memory order, so that the last is a row.
Assignment in_memory_order(const Assignment& given) {
  Assignment sorted = given;
  Layout& target = sorted.target.layout;
  target.shape = target.strides = sorted.source.access.strides = {};
  for (const std::int64_t axis : axes_by_stride(given.target.layout)) {
    if (given.target.layout.shape[axis] == 1) continue;
    target.shape.push_back(given.target.layout.shape[axis]);
    target.strides.push_back(given.target.layout.strides[axis]);
    sorted.source.access.strides.push_back(given.source.access.strides[axis]);
  }
  return sorted;
}

// Shortens the part, and returns the rest.
Part split(Part& part, const Cut& cut) {
  Part rest = part;
  for (Assignment& each : part) each.target.layout.shape[cut.axis] = cut.position;
  for (Assignment& each : rest) {
    each.target.layout.shape[cut.axis] -= cut.position;
    each.target.layout.offset += cut.position * each.target.layout.strides[cut.axis];
    each.source.access.offset += cut.position * each.source.access.strides[cut.axis];
  }
  return rest;
}

class Drafter {
 public:
  Drafter(const Subgraph& graph, std::vector<VertexId> roots) : graph_(graph) {
    draft_.roots = std::move(roots);
    draft_.ends = graph.ending_with(draft_.roots);
  }

  Draft make() {
    graph_[draft_.roots[0]].work.is_opaque() ? draft_opaque(draft_.roots[0]) : draft_nests();
    return std::move(draft_);
  }

 private:
  void require(VertexId vertex, const char* why) { draft_.must_materialize.push_back({vertex, why}); }
  bool is_root(VertexId id) const { return std::ranges::binary_search(draft_.roots, id); }

  Assignment copy_of(VertexId output, VertexId source, const Layout& elements) const {
    return in_memory_order({output,
                            {elements},
                            {source, graph_[output].work.dtype, 0, {elements.offset, elements.strides}},
                            output});
  }

  void draft_opaque(VertexId root) {
    const Vertex& vertex = graph_[root];
    draft_.computed = {root};
    draft_.outputs = {{.vertex = root}};
    for (const Edge& input : vertex.inputs) {
      if (graph_[input.vertex].is_pending) require(input.vertex, "a product or a routine reads it");
    }
    if (!draft_.is_ready() || !vertex.work.updates()) return;
    draft_.outputs[0].donor = vertex.inputs[0].vertex;
    // Hazard: a scatter does not overtake pending readers.
    require_readers(vertex.inputs[0].vertex, root);
  }

  // Those that must outlive `writer`, which overwrites `old`. Their temporaries stay fused.
  void require_readers(VertexId old, VertexId writer) {
    std::vector<VertexId> reached{old};
    for (std::size_t i = 0; i < reached.size(); ++i) {
      for (const VertexId id : graph_[reached[i]].readers) {
        if (is_root(id) || draft_.ends[id] || std::ranges::count(reached, id) != 0) continue;
        const Vertex& reader = graph_[id];
        const bool lasts =
            reader.held || reader.why_stored != nullptr || reader.outside_readers > 0 ||
            std::ranges::any_of(reader.readers, [&](VertexId later) { return later > writer; });
        lasts ? require(id, "it reads memory that is about to be overwritten") : reached.push_back(id);
      }
    }
  }

  // Successive Updates of one buffer make one output, if they write either the same elements or different ones.
  void add_writes(Output& output) {
    const Vertex& last = graph_[output.vertex];
    std::int64_t elements = 0;
    for (VertexId id = output.vertex;; id = output.base) {
      const Vertex& update = graph_[id];
      const BoundLayout region{update.work.layout, update.inputs[0].binding};
      const auto same = std::ranges::find_if(output.regions, [&](const BoundLayout& later) {
        return same_elements(later.layout, region.layout);
      });
      const auto is_apart = [&](const BoundLayout& later) {
        return draft_.guards.are_apart(graph_.bindings, later, region);
      };
      if (same != output.regions.end()) {
        // Hazard: a write is left out only while a later one has the same elements.
        draft_.guards.keep_distance(graph_.bindings, same->binding, region.binding);
      } else {
        // Hazard: writes that share a launch do not overlap.
        draft_.is_impossible |= !std::ranges::all_of(output.regions, is_apart);
        output.regions.push_back(region);
        elements += region.layout.size();
        assignments_.push_back(in_memory_order({output.vertex, region, update.inputs[1], id}));
      }
      output.base = update.inputs[0].vertex;
      const Operation& before = graph_[output.base].work;
      if (!is_root(output.base) || before.kind != Operation::Update || before.dtype != last.work.dtype ||
          !draft_.ends[output.base])
        break;
    }
    output.replaces_all = !last.work.must_stay && elements * size_of(last.work.dtype) == last.bytes;
  }

  void add_output(VertexId root) {
    const Operation& work = graph_[root].work;
    Output& output = draft_.outputs.emplace_back(Output{.vertex = root});
    if (work.kind == Operation::Update) return add_writes(output);
    if (work.kind != Operation::Pieces) return assignments_.push_back(copy_of(root, root, work.layout));
    for (const Box& box : work.boxes) {
      Layout elements{0, box.shape, work.layout.strides};
      for (std::size_t axis = 0; axis < box.start.size(); ++axis)
        elements.offset += box.start[axis] * elements.strides[axis];
      assignments_.push_back(copy_of(root, root, elements));
    }
  }

  void add_nests(Part whole) {
    std::size_t count = 0;
    for (std::vector<Part> parts{std::move(whole)}; !parts.empty() && draft_.is_ready();) {
      Part part = std::move(parts.back());
      parts.pop_back();
      Nest nest = fuse(graph_, draft_.roots, part, count + parts.size() < kMaxNests);
      draft_.must_materialize = nest.must_materialize;
      if (nest.cut) {
        parts.push_back(split(part, *nest.cut));
        parts.push_back(std::move(part));
      } else {
        draft_.nests.push_back(std::move(nest));
        ++count;
      }
    }
  }

  // A write whose elements a later root's nest computes anyway is stored from there.
  bool store_on_the_way(const Assignment& assignment) {
    const bool is_update = graph_[assignment.writer].work.kind == Operation::Update;
    for (Nest& nest : draft_.nests) {
      for (const Visit& visit : nest.visits) {
        if (visit.vertex != assignment.writer || !is_whole(graph_, nest, visit)) continue;
        nest.stores.insert(nest.stores.begin(),
                           {assignment.output, visit.result, visit.access, is_update ? visit.binding : 0});
        return true;
      }
    }
    return false;
  }

  // The newest root's loops lead. The others must have the same, or be computed on the way.
  void add_all_nests() {
    const VertexId leader = draft_.roots.back();
    const Dims shape = std::ranges::find(assignments_, leader, &Assignment::output)->target.layout.shape;
    const bool shares_loops = pieces_share_loops(graph_[leader].work);
    Part shared;
    Part others;
    for (Assignment& each : assignments_)
      (shares_loops && each.target.layout.shape == shape ? shared : others).push_back(std::move(each));
    std::ranges::stable_sort(shared, {}, &Assignment::writer);
    if (!shared.empty()) add_nests(std::move(shared));
    for (const Assignment& each : others) {
      if (each.output == leader) add_nests({each});
    }
    for (const Assignment& each : others) {
      if (each.output == leader || !draft_.is_ready()) continue;
      draft_.is_impossible = graph_[each.writer].work.kind == Operation::Pieces || !store_on_the_way(each);
    }
  }

  void settle_outputs() {
    if (!draft_.is_ready()) return;
    std::vector<VertexId>& computed = draft_.computed = draft_.roots;
    for (const Nest& nest : draft_.nests) {
      for (const Visit& visit : nest.visits) {
        if (!visit.loaded) computed.push_back(visit.vertex);
      }
    }
    std::ranges::sort(computed);
    computed.erase(std::unique(computed.begin(), computed.end()), computed.end());
    choose_side_outputs(graph_, draft_);
    draft_.ends = graph_.ending_with(draft_.stored());
  }

  bool may_move(const Output& output) const {
    const Vertex& vertex = graph_[output.vertex];
    return output.regions.size() == 1 && vertex.work.may_move(vertex.bytes);
  }

  // The launch then writes the whole buffer, to new memory.
  void copy_the_rest(std::size_t index) {
    const Output output = draft_.outputs[index];
    const Vertex& vertex = graph_[output.vertex];
    // Hazard: the elements that a write leaves alone follow from its offset.
    draft_.guards.keep_distance(graph_.bindings, output.regions[0].binding);
    for (const Layout& rest : complement(output.regions[0].layout, vertex.bytes / size_of(vertex.work.dtype)))
      add_nests({copy_of(output.vertex, output.base, rest)});
    draft_.outputs[index].replaces_all = true;
    settle_outputs();
  }

  // Each Update is done in place, or else moves, or else has to wait.
  void place_updates() {
    for (std::size_t i = 0; i < draft_.outputs.size() && draft_.is_ready();) {
      Output& output = draft_.outputs[i++];
      output.donor = kNoVertex;
      if (output.base == kNoVertex || output.replaces_all) continue;
      const bool is_stored = !graph_[output.base].is_pending;
      const bool overlaps = is_stored && would_clobber(graph_, draft_, output, output.base);
      bool in_place = is_stored;
      // Hazard: a write does not overtake its own reads.
      in_place &= !overlaps;
      // Hazard: a write does not overtake pending readers.
      in_place &= static_cast<bool>(draft_.ends[output.base]);
      if (in_place) {
        output.donor = output.base;
      } else if (may_move(output)) {
        copy_the_rest(i - 1);
        i = 0;  // The copy may read what another output overwrites.
      } else if (overlaps && draft_.roots.size() == 1) {
        require(graph_[output.vertex].inputs[1].vertex, "it is assigned to memory that it reads");
      } else {
        if (!overlaps) require_readers(output.base, draft_.roots[0]);
        draft_.is_impossible = draft_.must_materialize.empty();
      }
    }
  }

  void draft_nests() {
    for (const VertexId root : draft_.roots) {
      if (root == draft_.roots.back() || !draft_.ends[root]) add_output(root);
    }
    for (const Output& output : draft_.outputs) {
      if (output.base != kNoVertex && graph_[output.base].is_pending && !output.replaces_all &&
          !may_move(output))
        require(output.base, "part of it is overwritten");
    }
    if (draft_.is_ready()) add_all_nests();
    settle_outputs();
    place_updates();
    if (!draft_.is_ready()) return;
    choose_donors(graph_, draft_);
    for (const Nest& nest : draft_.nests) draft_.guards.add(nest.guards);
  }

  const Subgraph& graph_;
  Draft draft_;
  std::vector<Assignment> assignments_;
};

}  // namespace

std::vector<VertexId> Draft::stored() const {
  std::vector<VertexId> all = roots;
  for (const Output& output : outputs) {
    if (output.is_side) all.push_back(output.vertex);
  }
  return all;
}

bool pieces_share_loops(const Operation& work) {
  return work.boxes.size() <= kMaxSharingPieces &&
         std::ranges::all_of(work.boxes, [&](const Box& box) { return box.shape == work.boxes[0].shape; });
}

Draft draft_launch(const Subgraph& graph, std::vector<VertexId> roots) {
  Draft draft = Drafter(graph, std::move(roots)).make();
  ensure(!draft.is_impossible || draft.roots.size() > 1, "a write has a reader that its batch lacks");
  return draft;
}

}  // namespace omnum::fusion
