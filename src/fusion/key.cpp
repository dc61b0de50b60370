// The writer and the reader of keys, which must agree word for word.
#include "fusion/key.h"

#include <algorithm>
#include <bit>

namespace omnum::fusion {
namespace {

using Word = std::uint64_t;

// The planner tells no higher counts apart.
constexpr int kMostCounted = 3;

struct Sizes {
  std::uint8_t rank, along, faults, times_computed;
  std::uint32_t inputs;
};

struct EdgeHead {
  VertexId vertex;
  std::uint16_t rank;
  DType dtype;
  std::uint8_t unused = 0;
};

// Numbers pointers from 1 as they are met.
class Numbering {
 public:
  std::uint8_t find(const void* pointer) const {
    const auto* const found = std::ranges::find(seen_, pointer);
    return found != seen_.end() ? static_cast<std::uint8_t>(found - seen_.begin() + 1) : 0;
  }
  // Those that come too late all get a number that `find` never gives.
  std::uint8_t add(const void* pointer) {
    if (pointer == nullptr) return 0;
    if (find(pointer) == 0 && seen_.size() < UINT8_MAX - 1) seen_.push_back(pointer);
    return find(pointer) != 0 ? find(pointer) : UINT8_MAX;
  }

 private:
  SmallVector<const void*, 4> seen_;
};

class Writer {
 public:
  Writer(Key& key, Batch& batch) : key_(key), batch_(batch), next_(key.storage.data()) {}

  void make_room(std::size_t words) {
    const std::size_t used = size();
    if (used + words <= key_.storage.size()) return;
    key_.storage.resize(2 * (used + words));
    next_ = key_.storage.data() + used;
  }
  std::size_t size() const { return next_ - key_.storage.data(); }

  template <class T> void put(const T& value) { *next_++ = std::bit_cast<Word>(value); }
  void put(const Dims& dims) {
    for (const std::int64_t each : dims) put(each);
  }

  void put_operation(const PendingOp& work) {
    const std::size_t rank = work.layout.rank();
    make_room(4 + 2 * rank * (1 + work.boxes.size()) + work.along.size() +
              work.inputs.size() * (1 + kMaxRank));
    put<OperationCode>(work);
    put(Sizes{static_cast<std::uint8_t>(rank), static_cast<std::uint8_t>(work.along.size()),
              static_cast<std::uint8_t>(work.fp_warning_mask.faults),
              static_cast<std::uint8_t>(std::min(work.times_computed, kMostCounted)),
              static_cast<std::uint32_t>(work.inputs.size())});
    put(work.fp_warning_mask.name);
    put(work.device);
    put(work.layout.shape);
    put(work.layout.strides);
    put(work.along);
    for (const Box& box : work.boxes) put(box.start), put(box.shape);
    for (const Input& input : work.inputs) {
      if (!input.node) {
        put(EdgeHead{kNoVertex, 0, input.dtype});
        key_.bindings.constants.push_back(input.constant);
        continue;
      }
      put(EdgeHead{batch_.note_read(*input.node), static_cast<std::uint16_t>(input.strides.size()),
                   input.dtype});
      put(input.strides);
      key_.bindings.offsets.push_back(input.offset);
    }
    if (work.kind != PendingOp::Lookup) return;
    key_.bindings.offsets.push_back(work.offset_range.begin);
    key_.bindings.offsets.push_back(work.offset_range.end);
  }

  // Stored nodes must be given before pending ones, which may be their buffers' next versions.
  void put_facts(const Node& node, Demand demand) {
    const auto outside = static_cast<int>(node.readers().size()) - node.mark.readers;
    VertexFacts facts{.demand = demand, .held = node.held(), .was_reused = node.was_reused};
    if (const PendingOp* const work = node.pending()) {
      facts.outside_readers = static_cast<std::uint8_t>(std::min(outside, kMostCounted));
      facts.has_unfusable_outside_reader =
          outside > 0 && std::ranges::any_of(node.readers(), [&](const Node* reader) {
            return !batch_.contains(*reader) && reader->pending()->is_opaque();
          });
      facts.target = anchors_.find(work->target);
      facts.stream = streams_.add(work->stream.get());
    } else {
      facts.outside_readers = !node.held() && outside > 0 ? 1 : 0;
      facts.anchor_of = anchors_.add(node.anchor_of());
    }
    put(facts);
    put(node.bytes());
  }

