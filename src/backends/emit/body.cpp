#include "backends/emit/body.h"

#include <algorithm>
#include <bit>

namespace omnum::emit {

std::string name_of(const Parameter& parameter) {
  std::string name =
      parameter.rider >= 0 ? format("rider{}_{}", parameter.rider, parameter.stem) : parameter.stem;
  if (parameter.number >= 0) name += std::to_string(parameter.number);
  return parameter.second_number >= 0 ? format("{}_{}", name, parameter.second_number) : name;
}

void unpack(Writer& out, Library& library, std::span<const Parameter> parameters, const char* table) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    out("const {0} {1} = *({2} const {0}*)({3} + {4});", library.name({parameters[i].value.dtype}),
        name_of(parameters[i]), library.dialect().global, table, i * kSpilledBytes);
  }
}

void open_kernel(Writer& out, Library& library, const Launch& launch, int resident_groups) {
  const Dialect& dialect = library.dialect();
  const std::vector<Parameter>& parameters = launch.passes[0].parameters;
  std::vector<std::string> declared;
  declared.reserve(launch.buffers.size() + 1 + parameters.size());
  // In a chain, work-items read what others have written, so no pointer is restricted.
  for (const BufferUse& use : launch.buffers) {
    declared.push_back(format("{} {}uchar* {} buffer{}", dialect.global, use.written ? "" : "const ",
                              launch.variant.is_chain ? "" : dialect.restrict, declared.size()));
  }
  if (launch.variant.has_scratch())
    declared.push_back(format("{} uchar* {} scratch", dialect.global, dialect.restrict));
  if (launch.variant.spills || launch.variant.has_table)
    declared.push_back(format("{} const uchar* {} table", dialect.global, dialect.restrict));
  for (const Parameter& parameter : parameters) {
    if (!launch.variant.spills)
      declared.push_back(format("{} {}", library.name({parameter.value.dtype}), name_of(parameter)));
  }
  out("{} {}(\n    {}) {", format(dialect.kernel, launch.variant.group_size, resident_groups), kEntryPoint,
      join(declared, ",\n    "));
  if (launch.variant.spills) unpack(out, library, parameters, "table");
  out("const int item = {};", dialect.item_in_group);
  out("const Index group = {};", dialect.group);
}

Body::Body(Writer& out, Library& library, const Kernel& kernel, const Launch& launch)
    : out_(out),
      library_(library),
      kernel_(kernel),
      variant_(launch.variant),
      varies_(variation(kernel, launch.variant.moves)),
      defined_(kernel.code.size()) {
  const std::vector<AccessUse> uses = access_uses(kernel);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (!uses[i].in_memory) continue;
    const auto buffer = std::ranges::find(launch.buffers, kernel.buffer_of_access[i], &BufferUse::buffer) -
                        launch.buffers.begin();
    const std::string pointer = format("{} {}{}*", library.dialect().global, uses[i].written ? "" : "const ",
                                       library.name({uses[i].dtype}));
    out("{0} p{1} = ({0})(buffer{2} + offset{1});", pointer, i, buffer);
  }
}

void Body::split(const std::string& position, Axes axes, const char* prefix) {
  std::string rest = position;
  for (std::size_t axis = variant_.rank; axis-- > 0;) {
    if (!has_axis(axes, axis)) continue;
    std::string index = rest;
    if ((axes & all_axes(axis)) != 0) {
      const Type type{variant_.wide ? DType::I64 : DType::I32};
      out_("const Index above{} = {};", axis,
           library_.call("divide_by", type, {rest, format("magic{}", axis), format("shift{}", axis)}));
      index = format("({0} - above{1} * count{1})", rest, axis);
      rest = format("above{}", axis);
    }
    if (axis == 0 && variant_.marches()) {
      out_("Index i0 = {} * {};", index, kMarch);
      continue;
    }
    if (variant_.lanes == 1 || axis != variant_.along) {
      out_("const Index {}{} = {};", prefix, axis, index);
      continue;
    }
    out_("Index i{} = {} * {};", axis, index, variant_.lanes);
    out_("int valid = min(extent{0} - i{0}, (Index){1});", axis, variant_.lanes);
  }
}

