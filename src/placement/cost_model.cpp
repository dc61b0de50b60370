#include "placement/cost_model.h"

#include <algorithm>
#include <bit>

namespace omnum::schedule {
namespace {

// An element at a random place costs a part of its line besides.
constexpr double kTrafficPerJump = 24;
// So many bytes fit a core's first cache, or a group's local memory. A GPU runs some hundreds of groups at once.
constexpr double kCachedTarget = 32 << 10, kGroups = 256;
// For each element and each doubling of its line. Half of the five operations are fused with the others.
constexpr double kAdditionsPerButterfly = 2.5;

std::size_t precision_of(DType dtype) { return size_of(real_of(dtype)) == 8 ? 1 : 0; }

void note_dtype(Workload& workload, DType dtype) {
  workload.uses_float64 |= real_of(dtype) == DType::F64;
  workload.uses_float32 |= real_of(dtype) == DType::F32;
}

void add_nest(Workload& workload, const PlannedNest& nest) {
  const Kernel& kernel = nest.kernel;
  const Dims& extents = nest.arguments.extents;
  workload.size += product(extents);
  workload.structure = workload.structure * 31 + KernelHash{}(kernel);
  workload.is_sequential |= multiplies_complex(kernel);
  for (const Store& store : kernel.stores) {
    workload.traffic += static_cast<double>(
        footprint(nest.arguments.accesses[store.access], extents, kernel.code[store.value].dtype));
  }
  for (const Instruction& instruction : kernel.code) {
    note_dtype(workload, instruction.dtype);
    if (instruction.code == Code::Lookup)
      workload.traffic += kTrafficPerJump * static_cast<double>(product(extents));
    if (instruction.arity() == 0 || instruction.code == Code::Lookup) continue;
    const DType dtype = kernel.code[instruction.operands[instruction.arity() - 1]].dtype;
    const Op op = instruction.code == Code::Reduce ? combining_op(instruction.reduction) : instruction.op;
    workload.arithmetic[precision_of(dtype)] += static_cast<double>(product(extents)) * info(op).cost;
    const bool divides = op == Op::Divide || op == Op::Reciprocal || op == Op::Sqrt || op == Op::FloorDivide;
    workload.divides_float32 |= divides && real_of(dtype) == DType::F32;
  }
}

// A stencil reads its input many times, but from the cache.
double bytes_read(const Job& job) {
  std::vector<std::int64_t> bytes(job.step.buffers.size());
  for (const auto& [kernel, arguments, sources, constants, follows] : job.step.nests) {
    for (const Instruction& load : kernel.code) {
      if (load.reads_memory())
        bytes[kernel.buffer_of_access[load.slot]] +=
            footprint(arguments.accesses[load.slot], arguments.extents, load.dtype);
    }
  }
  std::int64_t total = 0;
  for (std::size_t i = 0; const PlannedBuffer& buffer : job.step.buffers)
    total += std::min(bytes[i++], job.nodes[std::max(buffer.input, buffer.output)]->bytes());
  return static_cast<double>(total);
}

// What each routine costs besides one pass over its operands.
struct RoutineCost {
  Workload& workload;
  const Routine& routine;

  void operator()(const MatrixProduct& product) const {
    workload.products[precision_of(product.dtype)] = static_cast<double>(product.out.size()) *
                                                     static_cast<double>(product.k()) *
                                                     (kind_of(product.dtype) == kComplex ? 8 : 2);
  }

  void operator()(const Scatter& scatter) const {
    const Routine::Operand& target = routine.operands.back();
    const auto places = static_cast<double>(target.offset_range.end - target.offset_range.begin);
    const bool is_small = places * static_cast<double>(size_of(target.dtype)) <= kCachedTarget;
    if (!is_small) workload.traffic += 2 * kTrafficPerJump * static_cast<double>(workload.size);
    // A GPU combines the values for a small target within each of its many groups first.
    if (!scatter.is_unique)
      workload.collisions =
          static_cast<double>(scatter.rows) / places / (is_small && scatter.combination ? kGroups : 1);
  }

  void operator()(const Scan& scan) const {
    workload.is_sequential = keeps_order(scan.reduction, routine.dtype()) &&
                             scan.outer * scan.inner < scan.length &&
                             (scan.inner > 1 || kind_of(routine.dtype()) == kComplex);
  }

  // A sort goes through its data about once for each doubling.
  void operator()(const Sort& sort) const {
    workload.traffic *= std::bit_width(static_cast<std::uint64_t>(sort.length));
  }

  void operator()(const Transform& transform) const {
    note_dtype(workload, transform.precision);
    workload.traffic *= static_cast<double>(transform.steps.size());
    for (const Transform::Step& step : transform.steps) {
      workload.arithmetic[precision_of(transform.precision)] +=
          kAdditionsPerButterfly * static_cast<double>(step.lines() * step.length) *
          std::bit_width(static_cast<std::uint64_t>(step.length));
    }
  }

  void operator()(const Factorisation& each) const {
    const auto entries = static_cast<double>(each.count * each.rows * (each.cols + 3 * each.sides));
    workload.arithmetic[1] +=
        entries * static_cast<double>(each.cols) * (kind_of(routine.dtype()) == kComplex ? 4 : 1);
  }

  void operator()(const Compress& /*compress*/) const {}
  void operator()(const Pcg64& /*generator*/) const {}
};

void add_routine(Workload& workload, const Routine& routine) {
  workload.size = routine.size();
  workload.structure = routine.what.index() * kDTypeCount + index_of(routine.dtype());
  for (const Routine::Operand& operand : routine.operands) {
    note_dtype(workload, operand.dtype);
    // A broadcast operand comes from the cache.
    const Range span = reach(operand.layout);
    workload.traffic +=
        static_cast<double>(std::min(operand.layout.size(), span.end - span.begin) * size_of(operand.dtype));
  }
  std::visit(RoutineCost{workload, routine}, routine.what);
}

}  // namespace

std::int64_t Workload::total_bytes() const {
  std::int64_t bytes = new_bytes;
  for (const Node* input : inputs) bytes += input->bytes();
  return bytes;
}

std::int64_t work_size(const PendingOp& work) {
  return work.routine ? work.routine->size() : work.loop_size();
}

Workload workload_of(const Job& job) {
  Workload workload;
  if (job.work().routine) add_routine(workload, *job.work().routine);
  for (const PlannedNest& nest : job.step.nests) add_nest(workload, nest);
  workload.traffic += bytes_read(job);
  for (const PlannedBuffer& buffer : job.step.buffers) {
    const std::int64_t bytes = job.nodes[std::max(buffer.input, buffer.output)]->bytes();
    workload.largest_buffer = std::max(workload.largest_buffer, bytes);
    if (buffer.input != kNoVertex) workload.inputs.push_back(job.nodes[buffer.input]);
    if (buffer.input == kNoVertex) workload.new_bytes += bytes;
    if (buffer.output != kNoVertex && buffer.output != job.step.root) workload.side_bytes += bytes;
  }
  std::ranges::sort(workload.inputs);
  workload.inputs.erase(std::unique(workload.inputs.begin(), workload.inputs.end()), workload.inputs.end());
  return workload;
}

bool can_run(const Device& device, const Workload& workload) {
  const Capabilities& can = device.capabilities;
  return device.is_usable() && (can.has_float64 || !workload.uses_float64) &&
         workload.largest_buffer <= can.largest_allocation &&
         (device.uses_host_memory() || workload.total_bytes() <= can.memory);
}

}  // namespace omnum::schedule
