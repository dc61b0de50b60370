#include "placement/cost_model.h"

#include <algorithm>
#include <bit>

#include "devices/registry.h"

namespace omnum::placement {
namespace {

// An element at a random place costs a part of its line besides.
constexpr double kTrafficPerJump = 24;
// So many bytes fit a core's first cache, or a group's local memory. A GPU runs some hundreds of groups at once.
constexpr double kCachedTarget = 32 << 10, kGroups = 256;
// For each element and each doubling of its line. Half of the five operations are fused with the others.
constexpr double kAdditionsPerButterfly = 2.5;

std::size_t precision_of(DType dtype) { return size_of(real_of(dtype)) == 8 ? 1 : 0; }

void note_dtype(fusion::Effort& effort, DType dtype) {
  effort.uses_float64 |= real_of(dtype) == DType::F64;
  effort.uses_float32 |= real_of(dtype) == DType::F32;
}

void add_nest(fusion::Effort& effort, const fusion::PlannedNest& nest) {
  const Kernel& kernel = nest.kernel;
  const Dims& extents = nest.arguments.extents;
  effort.size += product(extents);
  effort.structure = effort.structure * 31 + KernelHash{}(kernel);
  effort.is_sequential |= multiplies_complex(kernel);
  for (const Store& store : kernel.stores) {
    effort.traffic += static_cast<double>(
        footprint(nest.arguments.accesses[store.access], extents, kernel.code[store.value].dtype));
  }
  for (const Instruction& instruction : kernel.code) {
    note_dtype(effort, instruction.dtype);
    if (instruction.code == Code::Lookup)
      effort.traffic += kTrafficPerJump * static_cast<double>(product(extents));
    if (instruction.arity() == 0 || instruction.code == Code::Lookup) continue;
    const DType dtype = kernel.code[instruction.operands[instruction.arity() - 1]].dtype;
    const Op op = instruction.code == Code::Reduce ? combining_op(instruction.reduction) : instruction.op;
    effort.arithmetic[precision_of(dtype)] += static_cast<double>(product(extents)) * info(op).cost;
    effort.is_only_for_cpu |= is_only_for_cpu(op);
    const bool divides = op == Op::Divide || op == Op::Reciprocal || op == Op::Sqrt || op == Op::FloorDivide;
    effort.divides_float32 |= divides && real_of(dtype) == DType::F32;
  }
}

// A stencil reads its input many times, but from the cache.
double bytes_read(const fusion::Job& job) {
  std::vector<std::int64_t> bytes(job.step.buffers.size());
  for (const auto& [kernel, arguments, sources, constants, follows] : job.step.nests) {
    for (const Instruction& load : kernel.code) {
      if (load.reads_memory())
        bytes[kernel.buffer_of_access[load.slot]] +=
            footprint(arguments.accesses[load.slot], arguments.extents, load.dtype);
    }
  }
  std::int64_t total = 0;
  for (std::size_t i = 0; const fusion::PlannedBuffer& buffer : job.step.buffers)
    total += std::min(bytes[i++], job.nodes[std::max(buffer.input, buffer.output)]->bytes());
  return static_cast<double>(total);
}

// What each routine costs besides one pass over its operands.
struct RoutineCost {
  fusion::Effort& effort;
  const Routine& routine;

  void operator()(const MatrixProduct& product) const {
    effort.products[precision_of(product.dtype)] = static_cast<double>(product.out.size()) *
                                                   static_cast<double>(product.k()) *
                                                   (kind_of(product.dtype) == kComplex ? 8 : 2);
  }

  void operator()(const Scatter& scatter) const {
    const Routine::Operand& target = routine.operands.back();
    const auto places = static_cast<double>(target.offset_range.end - target.offset_range.begin);
    const bool is_small = places * static_cast<double>(size_of(target.dtype)) <= kCachedTarget;
    if (!is_small) effort.traffic += 2 * kTrafficPerJump * static_cast<double>(effort.size);
    // A GPU combines the values for a small target within each of its many groups first.
    if (!scatter.is_unique)
      effort.collisions =
          static_cast<double>(scatter.rows) / places / (is_small && scatter.combination ? kGroups : 1);
  }

  void operator()(const Scan& scan) const {
    effort.is_sequential = keeps_order(scan.reduction, routine.dtype()) &&
                           scan.outer * scan.inner < scan.length &&
                           (scan.inner > 1 || kind_of(routine.dtype()) == kComplex);
  }

  // A sort goes through its data about once for each doubling.
  void operator()(const Sort& sort) const {
    effort.traffic *= std::bit_width(static_cast<std::uint64_t>(sort.length));
    effort.launches = 3 * static_cast<double>(size_of(routine.dtype()));  // for each byte of a key
  }

