#include "schedule/demand.h"

#include <algorithm>
#include <bit>

namespace omnum::schedule {
namespace {

// An element at a random place costs a part of its line besides.
constexpr double kTrafficPerJump = 24;
// So many bytes fit a core's first cache, or a group's local memory. A GPU runs some hundreds of groups at once.
constexpr double kCachedTarget = 32 << 10, kGroups = 256;

std::size_t precision_of(DType dtype) { return size_of(real_of(dtype)) == 8 ? 1 : 0; }

void note_dtype(Demand& demand, DType dtype) {
  demand.uses_float64 |= real_of(dtype) == DType::F64;
  demand.uses_float32 |= real_of(dtype) == DType::F32;
}

void add_nest(Demand& demand, const Nest& nest) {
  const Kernel& kernel = nest.kernel;
  const Dims& extents = nest.arguments.extents;
  demand.size += product(extents);
  demand.structure = demand.structure * 31 + KernelHash{}(kernel);
  demand.is_sequential |= multiplies_complex(kernel);
  demand.traffic += static_cast<double>(footprint(nest.target, extents, kernel.code[nest.result].dtype));
  for (const Visit& visit : nest.visits) {
    if (visit.loaded) demand.inputs.push_back(visit.value);
  }
  for (const Instruction& instruction : kernel.code) {
    note_dtype(demand, instruction.dtype);
    if (instruction.code == Code::Lookup)
      demand.traffic += kTrafficPerJump * static_cast<double>(product(extents));
    if (instruction.arity() == 0 || instruction.code == Code::Lookup) continue;
    const DType dtype = kernel.code[instruction.operands[instruction.arity() - 1]].dtype;
    const Op op = instruction.code == Code::Reduce ? combining_op(instruction.reduction) : instruction.op;
    demand.arithmetic[precision_of(dtype)] += static_cast<double>(product(extents)) * info(op).cost;
    const bool divides = op == Op::Divide || op == Op::Reciprocal || op == Op::Sqrt || op == Op::FloorDivide;
    demand.divides_float32 |= divides && real_of(dtype) == DType::F32;
  }
}

// A stencil reads its input many times, but from the cache.
double bytes_read(const Value& input, const Job& job) {
  double bytes = 0;
  for (const Nest& nest : job.nests) {
    for (const Visit& visit : nest.visits) bytes += visit.value == &input ? visit.own_cost : 0;
  }
  return std::min(bytes, static_cast<double>(input.bytes()));
}

void add_product(Demand& demand, const Value& root) {
  const MatrixProduct& product = *root.work()->product;
  const double multiplications =
      static_cast<double>(product.out.size()) * static_cast<double>(product.a.shape.back());
  note_dtype(demand, product.dtype);
  demand.size = product_size(product);
  demand.structure = index_of(product.dtype);
  demand.products[precision_of(product.dtype)] =
      multiplications * (kind_of(product.dtype) == kComplex ? 8 : 2);
  demand.traffic = static_cast<double>(root.bytes());
  for (const Input& input : root.work()->inputs) {
    demand.inputs.push_back(input.value.get());
    demand.traffic += static_cast<double>(std::min(
        input.value->bytes(),
        (&input == root.work()->inputs.data() ? product.a : product.b).size() * size_of(product.dtype)));
  }
}

void add_routine(Demand& demand, const Work& work) {
  const Routine& routine = *work.routine;
  demand.size = routine.size();
  demand.structure = (routine.what.index() + 1) * kDTypeCount + index_of(routine.dtype());
  for (const Input& input : work.inputs) demand.inputs.push_back(input.value.get());
  for (const Routine::Operand& operand : routine.operands) {
    note_dtype(demand, operand.dtype);
    demand.traffic += static_cast<double>(operand.layout.size() * size_of(operand.dtype));
  }
  if (const auto* scatter = std::get_if<Scatter>(&routine.what)) {
    const Routine::Operand& target = routine.operands.back();
    const auto places = static_cast<double>(target.spread.end - target.spread.begin);
    const bool is_small = places * static_cast<double>(size_of(target.dtype)) <= kCachedTarget;
    if (!is_small) demand.traffic += 2 * kTrafficPerJump * static_cast<double>(demand.size);
    // A GPU combines the values for a small target within each of its many groups first.
    if (!scatter->is_unique)
      demand.collisions =
          static_cast<double>(scatter->rows) / places / (is_small && scatter->combination ? kGroups : 1);
  }
  // A sort goes through its data about once for each doubling.
  if (const auto* sort = std::get_if<Sort>(&routine.what))
    demand.traffic *= std::bit_width(static_cast<std::uint64_t>(sort->length));
  if (const auto* scan = std::get_if<Scan>(&routine.what))
    demand.is_sequential = keeps_order(scan->reduction, routine.dtype()) &&
                           scan->outer * scan->inner < scan->length &&
                           (scan->inner > 1 || kind_of(routine.dtype()) == kComplex);
}

}  // namespace

std::int64_t product_size(const MatrixProduct& product) {
  const double size =
      static_cast<double>(product.out.size()) * static_cast<double>(product.a.shape.back()) / kProductSpeed;
  return static_cast<std::int64_t>(std::min(size, 0x1p62));
}

std::int64_t Demand::total_bytes() const {
  std::int64_t bytes = new_bytes;
  for (const Value* input : inputs) bytes += input->bytes();
  return bytes;
}

Demand demand_of(const Value& root, const Job& job) {
  Demand demand{.new_bytes = job.donor != nullptr ? 0 : root.bytes(), .largest_buffer = root.bytes()};
  if (root.work()->kind == Work::Product) add_product(demand, root);
  if (root.work()->kind == Work::Opaque) add_routine(demand, *root.work());
  for (const Nest& nest : job.nests) add_nest(demand, nest);
  if (job.donor != nullptr) demand.inputs.push_back(job.donor);
  std::ranges::sort(demand.inputs);
  demand.inputs.erase(std::unique(demand.inputs.begin(), demand.inputs.end()), demand.inputs.end());
  for (const Value* input : demand.inputs) {
    demand.traffic += bytes_read(*input, job);
    demand.largest_buffer = std::max(demand.largest_buffer, input->bytes());
  }
  for (const SideOutput& output : job.side_outputs) {
    demand.new_bytes += output.value->bytes();
    demand.side_bytes += output.value->bytes();
    demand.traffic += static_cast<double>(output.value->bytes());
    demand.largest_buffer = std::max(demand.largest_buffer, output.value->bytes());
  }
  return demand;
}

bool can_run(const Device& device, const Demand& demand) {
  const Capabilities& can = device.capabilities;
  return device.is_usable() && (can.has_float64 || !demand.uses_float64) &&
         demand.largest_buffer <= can.largest_allocation &&
         (device.uses_host_memory() || demand.total_bytes() <= can.memory);
}

}  // namespace omnum::schedule
