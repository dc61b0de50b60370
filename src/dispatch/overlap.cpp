#include "dispatch/overlap.h"

namespace omnum::dispatch {

Overlap overlap_of(const Source& source, const View& target) {
  if (source.view == nullptr || !may_share_memory(*source.view, target)) return Overlap::None;
  if (source.view == &target) return Overlap::Exact;
  const auto address = [](const View& view) {
    return reinterpret_cast<std::intptr_t>(view.buffer->shared_address());
  };
  const std::int64_t distance =
      source.view->buffer == target.buffer ? 0 : address(*source.view) - address(target);
  const std::int64_t size = size_of(source.view->dtype);
  Layout read{source.view->layout.offset, target.shape(), source.strides};
  if (size != size_of(target.dtype) || distance % size != 0) {
    const Range a = reach(read);
    const Range b = reach(target.layout);
    const bool meet = Range{a.begin * size + distance, a.end * size + distance}.intersects(
        {b.begin * size_of(target.dtype), b.end * size_of(target.dtype)});
    return meet ? Overlap::Partial : Overlap::None;
  }
  read.offset += distance / size;
  if (same_elements(read, target.layout)) return Overlap::Exact;
  return may_overlap(read, target.layout) ? Overlap::Partial : Overlap::None;
}

}  // namespace omnum::dispatch