 private:
  Key& key_;
  Batch& batch_;
  Word* next_;
  Numbering anchors_, streams_;
};

class Reader {
 public:
  explicit Reader(std::span<const Word> words) : next_(words.data()) {}

  template <class T> T take() { return std::bit_cast<T>(*next_++); }
  Dims take_dims(std::size_t count) {
    Dims dims(count);
    for (std::int64_t& each : dims) each = take<std::int64_t>();
    return dims;
  }

  void take_operation(Vertex& vertex, const Bindings& bindings) {
    Operation& work = vertex.work;
    vertex.is_pending = true;
    static_cast<OperationCode&>(work) = take<OperationCode>();
    const auto sizes = take<Sizes>();
    work.times_computed = sizes.times_computed;
    work.fp_warning_mask = {sizes.faults, take<const char*>()};
    work.device = take<Device*>();
    work.layout.shape = take_dims(sizes.rank);
    work.layout.strides = take_dims(sizes.rank);
    work.along = take_dims(sizes.along);
    work.boxes.resize(work.kind == Operation::Pieces ? sizes.inputs : 0);
    for (Box& box : work.boxes) box = {take_dims(sizes.rank), take_dims(sizes.rank)};
    vertex.inputs.resize(sizes.inputs);
    for (Edge& edge : vertex.inputs) {
      const auto head = take<EdgeHead>();
      edge = {head.vertex, head.dtype, head.vertex == kNoVertex ? constants_++ : offsets_++};
      if (head.vertex != kNoVertex) edge.access = {bindings.offsets[edge.binding], take_dims(head.rank)};
    }
    if (work.kind == Operation::Lookup) offsets_ += 2;
    if (work.kind == Operation::Update) work.layout.offset = vertex.inputs[0].access.offset;
  }

  void take_facts(Vertex& vertex) {
    static_cast<VertexFacts&>(vertex) = take<VertexFacts>();
    vertex.bytes = take<std::int64_t>();
  }

 private:
  const Word* next_;
  Binding offsets_ = 1, constants_ = 0;
};

// Four lanes, so that the multiplications overlap.
Word hash_of(std::span<const Word> words) {
  constexpr Word kFactor = 0x9E3779B97F4A7C15;
  std::array<Word, 4> lanes{1, 2, 3, 4};
  for (; words.size() >= lanes.size(); words = words.subspan(lanes.size())) {
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = std::rotl((lanes[i] ^ words[i]) * kFactor, 29);
  }
  Word hash = 0;
  for (const std::span part : {std::span<const Word>(lanes), words}) {
    for (const Word word : part) hash = std::rotl((hash ^ word) * kFactor, 29);
  }
  return hash;
}

}  // namespace

void Key::describe(Batch& batch, const PlanningOptions& options) {
  bindings.offsets.assign(1, 0);
  bindings.constants.clear();
  Writer writer(*this, batch);
  const std::size_t pending = batch.pending().size();
  writer.make_room(5);
  writer.put(Word{options.max_depth});
  writer.put(Word{options.may_have_gpu ? 1U : 0U});
  writer.put(Word{options.reduces_on_gpu ? 1U : 0U});
  writer.put(options.cpu);
  writer.put(pending);
  for (std::size_t i = 0; i < pending; ++i) writer.put_operation(*batch.nodes()[i]->pending());
  writer.make_room(1 + 2 * batch.nodes().size());
  writer.put(batch.nodes().size());
  for (std::size_t i = batch.nodes().size(); i-- > 0;)
    writer.put_facts(*batch.nodes()[i], i < pending ? batch.demand_of(i) : Demand::None);
  size = writer.size();
  hash = hash_of(words());
}

Subgraph::Subgraph(std::span<const Word> key, Bindings values) : bindings(std::move(values)) {
  Reader reader(key);
  options = {static_cast<std::uint16_t>(reader.take<Word>()), reader.take<Word>() != 0,
             reader.take<Word>() != 0, reader.take<const Device*>()};
  vertices.resize(reader.take<std::size_t>());
  first_leaf = static_cast<VertexId>(vertices.size());
  for (Vertex& vertex : vertices) reader.take_operation(vertex, bindings);
  vertices.resize(reader.take<std::size_t>());
  for (std::size_t i = vertices.size(); i-- > 0;) reader.take_facts(vertices[i]);
  for (VertexId id = 0; id < first_leaf; ++id) {
    for (const Edge& input : vertices[id].inputs) {
      if (input.vertex != kNoVertex) vertices[input.vertex].readers.push_back(id);
    }
  }
}

}  // namespace omnum::fusion