void Body::peel() {
  const Store& last = kernel_.stores.back();
  out_("i{} -= (ulong)({}) / {} % {};", variant_.along, address(last.access),
       size_of(kernel_.code[last.value].dtype), variant_.lanes);
  out_("valid = min(extent{0}, i{0} + {1}) - max(i{0}, (Index)0);", variant_.along, variant_.lanes);
  out_("i{0} = max(i{0}, (Index)0);", variant_.along);
  out_("if (valid <= 0) return;");
}

Type Body::type_of(Register value) const {
  return {kernel_.code[value].dtype, has_axis(varies_[value], variant_.along) ? variant_.lanes : 1};
}

std::string Body::operand(Register value, int lanes) {
  const Type type = type_of(value);
  std::string text = format("v{}", value);
  if (kernel_.code[value].reads_memory() && type.dtype == DType::Bool)
    text = library_.call("truth_of_byte", type, {text});
  return type.lanes == lanes ? text : format("({})({})", library_.name({type.dtype, lanes}), text);
}

std::string Body::position(std::size_t access) const {
  std::vector<std::string> terms;
  for (int axis = 0; axis < variant_.rank; ++axis) {
    if (has_axis(variant_.moves[access], axis))
      terms.push_back(
          format(has_axis(variant_.units[access], axis) ? "i{1}" : "i{1} * stride{0}_{1}", access, axis));
  }
  return terms.empty() ? "0" : join(terms, " + ");
}

std::string Body::address(std::size_t access) const { return format("p{} + ({})", access, position(access)); }

std::string Body::lane_stride(std::size_t access) const {
  return has_axis(variant_.units[access], variant_.along) ? "1"
                                                          : format("stride{}_{}", access, variant_.along);
}

std::string Body::progression(Type type, const std::string& first, const std::string& step) {
  const std::string element = library_.name(type.scalar());
  return library_.from_lanes(
      type, [&](int i) { return format("({0})({1}) + {2} * ({0}){3}", element, first, i, step); });
}

std::string Body::application(Register value) {
  const Instruction& instruction = kernel_.code[value];
  const int lanes = type_of(value).lanes;
  const Type type{kernel_.code[instruction.operands[instruction.arity() - 1]].dtype, lanes};
  std::vector<std::string> operands;
  operands.reserve(instruction.arity());
  for (std::size_t i = 0; i < instruction.arity(); ++i)
    operands.push_back(operand(instruction.operands[i], lanes));
  if (instruction.op == Op::Cast) return library_.cast(operands[0], type, instruction.dtype);
  // Compilers contract only within one expression, and each of our operations is a function.
  const bool contracts = kernel_.fast_math && kind_of(type.dtype) == kFloat &&
                         (instruction.op == Op::Add || instruction.op == Op::Subtract);
  for (std::size_t side = 0; contracts && side < 2; ++side) {
    const Instruction& inner = kernel_.code[instruction.operands[side]];
    if (inner.code != Code::Apply || inner.op != Op::Multiply) continue;
    std::vector<std::string> three{operand(inner.operands[0], lanes), operand(inner.operands[1], lanes),
                                   operands[1 - side]};
    std::string& subtracted = three[side == 0 ? 2 : 0];
    if (instruction.op == Op::Subtract) subtracted = library_.call("negative", type, {subtracted});
    return library_.call("multiply_add", type, three);
  }
  return library_.call(info(instruction.op).name, type, operands);
}

