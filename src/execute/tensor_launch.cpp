#include "execute/tensor_launch.h"

#include <cstring>

#include "devices/registry.h"
#include "execute/arguments.h"
#include "execute/evaluate.h"
#include "execute/host_access.h"
#include "execute/kept_pointers.h"
#include "graph/node.h"
#include "runtime/host_allocator.h"
#include "runtime/trace.h"

namespace omnum::execute {
namespace {

// Each evaluation unlocks the graph, so all are looked at again until none needs one.
void make_ready(Lock& lock, std::span<const BufferUse> uses) {
  for (std::size_t i = 0; i < uses.size();) {
    Node& node = *uses[i].buffer->node();
    bool is_read_later = false;
    // Hazard: a user's kernel does not overtake pending readers.
    is_read_later |= uses[i].written && !node.readers().empty();
    if (node.pending() == nullptr && !is_read_later) {
      ++i;
      continue;
    }
    evaluate(lock, node.pending() != nullptr ? std::vector{&node} : lasting_readers(node), Reason::Read);
    i = 0;
  }
}

Stream& queue_of(const Locked& lock, UserStream* stream, Device& device) {
  return stream != nullptr ? stream->on(lock, device) : device.default_stream();
}

}  // namespace

Device& home_of(Buffer& buffer) {
  const Lock lock;
  if (!std::exchange(buffer.is_tensor, true) && buffer.named_device() != &devices::host_device())
    buffer.home = buffer.named_device();
  return buffer.home != nullptr ? *buffer.home : devices::host_device();
}

void launch_as_tensor(Buffer& buffer, Device& device, UserStream* stream) {
  Lock lock;
  buffer.is_tensor = true;
  buffer.home = &device == &devices::host_device() ? nullptr : &device;
  buffer.set_stream(stream != nullptr ? stream->shared_from_this() : nullptr);
  make_ready(lock, {{{&buffer, false}}});
}

BufferPtr transfer(const BufferPtr& source, Device& to, UserStream* stream) {
  const std::int64_t bytes = source->bytes();
  auto result = std::make_shared<Buffer>(bytes);
  Lock lock;
  make_ready(lock, {{{source.get(), false}}});
  Storage& from = source->node()->storage();
  const bool is_upload = !to.uses_host_memory();
  Device* const side =
      is_upload || from.is_on(nullptr) || !from.is_on(from.residence()) ? nullptr : from.residence();
  const MemoryPtr memory = to.allocate(bytes);
  Events after;
  const MemoryPtr contents = from.acquire(side, Intent::Read, after);
  EventPtr event;
  if (is_upload) {
    event = queue_of(lock, stream, to).upload(memory, contents, {bytes}, std::move(after));
    count_transfer(to, false, bytes);
  } else if (side != nullptr) {
    event = queue_of(lock, stream, *side).download(memory, contents, {bytes}, std::move(after));
    count_transfer(*side, true, bytes);
  } else {
    event = std::make_shared<LazyEvent>([=] { std::memcpy(memory->address(), contents->address(), bytes); },
                                        std::move(after));
  }
  from.note_use(side, Intent::Read, event);
  Storage storage(bytes, memory, is_upload ? &to : nullptr);
  storage.note_use(is_upload ? &to : nullptr, Intent::Write, event);
  result->set_node(make_recycled<Node>(bytes, std::move(storage)));
  if (is_upload) result->node()->touch();

  // The host has a part in the other copies, which a stream leaves to its thread.
  if (stream != nullptr) {
    if (!is_upload) stream->on(lock, devices::host_device()).mark({event});
    stream->note(lock, event, bytes);
  } else if (!is_upload) {
    lock.wait({event});
  }
  if (source->is_shared()) hand_back(lock, *source);
  return result;
}

void launch_foreign(const std::string& name, Device& device, UserStream* stream,
                    std::span<const BufferUse> uses, const Enqueue& enqueue) {
  Lock lock;
  make_ready(lock, uses);
  Arguments arguments(uses.size());
  for (const auto& [buffer, written] : uses) {
    Node& node = *buffer->node();
    arguments.append(node.storage(), written ? Intent::Write : Intent::Read);
    if (!device.uses_host_memory()) node.touch();
    if (buffer->lent_to != 0) note_unsettled(lock, *buffer);
    // Hazard: a user's kernel outdates the known range.
    if (written) node.known_range.reset();
    if (written && buffer->is_tensor)
      buffer->set_stream(stream != nullptr ? stream->shared_from_this() : nullptr);
  }
  const double start = trace::is_on ? trace::now() : 0;
  const EventPtr event = arguments.submit(device, stream, enqueue);
  if (start != 0) {
    lock.wait({event});
    trace::add({.kind = "kernel", .name = name, .device = device.name(), .start = start});
  }
  if (stream != nullptr) stream->note(lock, event, 0);
  for (const BufferUse& use : uses) {
    if (use.buffer->is_shared()) hand_back(lock, *use.buffer);
  }
}

}  // namespace omnum::execute
