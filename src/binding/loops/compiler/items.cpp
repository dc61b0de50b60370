// Loading and storing items, with their types.
#include <algorithm>

#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

constexpr Word kItemSize = sizeof(Item), kA = offsetof(Item, a), kB = offsetof(Item, b);
constexpr Word kLogAt = offsetof(Run, log);

Reg key_of(Compiler& c, const Variant& variant) {
  if (variant.is(Form::Number)) return c.code.add(c.code.widen(variant.is_python()), variant.key);
  return variant.key < kAddresses ? word(variant.key) : c.code.constant(pointer_to<void>(variant.key));
}

void store_variant(Compiler& c, const Reg& item, const Variant& variant) {
  Emitter& code = c.code;
  const Reg key = key_of(c, variant);
  code.store(key, item);
  if (variant.is(Form::Number)) {
    code.store(variant.dtype() == DType::Bool ? code.widen(variant.re()) : variant.re(), item, kA);
    if (kind_of(variant.dtype()) == kComplex) code.store(variant.im(), item, kB);
  } else if (variant.is(Form::Array)) {
    const Reg descriptor = allocate(c, word(descriptor_size(variant.rank())));
    describe(c, descriptor, variant);
    code.store(descriptor, item, kA);
  } else if (variant.is(Form::Known)) {
    code.store(key, item, kA);
  } else if (!variant.regs.empty()) {
    code.store(variant.regs[0], item, kA);
    if (variant.regs.size() > 1) code.store(variant.regs[1], item, kB);
    if (variant.is(Form::Function)) code.store(code.constant(variant.globals), item, kB);
  } else {
    const Reg parts = allocate(c, word(std::ssize(variant.items) * kItemSize));
    for (Word i = 0; i < std::ssize(variant.items); ++i)
      store_item(c, code.add(parts, i * kItemSize), variant.items[i]);
    code.store(parts, item, kA);
    code.store(word(0), item, kB);
  }
}

// Reads an item, and what it points to. Any surprise leads to one block.
class ItemLoader {
 public:
  ItemLoader(Compiler& c, std::string unexpected)
      : c_(c), code_(c.code), unexpected_(std::move(unexpected)) {}

  Value load(const Reg& item, const Value& pattern) {
    const Reg key = code_.load(kWord, item);
    if (pattern.variants().size() == 1) {
      expect(matches(key, item, pattern.only()));
      return load_variant(item, key, pattern.only());
    }
    Label done = c_.label();
    for (const Variant& each : pattern.variants()) {
      Label yes = c_.label();
      Label no = c_.label();
      c_.branch(matches(key, item, each), yes, no);
      c_.land(yes);
      c_.jump(done, load_variant(item, key, each));
      c_.land(no);
    }
    code_.jump(unexpected_);
    return c_.land(done);
  }

 private:
  void expect(const Reg& condition) {
    const std::string next = code_.new_block();
    code_.branch_mostly(condition, next, unexpected_);
    code_.start(next);
  }

  Reg matches(const Reg& key, const Reg& item, const Variant& pattern) {
    if (pattern.is(Form::Number) && !is_literal(pattern.is_python()))
      return code_.is_within(key, pattern.key, pattern.key + 1);
    Reg has_key = code_.compare("eq", key, key_of(c_, pattern));
    if (!pattern.is(Form::Function)) return has_key;
    return code_.both(has_key,
                      code_.compare("eq", code_.load(kWord, item, kB), code_.constant(pattern.globals)));
  }

  // A register that the pattern has a literal for must be that.
  void take(Reg& reg, const Reg& actual) {
    if (is_literal(reg) && !reg.type.is_float) return expect(code_.compare("eq", actual, reg));
    reg = actual;
  }

  Reg load_bit(const Reg& address, Word offset) {
    return code_.compare("ne", code_.load(kWord, address, offset), 0);
  }

  void load_array(const Reg& descriptor, Variant& array) {
    take(array.regs[kIsNdarray], load_bit(descriptor, offsetof(Descriptor, is_ndarray)));
    for (std::size_t i = kFirstAxis; i < array.regs.size(); ++i) {
      const Reg field =
          code_.load(kWord, descriptor, descriptor_size(0) + 8 * static_cast<Word>(i - kFirstAxis));
      take(array.regs[i],
           code_.bounded(field, {(i - kFirstAxis) % 2 == 0 ? 0 : -kLongestAxis, kLongestAxis}));
    }
    const Reg owner = array.regs[kOwner] = code_.load(kWord, descriptor, offsetof(Descriptor, owner));
    const bool is_written = std::ranges::any_of(
        array.regions, [&](const std::string& each) { return c_.guesses.written.contains(each); });
    const Reg access = word(is_written ? kMayWrite : kMayRead);
    code_.rarely(code_.compare("slt", code_.load(kWord, owner, offsetof(Descriptor, access)), access), [&] {
      code_.guard_nonzero(code_.call(helpers::borrow, Emitter::run(), owner, access),
                          "an array that is read-only or not on the host");
    });
    array.regs[kIdentity] = code_.load(kWord, descriptor, offsetof(Descriptor, identity));
    array.regs[kData] = code_.load(kWord, descriptor, offsetof(Descriptor, data));
  }