std::string Body::expression(Register value) {
  const Instruction& instruction = kernel_.code[value];
  const Type type = type_of(value);
  const std::size_t slot = instruction.slot;
  if (instruction.code == Code::Constant) return format("constant{}", slot);
  if (instruction.code == Code::Apply) return application(value);
  if (instruction.code == Code::Lookup)
    return format("p{}[v{} + ({})]", slot, instruction.operands[0], position(slot));
  if (instruction.code == Code::Load)
    return type.lanes == 1 ? format("p{}[{}]", slot, position(slot))
                           : library_.gather(type, address(slot), lane_stride(slot), "valid");
  const std::string first = format("offset{} + ({})", slot, position(slot));
  return type.lanes == 1 ? first : progression(type, first, lane_stride(slot));
}

// All behind one test, so that they are in flight together.
void Body::load_vectors(const std::vector<Register>& loads) {
  if (loads.empty()) return;
  // A reduction counts on the lanes past the end to repeat the last.
  if (const std::string_view pattern = library_.dialect().load_part;
      !pattern.empty() && !variant_.aligned && variant_.family == Variant::Map) {
    for (const Register value : loads)
      define_as(value, format(pattern, variant_.lanes, address(kernel_.code[value].slot)));
    return;
  }
  for (const Register value : loads) out_("{} v{};", library_.name(type_of(value)), value);
  out_("if (valid == {}) {", variant_.lanes);
  for (const Register value : loads) {
    const Dialect& dialect = library_.dialect();
    const std::string from = address(kernel_.code[value].slot);
    out_("v{} = {};", value,
         variant_.aligned ? format("*({} const {}*)({})", dialect.global, library_.name(type_of(value)), from)
                          : format(dialect.load, variant_.lanes, from));
    defined_[value] = true;
  }
  out_("} else {");
  for (const Register value : loads) out_("v{} = {};", value, expression(value));
  out_("}");
}

void Body::define(const std::vector<Register>& values) {
  std::vector<bool> needed(defined_.size());
  for (const Register value : values) needed[value] = true;
  std::vector<Register> vectors;
  for (std::size_t id = needed.size(); id-- > 0;) {
    const Instruction& instruction = kernel_.code[id];
    if (!needed[id] || defined_[id]) continue;
    for (std::size_t i = 0; i < instruction.arity(); ++i) needed[instruction.operands[i]] = true;
    const bool is_vector = instruction.code == Code::Load && variant_.lanes > 1 &&
                           has_axis(variant_.units[instruction.slot], variant_.along);
    if (is_vector) vectors.insert(vectors.begin(), static_cast<Register>(id));
  }
  load_vectors(vectors);
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (needed[id] && !defined_[id])
      define_as(static_cast<Register>(id), expression(static_cast<Register>(id)));
  }
}

void Body::define_as(Register value, const std::string& expression) {
  out_("const {} v{} = {};", library_.name(type_of(value)), value, expression);
  defined_[value] = true;
}

void Body::store(const Store& store) {
  const Type type{kernel_.code[store.value].dtype,
                  has_axis(variant_.moves[store.access], variant_.along) ? variant_.lanes : 1};
  // A copy keeps a boolean's byte as it is.
  const std::string value = type_of(store.value).lanes == type.lanes ? format("v{}", store.value)
                                                                     : operand(store.value, type.lanes);
  if (type.lanes == 1) return out_("p{}[{}] = {};", store.access, position(store.access), value);
  const std::string by_lanes =
      library_.scatter(type, address(store.access), lane_stride(store.access), "valid", value);
  if (!has_axis(variant_.units[store.access], variant_.along)) return out_("{};", by_lanes);
  out_("if (valid == {}) {", type.lanes);
  const Dialect& dialect = library_.dialect();
  const std::string to = address(store.access);
  const bool is_aligned = variant_.aligned || (variant_.peels && store == kernel_.stores.back());
  out_("{};", is_aligned ? format("*({} {}*)({}) = {}", dialect.global, library_.name(type), to, value)
                         : format(dialect.store, type.lanes, to, value));
  out_("} else {");
  out_("{};", by_lanes);
  out_("}");
}

}  // namespace omnum::emit
