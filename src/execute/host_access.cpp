#include "execute/host_access.h"

#include "devices/registry.h"
#include "devices/startup.h"
#include "execute/evaluate.h"
#include "ir/error.h"
#include "placement/ledger.h"
#include "placement/placement.h"
#include "runtime/host_allocator.h"

namespace omnum::execute {
namespace {

// A smaller buffer crosses the bus in about the time of a round trip.
constexpr std::int64_t kLeastSplitBytes = 128 << 10;
// The exported parts of a buffer are joined into one when there are more.
constexpr std::size_t kMostExportedPieces = 16;
// Once a program has read one element from a device, it often wants its neighbours too: those within so many bytes.
constexpr std::int64_t kNeighbourhood = 8 << 10;
// A read looks past so many pending writes to other elements.
constexpr int kMostWritesPassed = 12;

// Runs the node if it is pending, and else for a write its readers. False if there was nothing to run.
bool run_blockers(Lock& lock, Node& node, Intent intent, Reason reason) {
  if (node.pending() != nullptr) return evaluate(lock, node, reason), true;
  if (intent == Intent::Read || node.readers().empty()) return false;
  return evaluate(lock, lasting_readers(node), reason), true;
}

// As `reach_on_host`, but in the anchor's memory if there is one.
std::byte* reach_at_anchor(Lock& lock, Buffer& buffer, Intent intent, const ByteRanges& part) {
  const auto is_anchored = [&] {
    return buffer.anchor() == nullptr || buffer.anchor() == buffer.node().get();
  };
  while (true) {
    if (is_anchored()) {
      std::byte* const address = reach_on_host(lock, buffer, intent, Reason::Export, part);
      // Another thread may have written meanwhile.
      if (is_anchored()) return address;
    } else if (!run_blockers(lock, *buffer.node(), Intent::Read, Reason::Export) &&
               !run_blockers(lock, *buffer.anchor(), Intent::Write, Reason::Export)) {
      buffer.node()->storage().take_host_memory(buffer.anchor()->storage());
      buffer.set_anchor(buffer.node());
    }
  }
}

// The stored version on a device that has the element's value, if the writes that are pending leave it alone. They can
// then share a launch with those that follow. Else the node itself.
Node& version_with(Node& node, DType dtype, std::int64_t offset) {
  Node* version = &node;
  for (int i = 0; i < kMostWritesPassed && version->pending() != nullptr; ++i) {
    const PendingOp& work = *version->pending();
    if (work.kind != PendingOp::Update || work.dtype != dtype) break;
    // Hazard: a read of an element does not overtake a write to it.
    if (may_overlap(work.layout, {offset, {}, {}})) break;
    version = work.inputs[0].node.get();
  }
  return version->pending() == nullptr && !version->storage().is_on(nullptr) ? *version : node;
}

std::optional<Scalar> element_if_ready(const Locked& lock, const Buffer& buffer, DType dtype,
                                       std::int64_t byte) {
  const std::byte* const address = buffer.host_if_ready(Intent::Read);
  if (address == nullptr) return std::nullopt;
  if (buffer.has_node() && buffer.node()->shadow.is_away)
    placement::ledger(lock).note_element_read(*buffer.node(), byte, kNeighbourhood);
  return Scalar::load(dtype, address + byte);
}

}  // namespace

ByteRanges reachable_through(const View& view) {
  const std::int64_t all = view.buffer->bytes();
  if (all < kLeastSplitBytes) return ByteRanges::all();
  const Range own = in_bytes(reach(view.layout), view.dtype);
  return 2 * (own.end - own.begin) < all ? ByteRanges(own) : ByteRanges::all();
}

std::byte* reach_on_host(Lock& lock, const Buffer& buffer, Intent intent, Reason reason,
                         const ByteRanges& part) {
  while (true) {
    if (std::byte* address = buffer.host_if_ready(intent, part)) return address;
    // The export of a small part is no reason to compute the whole on the host.
    if (run_blockers(lock, *buffer.node(), intent,
                     reason == Reason::Export && !part.is_all() ? Reason::Read : reason))
      continue;
    Events after;
    const placement::GpuTimer timer(lock, !buffer.node()->storage().is_on(nullptr));
    buffer.node()->storage().acquire(nullptr, intent, after, part);
    lock.wait(after, reason);
  }
}

MemoryPtr settle_on(Lock& lock, const Buffer& buffer, Device& device, Reason reason) {
  while (true) {
    const NodePtr& node = buffer.node();
    if (run_blockers(lock, *node, Intent::Write, reason)) continue;
    const std::weak_ptr<Node> settled = node;
    Events after;
    MemoryPtr memory = node->storage().acquire(&device, Intent::Write, after);
    node->storage().trust_only(device);
    node->known_range.reset();
    lock.wait(after);
    if (settled.lock() == node && node->readers().empty() && !node->storage().is_on(nullptr)) return memory;
  }
}

void hand_back(Lock& lock, const Buffer& buffer) {
  if (Device* const device = buffer.shared_device()) {
    settle_on(lock, buffer, *device, Reason::SharedMemory);
  } else {
    reach_on_host(lock, buffer, Intent::Write, Reason::SharedMemory, buffer.exported());
    placement::ledger(lock).note_host_use(*buffer.node(), Intent::Write,
                                          buffer.exported().count(buffer.bytes()));
  }
}

void hand_back(std::span<const BufferPtr> buffers) {
  Lock lock;
  std::vector<Node*> goals;
  for (const BufferPtr& buffer : buffers) {
    for (Node* reader : lasting_readers(*buffer->node())) {
      if (std::ranges::count(goals, reader) == 0) goals.push_back(reader);
    }
  }
  if (!goals.empty()) evaluate(lock, goals, Reason::SharedMemory);
  for (const BufferPtr& buffer : buffers) hand_back(lock, *buffer);
}

void store(const Buffer& buffer) {
  Lock lock;
  while (buffer.host_if_ready(Intent::Read) == nullptr &&
         run_blockers(lock, *buffer.node(), Intent::Read, Reason::Read)) {
  }
}

Export::Export(BufferPtr buffer, Intent intent, ByteRanges part)
    : buffer_(std::move(buffer)), part_(std::move(part)) {
  Lock lock;
  buffer_->node();  // The contents of a tiny buffer move when it gets its node.
  std::byte* const address =
      buffer_->shared_device() == nullptr ? reach_at_anchor(lock, *buffer_, intent, part_) : nullptr;
  if (Device* const device = buffer_->shared_device()) {
    const MemoryPtr memory = settle_on(lock, *buffer_, *device, Reason::Export);
    snapshot_ = allocate_host(buffer_->bytes());
    lock.wait({device->default_stream().download(snapshot_, memory, {buffer_->bytes()}, {})});
    count_transfer(*device, true, buffer_->bytes());
    return;
  }
  buffer_->address_ = address;
  if (buffer_->extras_) buffer_->extras_->shared_device = nullptr;
  if (part_.is_all()) buffer_->node()->seconds_lost = 0;
  placement::ledger(lock).note_host_use(*buffer_->node(), intent, part_.count(buffer_->bytes()));
  note_part();
  ++buffer_->sharers_;
}

void Export::note_part() {
  const bool is_reached_already = buffer_->may_change_unseen();
  if (!buffer_->extras_ && (is_reached_already || part_.is_all())) return;
  ByteRanges& exported = buffer_->extras().exported;
  if (!is_reached_already) exported = {};
  exported.add(part_);
  if (exported.pieces() > kMostExportedPieces) exported = ByteRanges(exported.hull());
}

void Export::widen() {
  if (snapshot_ || part_.is_all()) return;
  Lock lock;
  reach_on_host(lock, *buffer_, Intent::Write, Reason::Export);
  part_ = ByteRanges::all();
  note_part();
}

Export::~Export() {
  if (!snapshot_) --buffer_->sharers_;
}

void Export::write_back() {
  Lock lock;
  Device& device = *buffer_->extras().shared_device;
  const MemoryPtr memory = settle_on(lock, *buffer_, device, Reason::Export);
  lock.wait({device.default_stream().upload(memory, snapshot_, {buffer_->bytes()}, {})});
  count_transfer(device, false, buffer_->bytes());
}

void Export::hand_out() {
  if (snapshot_) return;
  Lock lock;
  reach_on_host(lock, *buffer_, Intent::Write, Reason::Export, part_);
  // Hazard: memory that was exported stays with its buffer.
  buffer_->set_anchor(buffer_->node());
}

void Export::make_permanent() {
  if (snapshot_)
    throw InvalidArgument("the array is shared on a device, so it has no host address: copy it first");
  widen();
  hand_out();
  buffer_->sharers_ |= Buffer::kForever;
}

Device& likely_device_of(const Buffer& buffer) {
  const Lock lock;
  const bool is_pending = buffer.node()->pending() != nullptr;
  if (Device* const named = buffer.named_device();
      named != nullptr && (is_pending || !named->uses_host_memory() || buffer.home != nullptr))
    return *named;
  Device* const gpu =
      is_pending ? placement::likely_gpu(lock, nullptr) : buffer.node()->storage().residence();
  return gpu != nullptr ? *gpu : devices::host_device();
}

Device& device_of(const Buffer& buffer) {
  for (Lock lock; buffer.named_device() == nullptr && buffer.node()->pending() != nullptr &&
                  devices::may_have_gpu(lock);)
    evaluate(lock, *buffer.node(), Reason::Read);
  return likely_device_of(buffer);
}

bool is_lost(const Buffer& buffer) {
  if (const Lock lock; buffer.bytes() == 0 || buffer.node()->pending() != nullptr ||
                       buffer.node()->storage().residence() == nullptr)
    return false;
  try {
    // The host may have a part of it.
    for (const std::int64_t byte : {std::int64_t{0}, buffer.bytes() / 2, buffer.bytes() - 1})
      read_element(buffer, DType::U8, byte);
    return false;
  } catch (const std::runtime_error&) {
    return true;
  }
}

std::optional<Scalar> element_if_ready(const Buffer& buffer, DType dtype, std::int64_t offset) {
  return element_if_ready(Lock(), buffer, dtype, offset * size_of(dtype));
}

Scalar read_element(const Buffer& buffer, DType dtype, std::int64_t offset) {
  const Range bytes = in_bytes({offset, offset + 1}, dtype);
  Lock lock;
  while (true) {
    if (const std::optional<Scalar> value = element_if_ready(lock, buffer, dtype, bytes.begin)) return *value;
    Node& node = version_with(*buffer.node(), dtype, offset);
    if (run_blockers(lock, node, Intent::Read, Reason::Read)) continue;
    Storage& storage = node.storage();
    Events after;
    const placement::GpuTimer timer(lock, !storage.is_on(nullptr));
    const bool is_first = node.small_uses++ == 0 || buffer.is_shared();
    if (const MemoryPtr alone = is_first ? storage.fetch_part(bytes, after) : nullptr) {
      lock.wait(after);
      return Scalar::load(dtype, alone->address());
    }
    if (!buffer.is_shared() && placement::repays_fetching(node.small_uses, node.bytes())) {
      return Scalar::load(dtype, reach_on_host(lock, buffer, Intent::Read, Reason::Read) + bytes.begin);
    }
    if (const std::byte* address = storage.host_if_ready(Intent::Read, ByteRanges(bytes)))
      return Scalar::load(dtype, address + bytes.begin);
    storage.acquire(nullptr, Intent::Read, after,
                    ByteRanges({bytes.begin - kNeighbourhood, bytes.end + kNeighbourhood}));
    lock.wait(after, Reason::Read);
  }
}

}  // namespace omnum::execute
