#include "array/signature.h"

#include <algorithm>
#include <bit>

#include "array/promotion.h"

namespace omnum::array {
namespace {

// Few of a loop's signatures then share an entry. Each takes under 1 KB, from its first use on.
constexpr int kHashBits = 9;
// In a key it stands for the length of vectors, so that a loop whose lengths change, as over a triangle, still has hits.
constexpr std::int64_t kAnyLength = -1;

// The greatest length, if there are only vectors and scalars, and it is over 1. Else 0.
std::int64_t length_of_vectors(std::span<const Array* const> arrays) {
  std::int64_t length = 0;
  for (const Array* array : arrays) {
    if (array != nullptr && array->rank() > 1) return 0;
    if (array != nullptr && array->rank() == 1) length = std::max(length, array->shape()[0]);
  }
  return length > 1 ? length : 0;
}

}  // namespace

Dims broadcast_shape(std::span<const Operand> operands) {
  Dims shape;
  for (const Operand& operand : operands) {
    if (operand.array != nullptr) broadcast_with(shape, operand.array->shape());
  }
  return shape;
}

Signature::Entry* Signature::hold(const Key& key) {
  static constinit std::array<std::atomic<Entry*>, 1 << kHashBits> cache{};
  std::uint64_t hash = 0;
  for (const std::int64_t word : key) hash = std::rotl(hash, 11) + word;
  std::atomic<Entry*>& slot = cache[hash * 0x9E3779B97F4A7C15 >> (64 - kHashBits)];
  Entry* found = slot.load(std::memory_order_acquire);
  if (found != nullptr) return found->is_held.exchange(true, std::memory_order_acquire) ? new Entry : found;
  auto* const entry = new Entry{true, true};
  if (!slot.compare_exchange_strong(found, entry)) entry->is_cached = false;
  return entry;
}

Signature::Signature(const Context& context, const dispatch::Formula& formula,
                     std::span<const Operand> operands, const Array* target, std::optional<Order> order)
    : count_(operands.size()) {
  std::array<const Array*, kMaxArity + 1> all{target};
  for (std::size_t i = 0; i < count_; ++i) all[i + 1] = operands[i].array;
  const std::span arrays(all.data(), count_ + 1);
  const std::int64_t length = length_of_vectors(arrays);
  const auto number = [](auto each) { return static_cast<std::int64_t>(each); };
  Key key;
  key.push_back(number(formula.op) | number(formula.dtype) << 8 | (order ? number(*order) + 1 : 0) << 16);
  for (const Array* array : arrays) {
    key.push_back(array != nullptr ? 1 | number(array->dtype) << 8 | number(array->rank()) << 16 : 0);
    for (std::size_t axis = 0; array != nullptr && axis < array->rank(); ++axis) {
      key.push_back(length > 0 && array->shape()[axis] == length ? kAnyLength : array->shape()[axis]);
      key.push_back(array->layout.strides[axis]);
    }
  }
  entry_.reset(hold(key));
  if (entry_->key != key) {
    entry_->key.resize(0);
    derive(operands, target, order);
    entry_->key = key;
  }
  if (length > 0 && target == nullptr) entry_->result.shape[0] = length;
  for (std::size_t i = 0; i < count_; ++i) {
    dispatch::Source& source = entry_->sources[i];
    source.view = operands[i].array;
    if (source.view == nullptr)
      source.constant = constant_of(context, operands[i], operand_dtype(formula.op, formula.dtype, i));
  }
}

void Signature::derive(std::span<const Operand> operands, const Array* target, std::optional<Order> order) {
  if (target != nullptr && !is_nested(target->layout))
    throw Unsupported("the target may name an element twice");
  const Dims shape = target != nullptr ? target->shape() : broadcast_shape(operands);
  SmallVector<const Dims*, kMaxArity> voters;
  for (std::size_t i = 0; i < count_; ++i) {
    Dims& strides = entry_->sources[i].strides;
    strides = operands[i].array != nullptr ? broadcast_strides(operands[i].array->layout, shape) : Dims{};
    if (operands[i].array != nullptr) voters.push_back(&strides);
  }
  entry_->loop.reset();
  if (target != nullptr) return;
  entry_->result = order ? layout_like(operands[0].array->layout, *order)
                         : dense_layout(shape, iteration_order(shape.size(), {voters.data(), voters.size()}));
}

}  // namespace omnum::array
