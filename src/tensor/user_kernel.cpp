#include "tensor/user_kernel.h"

#include <algorithm>
#include <bit>

#include "array/geometry.h"
#include "backends/cpu/cpu_device.h"
#include "backends/emit/text.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/stream.h"
#include "tensor/step.h"

namespace omnum::tensor {
namespace {

using emit::format;
using emit::UserParameter;

std::string checked_language(const std::string& language) {
  if (language != "portable" && language != "opencl" && language != "cuda" && language != "hip")
    throw InvalidArgument(format("a kernel's language is portable, opencl, cuda or hip, not '{}'", language));
  return language;
}

gpu::Grid grid_of(const UserKernel::Launch& how) {
  if (how.grid.empty() || how.grid.size() > 3 || (!how.group.empty() && how.group.size() != how.grid.size()))
    throw InvalidArgument("a grid has one to three axes, and a group as many");
  array::check_shape(how.grid);
  gpu::Grid grid{{1, 1, 1}, {}};
  if (!how.group.empty()) grid.group = {1, 1, 1};
  for (std::size_t axis = 0; axis < how.grid.size(); ++axis) {
    const std::int64_t group = how.group.empty() ? 1 : (grid.group[axis] = how.group[axis]);
    if (group < 1 || group > 1 << 16)
      throw InvalidArgument(format("no group has shape {}", to_string(how.group)));
    grid.items[axis] = divide_up(how.grid[axis], group) * group;
  }
  return grid;
}

}  // namespace

UserKernel::UserKernel(std::string source, const std::string& name, const std::string& language,
                       const std::string& definitions)
    : language_(checked_language(language)),
      source_(std::move(source), name, language_ == "portable", definitions) {}

std::string UserKernel::about(const UserParameter& parameter) const {
  return format("{}'s parameter {}, a {}{},", name(), parameter.name, parameter.type,
                parameter.is_pointer ? "*" : "");
}

// Tensors stay where they are. Other arrays go where they are needed.
Device& UserKernel::choose_device(std::span<const Operand> arguments, const Launch& how) const {
  Device* device = how.stream != nullptr ? how.stream->device() : nullptr;
  for (const Operand& argument : arguments) {
    if (argument.array == nullptr) continue;
    const Lock lock;
    const Buffer& buffer = *argument.array->buffer;
    Device* const own = buffer.home == nullptr && buffer.is_tensor ? &cpu::device() : buffer.home;
    if (own != nullptr && device != nullptr && own != device) throw device_mismatch(device, own);
    if (own != nullptr) device = own;
  }
  if (device == nullptr && how.device != &cpu::device()) device = how.device;
  if (device == nullptr) device = &device_named(language_ == "portable" ? "gpu" : language_);
  if (gpu::stream_of(*device) == nullptr)
    throw InvalidArgument(format("{} can't run on {}, which compiles no source. Move its tensors to a GPU.",
                                 name(), device->name()));
  if (language_ != "portable" && !device->name().starts_with(language_))
    throw InvalidArgument(
        format("{} is written in {}, and can't run on {}", name(), language_, device->name()));
  if (how.stream != nullptr) how.stream->check_serves(*device);
  return *device;
}

// Arrays choose first, and then numbers.
emit::TypeChoices UserKernel::choose_types(std::span<const Operand> arguments) const {
  emit::TypeChoices types;
  for (const bool of_arrays : {true, false}) {
    for (std::size_t i = 0; const UserParameter& parameter : source_.parameters()) {
      const Operand& argument = arguments[i++];
      if (parameter.is_pointer != (argument.array != nullptr))
        throw InvalidType(
            format("{} takes {}", about(parameter), parameter.is_pointer ? "an array" : "a number"));
      if (!parameter.is_generic || parameter.is_pointer != of_arrays) continue;
      if (types.emplace(parameter.type, argument.dtype()).first->second == DType::F16)
        throw InvalidType(format("{} can't be float16, which few devices compute in", about(parameter)));
    }
  }
  return types;
}

void UserKernel::check_array(const UserParameter& parameter, std::optional<DType> dtype,
                             const Array& array) const {
  const bool is_as_bytes = array.dtype == DType::Bool && dtype == DType::U8;
  const bool is_as_pairs = parameter.lanes == 2 && real_of(array.dtype) == dtype;
  if (dtype && array.dtype != dtype && !is_as_bytes && !is_as_pairs)
    throw InvalidType(format("dtype mismatch: {} takes {}, not {}", about(parameter), name_of(*dtype),
                             name_of(array.dtype)));
  if (!is_c_contiguous(array.layout))
    throw InvalidArgument(
        format("{} takes an array that is contiguous in C's order: copy it", about(parameter)));
  if (!parameter.is_const && !array.writeable)
    throw InvalidArgument(format("{} is not const, and the array is read-only", about(parameter)));
}

gpu::Module UserKernel::module_for(Device& device, const emit::TypeChoices& types, bool fast_math) {
  const Lock lock;
  gpu::Module& module = modules_[{&device, types, fast_math}];
  if (module.kernel) return module;
  gpu::GpuStream& stream = *gpu::stream_of(device);
  const std::string source = source_.for_device(stream.driver().dialect(), types);
  try {
    module = stream.compiler().compile_or_throw(source, fast_math);
  } catch (const CompileError& error) {
    throw CompileError(source_.explain(error.what(), source));
  }
  return module;
}

void UserKernel::launch(std::span<const Operand> arguments, const Launch& how) {
  const std::vector<UserParameter>& parameters = source_.parameters();
  if (arguments.size() != parameters.size())
    throw InvalidType(format("{} takes {} arguments, not {}", name(), parameters.size(), arguments.size()));
  const gpu::Grid grid = grid_of(how);
  const emit::TypeChoices types = choose_types(arguments);

  std::vector<gpu::UserArgument> values;
  std::vector<execute::BufferUse> uses;
  for (const UserParameter& parameter : parameters) {
    const Operand& argument = arguments[values.size()];
    std::optional<DType> dtype = parameter.is_generic ? types.at(parameter.type) : parameter.dtype;
    if (!parameter.is_pointer) {
      if (parameter.lanes == 2 && (dtype == DType::F32 || dtype == DType::F64)) {
        dtype = dtype == DType::F32 ? DType::C64 : DType::C128;
      } else if (!dtype || parameter.lanes > 1) {
        throw InvalidType(format("{} can't be given: a number must have a plain type", about(parameter)));
      }
      try {
        values.push_back({number_as(argument, *dtype)});
      } catch (const InvalidType&) {
        throw InvalidType(format("dtype mismatch: {} can't hold this number", about(parameter)));
      }
      continue;
    }
    const Array& array = *argument.array;
    check_array(parameter, dtype, array);
    auto use = std::ranges::find(uses, array.buffer.get(), &execute::BufferUse::buffer);
    if (use == uses.end()) use = uses.insert(use, {array.buffer.get(), false});
    use->written |= !parameter.is_const;
    const std::int64_t size = size_of(array.dtype);
    const std::int64_t start = array.size() > 0 ? array.layout.offset * size : 0;
    values.push_back({.buffer = use - uses.begin(),
                      .bytes = {start, start + array.size() * size},
                      .written = !parameter.is_const,
                      .alignment = dtype ? size_of(*dtype) * std::bit_ceil<unsigned>(parameter.lanes) : 1});
  }

  Device& device = choose_device(arguments, how);
  const gpu::Module module = module_for(device, types, how.fast_math);
  if (product(how.group) > module.largest_group) {
    throw InvalidArgument(format("on {}, a group of {} has at most {} work-items, not {}", device.name(),
                                 name(), module.largest_group, product(how.group)));
  }
  if (product(how.grid) == 0) return;
  execute::launch_foreign(name(), device, how.stream, uses,
                          [&](Stream& stream, std::vector<MemoryPtr> buffers, const Events& after) {
                            return dynamic_cast<gpu::GpuStream&>(stream).run_module(
                                module, values, grid, std::move(buffers), after);
                          });
}

}  // namespace omnum::tensor
