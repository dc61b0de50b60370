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

template <class Enum> std::int64_t number(Enum each) { return static_cast<std::int64_t>(each); }

// Gives the words of an array's part of a key to `take`, until that returns false. A vector of that `length` has any.
[[gnu::always_inline]] inline bool spell(const Array* array, std::int64_t length, const auto& take) {
  if (array == nullptr) return take(-1);
  const std::size_t rank = array->rank();
  if (!take(number(array->dtype) | number(rank) << 8)) return false;
  if (rank == 1)
    return take(array->layout.strides[0]) &&
           take(array->shape()[0] == length ? kAnyLength : array->shape()[0]);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (!take(array->layout.strides[axis]) || !take(array->shape()[axis])) return false;
  }
  return true;
}

}  // namespace

Dims broadcast_shape(std::span<const Operand> operands) {
  Dims shape;
  for (const Operand& operand : operands) {
    if (operand.array != nullptr) broadcast_with(shape, operand.array->shape());
  }
  return shape;
}

[[gnu::always_inline]] inline Signature::Entry* Signature::hold(std::uint64_t hash) {
  static constinit std::array<std::atomic<Entry*>, 1 << kHashBits> cache{};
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
  const Array* const first =
      target != nullptr ? target : (operands[0].array != nullptr ? operands[0] : operands.back()).array;
  // Beside a matrix, a vector's length is bound to one of its extents.
  bool has_matrix = false;
  for (const Operand& operand : operands) has_matrix |= operand.array != nullptr && operand.array->rank() > 1;
  const bool is_vector = first != nullptr && !has_matrix && first->rank() == 1 && first->shape()[0] > 1;
  const std::int64_t length = is_vector ? first->shape()[0] : kAnyLength;
  // The key is stored only on a miss: to write it and read it back would take longer than all the rest.
  const auto spell_key = [&](const auto& take) __attribute__((always_inline)) {
    bool goes_on = take(number(formula.op) | number(formula.dtype) << 8 | number(operands.size()) << 16 |
                        (order ? number(*order) + 1 : 0) << 24) &&
                   spell(target, length, take);
    for (const Operand& operand : operands) goes_on = goes_on && spell(operand.array, length, take);
    return goes_on;
  };
  std::uint64_t hash = 0;
  spell_key([&](std::int64_t word) { return hash = std::rotl(hash, 11) + word, true; });
  Entry* const entry = hold(hash);
  entry_.reset(entry);
  const std::int64_t* next = entry->key.data();
  if (entry->key.empty() || !spell_key([&](std::int64_t word) { return *next++ == word; })) {
    entry->key.resize(0);
    derive(operands, target, order);
    Key key;
    spell_key([&](std::int64_t word) { return key.push_back(word), true; });
    entry->key = std::move(key);
  }
  if (is_vector && target == nullptr) entry->result.shape[0] = length;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    dispatch::Source& source = entry->sources[i];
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