  void operator()(const Transform& transform) const {
    effort.traffic *= static_cast<double>(transform.steps.size());
    for (const Transform::Step& step : transform.steps) {
      effort.arithmetic[precision_of(routine.dtype())] +=
          kAdditionsPerButterfly * static_cast<double>(step.lines() * step.length) *
          std::bit_width(static_cast<std::uint64_t>(step.length));
    }
  }

  void operator()(const Factorisation& each) const {
    effort.is_scalar_on_cpu = each.count == 1;
    const auto entries = static_cast<double>(each.count * each.rows * (each.cols + 3 * each.sides));
    effort.arithmetic[1] +=
        entries * static_cast<double>(each.cols) * (kind_of(routine.dtype()) == kComplex ? 4 : 1);
  }

  // A GPU has a work-item for each line.
  void operator()(const Recurrence& each) const {
    effort.is_sequential = each.lines < each.length;
    effort.arithmetic[precision_of(routine.dtype())] += 4 * static_cast<double>(effort.size * each.order);
  }

  void operator()(const SparseProduct& /*product*/) const { effort.is_only_for_cpu = true; }
  void operator()(const Compress& /*compress*/) const {}
  void operator()(const Pcg64& /*generator*/) const {}
  // Its passes are short, but each has few groups.
  void operator()(const Twister& /*generator*/) const { effort.launches = 8; }
};

void add_routine(fusion::Effort& effort, const Routine& routine) {
  effort.size = routine.size();
  effort.launches = 2;
  effort.structure = routine.what.index() * kDTypeCount + index_of(routine.dtype());
  for (const Routine::Operand& operand : routine.operands) {
    note_dtype(effort, operand.dtype);
    // A broadcast operand comes from the cache.
    const Range span = reach(operand.layout);
    effort.traffic +=
        static_cast<double>(std::min(operand.layout.size(), span.end - span.begin) * size_of(operand.dtype));
  }
  std::visit(RoutineCost{effort, routine}, routine.what);
}

}  // namespace

std::int64_t work_size(const PendingOp& work) {
  return work.routine ? work.routine->size() : work.loop_size();
}

// A routine's details are no part of its plan's key, so only the effort of nests is kept.
fusion::Effort effort_of(const fusion::Job& job) {
  if (job.step.effort) return *job.step.effort;
  fusion::Effort effort;
  if (job.work().routine) add_routine(effort, *job.work().routine);
  for (const fusion::PlannedNest& nest : job.step.nests) add_nest(effort, nest);
  // Thin nests share one launch more, and so do the parts of a reduction.
  const auto adds_launch = [](const fusion::PlannedNest& nest) {
    return nest.follows || nest.kernel.reduced != 0;
  };
  if (std::ranges::any_of(job.step.nests, adds_launch)) ++effort.launches;
  effort.traffic += bytes_read(job);
  for (const fusion::PlannedBuffer& buffer : job.step.buffers) {
    const std::int64_t bytes = job.nodes[std::max(buffer.input, buffer.output)]->bytes();
    effort.largest_buffer = std::max(effort.largest_buffer, bytes);
    effort.total_bytes += bytes;
    if (buffer.input == fusion::kNoVertex) effort.new_bytes += bytes;
    if (buffer.output != fusion::kNoVertex) effort.output_bytes += bytes;
  }
  if (!job.work().routine) job.step.effort = effort;
  return effort;
}

bool can_run(const Device& device, const fusion::Effort& effort) {
  const Capabilities& can = device.capabilities;
  return device.is_usable() && (!effort.is_only_for_cpu || &device == &devices::host_device()) &&
         (can.has_float64 || !effort.uses_float64) && effort.largest_buffer <= can.largest_allocation &&
         (device.uses_host_memory() || effort.total_bytes <= can.memory);
}

DeviceRates ordinary_cpu(int threads) {
  return {.launch_seconds = 5e-6,
          .bandwidth = 10e9 * std::min(threads, 4),
          .arithmetic = {16e9 * threads, 8e9 * threads},
          .products = {50e9 * threads, 25e9 * threads}};
}

double running_seconds(const DeviceRates& rates, const fusion::Effort& effort) {
  double arithmetic = 0;
  for (std::size_t i = 0; i < 2; ++i) {
    arithmetic += effort.arithmetic[i] / rates.arithmetic[i];
    if (effort.products[i] > 0) arithmetic += effort.products[i] / rates.products[i];
  }
  return effort.launches * rates.launch_seconds + std::max(effort.traffic / rates.bandwidth, arithmetic);
}

// Under "auto", data on a device that is not measured can only leave, so there the time makes no difference.
double transfer_seconds(const Device& device, std::int64_t bytes) {
  if (device.uses_host_memory() || !device.rates) return 0;
  return device.rates->transfer_seconds + static_cast<double>(bytes) / device.rates->transfer_bandwidth;
}

}  // namespace omnum::placement
