#include "ir/listing.h"

#include <sstream>

namespace omnum {
namespace {

std::string position(const Access& access) {
  std::string text = access.offset != 0 ? std::to_string(access.offset) : "";
  for (std::size_t axis = 0; axis < access.strides.size(); ++axis) {
    const std::int64_t stride = access.strides[axis];
    if (stride == 0) continue;
    text += (text.empty() ? "i" : " + i") + std::to_string(axis) +
            (stride == 1 ? "" : " * " + std::to_string(stride));
  }
  for (const Wrap& wrap : access.wraps) {
    text += " + (i" + std::to_string(wrap.axis) + " >= " + std::to_string(wrap.from) + ") * " +
            std::to_string(wrap.by);
  }
  return text.empty() ? "0" : text;
}

void write_constant(std::ostream& out, const Scalar& constant) {
  with_type(constant.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_arithmetic_v<T>) {
      out << +constant.as<T>();
    } else {
      out << "a constant";
    }
  });
}

}  // namespace

const char* name_of(Reduction reduction) {
  return std::array{"sum", "prod", "min", "max", "argmin", "argmax"}[static_cast<std::size_t>(reduction)];
}

std::string listing(const Kernel& kernel, const KernelArguments& arguments) {
  std::ostringstream out;
  for (std::size_t axis = 0; axis < kernel.rank; ++axis)
    out << (has_axis(kernel.reduced, axis) ? "over i" : "for i") << axis << " < " << arguments.extents[axis]
        << ":\n";
  const auto element = [&](std::size_t access) {
    return "buffer" + std::to_string(kernel.buffer_of_access[access]) + "[" +
           position(arguments.accesses[access]);
  };
  for (std::size_t id = 0; const Instruction& each : kernel.code) {
    out << "  " << name_of(each.dtype) << " v" << id++ << " = ";
    if (each.code == Code::Load) out << element(each.slot) << "]";
    if (each.code == Code::Lookup) out << element(each.slot) << " + v" << each.operands[0] << "]";
    if (each.code == Code::Index) out << position(arguments.accesses[each.slot]);
    if (each.code == Code::Constant) write_constant(out, arguments.constants[each.slot]);
    if (each.code == Code::Apply || each.code == Code::Reduce) {
      out << (each.code == Code::Apply ? info(each.op).name : name_of(each.reduction));
      for (std::size_t i = 0; i < each.arity(); ++i) out << (i == 0 ? "(v" : ", v") << each.operands[i];
      out << ")";
    }
    out << '\n';
  }
  for (const Store& store : kernel.stores)
    out << "  " << element(store.access) << "] = v" << store.value << '\n';
  return out.str();
}

}  // namespace omnum
