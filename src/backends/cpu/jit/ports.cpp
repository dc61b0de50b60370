#include "backends/cpu/jit/ports.h"

#include <algorithm>
#include <numeric>

namespace omnum::cpu::jit {
namespace {

constexpr Type kOffset{};

int components_of(DType dtype) { return kind_of(dtype) == kComplex ? 2 : 1; }
bool has_known_strides(const Cursor& port) {
  return port.step.known != kAnyStride && port.within.known != kAnyStride;
}

}  // namespace

std::int64_t Turn::offset_of(const Cursor& port, int part, int lane) const {
  const int element = part * lanes_ + lane;
  return (element / group_ * port.step.known + element % group_ * port.within.known) *
         components_of(port.dtype);
}

Range Turn::span_of(const Cursor& port, int first_part, int parts) const {
  Range span{INT64_MAX, INT64_MIN};
  for (int lane = 0; lane < parts * lanes_; ++lane) {
    const std::int64_t offset = offset_of(port, first_part, lane);
    span = {std::min(span.begin, offset), std::max(span.end, offset + components_of(port.dtype))};
  }
  return span;
}

std::string Turn::moved(const std::string& pointer, const Value& bytes) {
  return bytes.name == "0" ? pointer
                           : b_.value({}, "getelementptr i8, ptr {}, {}", pointer, bytes.typed()).name;
}

std::string Turn::at_first(const Cursor& port) {
  if (port.is_invariant()) return port.start;
  std::string& pointer = firsts_[&port];
  if (pointer.empty()) pointer = moved(port.start, b_.binary("mul", first_, port.step.bytes));
  return pointer;
}

std::string Turn::pointer_to(const Cursor& port, std::int64_t offset) {
  return moved(at_first(port), integer(kOffset, offset * size_of(real_of(port.dtype))));
}

std::string Turn::pointer_to_lane(const Cursor& port, int part, int lane) {
  if (has_known_strides(port)) return pointer_to(port, offset_of(port, part, lane));
  const int element = part * lanes_ + lane;
  const std::string group = at_first(port);
  const std::string own = moved(group, b_.binary("mul", port.step.bytes, integer(kOffset, element / group_)));
  return moved(own, b_.binary("mul", port.within.bytes, integer(kOffset, element % group_)));
}

Value Turn::read(Type type, const std::string& pointer) {
  return b_.value(type, "load {}, ptr {}, align 1", type.text(), pointer);
}

Value Turn::read_masked(const Cursor& port) {
  const Type type = Type::of(port.dtype, lanes_);
  const std::string pointer = at_first(port);
  // Only a float can raise a flag, but an integer may be cast to one.
  const Value idle = b_.splat(read(type.scalar(), pointer), lanes_);
  const std::string callee = format("{} @llvm.masked.load.{}.p0", type.text(), type.suffix());
  b_.declare(format("{}(ptr, i32, {}, {})", callee, mask_.type.text(), type.text()));
  return b_.value(type, "call {}(ptr {}, i32 1, {}, {}) strictfp", callee, pointer, mask_.typed(),
                  idle.typed());
}

// The vectors lie within the elements of the turn: the last one overlaps the one before it.
Value Turn::read_by_vectors(const Cursor& port, int part, int component) {
  const Range span = span_of(port, 0, group_);
  std::vector<Value> sources(divide_up(span.end - span.begin, lanes_));
  std::vector<Pick> picks;
  for (int lane = 0; lane < lanes_; ++lane) {
    const std::int64_t offset = offset_of(port, part, lane) + component;
    const std::int64_t source = (offset - span.begin) / lanes_;
    const std::int64_t start = std::min(span.begin + source * lanes_, span.end - lanes_);
    Value& vector = vectors_[{&port, start}];
    if (!vector) vector = read(Type::of(port.dtype, lanes_), pointer_to(port, start));
    sources[source] = vector;
    picks.push_back({static_cast<int>(source), static_cast<int>(offset - start)});
  }
  return b_.permute(sources, picks);
}

Elements Turn::read_lanes(const Cursor& port, std::span<const std::string> pointers) {
  const Type type = Type::of(port.dtype, 0);
  const auto component = [&](int index) {
    std::vector<Value> scalars;
    for (const std::string& pointer : pointers)
      scalars.push_back(read(type, moved(pointer, integer(kOffset, index * type.bits / 8))));
    return scalars.size() == 1 ? b_.splat(scalars[0], lanes_) : b_.from_lanes(scalars);
  };
  return {component(0), components_of(port.dtype) == 2 ? component(1) : Value{}};
}

Elements Turn::load(const Cursor& port, int part) {
  const int components = components_of(port.dtype);
  if (port.is_uniform()) return read_lanes(port, {&port.start, 1});
  if (mask_) return {read_masked(port)};
  if (has_known_strides(port) && !port.is_invariant()) {
    const Range span = span_of(port, 0, group_);
    const std::int64_t length = span.end - span.begin;
    if (length >= lanes_ && length <= kMostShuffledStride * lanes_ * group_ * components)
      return {read_by_vectors(port, part, 0), components == 2 ? read_by_vectors(port, part, 1) : Value{}};
  }
  std::vector<std::string> pointers(lanes_);
  for (int lane = 0; lane < lanes_; ++lane) pointers[lane] = pointer_to_lane(port, part, lane);
  return read_lanes(port, pointers);
}

Value Turn::positions(const Cursor& port, int part) {
  std::vector<std::int64_t> indices(lanes_);
  std::vector<std::int64_t> columns(lanes_);
  for (int lane = 0; lane < lanes_; ++lane) {
    indices[lane] = (part * lanes_ + lane) / group_;
    columns[lane] = (part * lanes_ + lane) % group_;
  }
  Value from_first = b_.in(port.home, [&] {
    const Value along = b_.binary("mul", b_.splat(port.step.bytes, lanes_), integers(64, indices));
    return b_.binary("add", along,
                     b_.binary("mul", b_.splat(port.within.bytes, lanes_), integers(64, columns)));
  });
  if (mask_) from_first = b_.select(mask_, from_first, integer(from_first.type, 0));
  const Value first = b_.value(kOffset, "ptrtoint ptr {} to i64", at_first(port));
  return b_.binary("add", b_.splat(first, lanes_), from_first);
}

// Lane by lane: with Intel's present microcode, that is quicker than its gather instruction.
Elements Turn::look_up(const Cursor& port, int part, const Value& offsets) {
  std::vector<std::string> pointers(lanes_);
  for (int lane = 0; lane < lanes_; ++lane) {
    const Value bytes = b_.binary("mul", b_.lane(offsets, lane), integer(kOffset, size_of(port.dtype)));
    pointers[lane] = moved(pointer_to_lane(port, part, lane), bytes);
  }
  return read_lanes(port, pointers);
}

void Turn::write_vector(const std::string& pointer, const Value& vector, int streamed_alignment) {
  if (mask_) {
    const std::string callee = format("void @llvm.masked.store.{}.p0", vector.type.suffix());
    b_.declare(format("{}({}, ptr, i32, {})", callee, vector.type.text(), mask_.type.text()));
    b_.line("call {}({}, ptr {}, i32 1, {}) strictfp", callee, vector.typed(), pointer, mask_.typed());
  } else if (streamed_alignment != 0) {
    b_.line("store {}, ptr {}, align {}, !nontemporal !{i32 1}", vector.typed(), pointer, streamed_alignment);
  } else {
    b_.line("store {}, ptr {}, align 1", vector.typed(), pointer);
  }
}

void Turn::store(const Cursor& port, int part, const Elements& elements, int streamed_alignment) {
  const int components = components_of(port.dtype);
  const std::vector<Value> sources{elements.re, elements.im};
  const Range span = has_known_strides(port) ? span_of(port, part, 1) : Range{};
  if (span.end - span.begin == std::int64_t{lanes_} * components) {
    std::vector<Pick> picks(span.end - span.begin);
    for (int lane = 0; lane < lanes_; ++lane) {
      for (int component = 0; component < components; ++component)
        picks[offset_of(port, part, lane) - span.begin + component] = {component, lane};
    }
    for (std::int64_t done = 0; done < std::ssize(picks); done += lanes_) {
      const Value vector = b_.permute(sources, std::span(picks).subspan(done, lanes_));
      write_vector(pointer_to(port, span.begin + done), vector, streamed_alignment);
    }
    return;
  }
  for (int lane = 0; lane < lanes_; ++lane) {
    const std::string pointer = pointer_to_lane(port, part, lane);
    for (int component = 0; component < components; ++component) {
      const Value scalar = b_.lane(sources[component], lane);
      b_.line("store {}, ptr {}, align 1", scalar.typed(),
              moved(pointer, integer(kOffset, component * scalar.type.bits / 8)));
    }
  }
}

Value Turn::column(std::span<const Value> parts, int column) {
  std::vector<Pick> picks(lanes_);
  for (int lane = 0; lane < lanes_; ++lane)
    picks[lane] = {(lane * group_ + column) / lanes_, (lane * group_ + column) % lanes_};
  return b_.permute(parts, picks);
}

}  // namespace omnum::cpu::jit