  Variant load_variant(const Reg& item, const Reg& key, Variant result) {
    if (result.is(Form::Number)) {
      if (!is_literal(result.is_python())) result.regs[0] = code_.compare("ne", key, result.key);
      take(result.regs[1],
           result.dtype() == DType::Bool ? load_bit(item, kA) : code_.load(result.re().type, item, kA));
      if (kind_of(result.dtype()) == kComplex) result.regs[2] = code_.load(result.re().type, item, kB);
    } else if (result.is(Form::Array)) {
      load_array(code_.load(kWord, item, kA), result);
    } else {
      for (std::size_t i = 0; i < result.regs.size(); ++i)
        result.regs[i] = code_.load(kWord, item, i == 0 ? kA : kB);
      const Reg parts = result.items.empty() ? Reg() : code_.load(kWord, item, kA);
      for (Word i = 0; i < std::ssize(result.items); ++i)
        result.items[i] = load(code_.add(parts, i * kItemSize), result.items[i]);
    }
    if (result.is(Form::Draw)) {
      code_.guard_nonzero(code_.call(helpers::claim_stream, Emitter::run(), result.regs[0]),
                          "a generator that another thread is using");
      reload_log(c_);
    }
    return result;
  }

  Compiler& c_;
  Emitter& code_;
  std::string unexpected_;
};

// Notes what the registers of an input hold now.
void annotate(Compiler& c, const Value& value, const Item& sample, const std::string& region) {
  if (value.variants().size() != 1) return;
  const Variant& variant = value.only();
  const auto note_likely = [&](const Reg& reg, Word likely) {
    c.code.bounded(reg, {c.code.bounds(reg).least, c.code.bounds(reg).most, likely});
  };
  if (variant.is(Form::Number) && kind_of(variant.dtype()) == kInteger) note_likely(variant.re(), sample.a);
  if (variant.is(Form::Object) || variant.is(Form::Function))
    c.inputs[variant.regs[0].name] = {pointer_to<PyObject>(sample.a), region};
  for (std::size_t axis = 0; variant.is(Form::Array) && axis < variant.rank(); ++axis)
    note_likely(variant.extent(axis), pointer_to<Descriptor>(sample.a)->axes[axis].extent);
  for (std::size_t i = 0; i < variant.items.size(); ++i)
    annotate(c, variant.items[i], pointer_to<Item>(sample.a)[i], format("{}.{}", region, i));
}

// True if both have the same types, but for their literals.
bool are_alike(const Value& a, const Value& b) {
  return a && a.only().is_like(b.only()) && std::ranges::equal(a.only().items, b.only().items, are_alike);
}

}  // namespace

void log_bytes(Compiler& c, const Reg& address, Word count) {
  Emitter& code = c.code;
  const Reg record = c.meter(kLog);
  const RegType type{false, static_cast<int>(8 * std::min<Word>(count, 8))};
  Word size = 0;
  for (; size < count; size += 8) code.store(code.load(type, address, size), record, size);
  code.store(code.add(address, count << kLoggedCountShift), record, size);
  c.set_meter(kLog, code.add(record, size + 8));
  code.store(c.meter(kLog), Emitter::run(), kLogAt);
}

void reload_log(Compiler& c) {
  if (!c.code.is_in_prologue()) c.set_meter(kLog, c.code.load(kWord, Emitter::run(), kLogAt));
}

Reg allocate(Compiler& c, const Reg& bytes) {
  const Reg start = c.meter(kArena);
  c.set_meter(kArena, c.code.add(start, bytes));
  // Small blocks are checked at the end of each iteration of any loop, which the arena's margin allows for.
  if (c.code.bounds(bytes).most > kLargestUnchecked) c.check_meter(kArena);
  return start;
}

void check_storable(const Value& value) {
  for (const Variant& each : value.variants()) {
    if (each.form >= Form::BuiltinMethod) throw Stop(format("{} that is kept", each.description()));
    std::ranges::for_each(each.items, check_storable);
  }
}

void store_item(Compiler& c, const Reg& item, const Value& value) {
  c.each(value, [&](const Variant& variant) { return store_variant(c, item, variant), Value(); });
}

Value named(Compiler& c, const Value& value) {
  Value whole = computed(c, value);
  if (!whole.may_be(Form::Array) && !whole.may_be(Form::Tuple)) return whole;
  std::vector<Variant> all(whole.variants().begin(), whole.variants().end());
  for (Variant& each : all) {
    for (Value& item : each.items) item = named(c, item);
    if (!each.is(Form::Array) || c.code.bounds(each.regs[kIdentity]).least > kNameless) continue;
    // The meter of work never has the same value twice.
    c.add_work(word(1));
    Reg& identity = each.regs[kIdentity];
    identity = c.code.select(c.code.compare("eq", identity, kNameless), c.meter(kWork), identity);
    c.code.bounded(identity, {0, INT64_MAX});
  }
  return {std::move(all), whole.tag()};
}

Value load_item(Compiler& c, const Reg& item, const Value& pattern, Exit::Kind kind,
                const std::string& region) {
  require(static_cast<bool>(pattern), "an item of an empty list or dict");
  const std::string unexpected = c.code.new_block();
  const Value result = ItemLoader(c, unexpected).load(item, pattern);
  const std::string done = c.code.new_block();
  c.code.jump(done);
  c.code.start(unexpected);
  c.code.store(item, Emitter::run(), offsetof(Run, unexpected));
  c.code.leave("a value of another type than before", kind, region);
  c.code.start(done);
  return result;
}

Value load_input(Compiler& c, const Item& sample, const std::string& region,
                 const std::function<Reg()>& find) {
  if (const auto found = c.hoisted.find(region); found != c.hoisted.end()) return found->second;
  Value pattern = c.knowledge.pattern_of(c.heap, sample, region);
  // A length or a stride that has changed since the last version is no longer guessed.
  Value& earlier = c.knowledge.inputs[region];
  earlier = pattern = are_alike(earlier, pattern) ? join(earlier, pattern) : pattern;
  const Emitter::Prologue prologue(c.code);
  const Value result = load_item(c, find(), join(pattern, c.guesses.stored[region]), Exit::OtherInput, "");
  annotate(c, result, sample, region);
  return c.hoisted[region] = result;
}

}  // namespace omnum::binding::loops
