#include "ir/kernel.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace omnum {
namespace {

// How much each access has to say in the order of the loops.
std::vector<std::int64_t> weights(const Kernel& kernel, const KernelArguments& arguments) {
  std::vector<std::int64_t> weight(arguments.accesses.size());
  const auto bytes = [&](std::size_t access, DType dtype) {
    return footprint(arguments.accesses[access], arguments.extents, dtype);
  };
  for (const Instruction& instruction : kernel.code) {
    if (instruction.reads_memory()) weight[instruction.slot] = bytes(instruction.slot, instruction.dtype);
  }
  // A scattered write costs more than a scattered read: the line is both fetched and written back.
  for (const Store& store : kernel.stores) {
    weight[store.access] = 2 * bytes(store.access, kernel.code[store.value].dtype);
  }
  return weight;
}

Dims memory_order(const Kernel& kernel, const KernelArguments& arguments) {
  const std::vector<std::int64_t> weight = weights(kernel, arguments);
  // Positive if `a` belongs outside `b`, zero if no access moves along both.
  const auto vote = [&](std::int64_t a, std::int64_t b) {
    std::int64_t sum = 0;
    for (std::size_t i = 0; i < weight.size(); ++i) {
      const std::int64_t along_a = std::abs(arguments.accesses[i].strides[a]);
      const std::int64_t along_b = std::abs(arguments.accesses[i].strides[b]);
      if (along_a != 0 && along_b != 0 && along_a != along_b)
        sum += along_a > along_b ? weight[i] : -weight[i];
    }
    return sum;
  };
  const bool ordered = rounds_by_order(kernel);
  Dims order;
  for (std::int64_t axis = 0; std::cmp_less(axis, kernel.rank); ++axis) {
    if (arguments.extents[axis] == 1) continue;
    std::size_t position = order.size();
    for (std::size_t i = order.size(); i-- > 0;) {
      if (ordered && has_axis(kernel.reduced, axis) && has_axis(kernel.reduced, order[i])) break;
      const std::int64_t outside = vote(axis, order[i]);
      if (outside < 0) break;
      if (outside > 0) position = i;
    }
    order.insert(position, axis);
  }
  return order;
}

}  // namespace

std::size_t KernelHash::operator()(const Kernel& kernel) const {
  std::uint64_t hash = kernel.reduced * 131 + kernel.rank;
  const auto mix = [&](std::uint64_t word) { hash = (hash ^ word) * 0x100000001b3ULL; };
  for (const Instruction& instruction : kernel.code) {
    mix(static_cast<unsigned>(instruction.code) | static_cast<unsigned>(instruction.dtype) << 8U |
        static_cast<unsigned>(instruction.op) << 16U);
    mix(instruction.operands[0] | static_cast<unsigned>(instruction.operands[1]) << 16U);
  }
  for (const Store& store : kernel.stores) mix(store.value);
  return hash;
}

std::int64_t element_at(const Access& access, const Dims& index) {
  std::int64_t element = access.offset;
  for (std::size_t axis = 0; axis < index.size(); ++axis) element += index[axis] * access.strides[axis];
  for (const Wrap& wrap : access.wraps) element += index[wrap.axis] >= wrap.from ? wrap.by : 0;
  return element;
}

std::vector<AffinePiece> affine_pieces(const Access& access, const Dims& extents) {
  std::vector<AffinePiece> pieces{{Dims(extents.size()), {0, extents, access.strides}}};
  for (const auto& [axis, from, by] : access.wraps) {
    for (std::size_t i = pieces.size(); i-- > 0;) {
      const std::int64_t before = from - pieces[i].start[axis];
      if (before <= 0 || before >= pieces[i].layout.shape[axis]) continue;
      AffinePiece rest = pieces[i];
      rest.start[axis] = from;
      rest.layout.shape[axis] -= before;
      pieces[i].layout.shape[axis] = before;
      pieces.push_back(std::move(rest));
    }
  }
  std::ranges::sort(pieces, std::ranges::lexicographical_compare, &AffinePiece::start);
  for (AffinePiece& piece : pieces) piece.layout.offset = element_at(access, piece.start);
  return pieces;
}

Axes axes_of(const Access& access) {
  Axes axes = 0;
  for (std::size_t axis = 0; axis < access.strides.size(); ++axis) {
    if (access.strides[axis] != 0) axes |= axis_bit(axis);
  }
  return axes;
}

std::vector<Axes> axes_of(const std::vector<Access>& accesses) {
  std::vector<Axes> moves(accesses.size());
  std::ranges::transform(accesses, moves.begin(), [](const Access& access) { return axes_of(access); });
  return moves;
}

std::vector<Axes> variation(const Kernel& kernel, std::span<const Axes> moves) {
  std::vector<Axes> varies(kernel.code.size());
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    const Instruction& instruction = kernel.code[id];
    if (instruction.reads_memory() || instruction.code == Code::Index) varies[id] = moves[instruction.slot];
    for (std::size_t i = 0; i < instruction.arity(); ++i) varies[id] |= varies[instruction.operands[i]];
    if (instruction.code == Code::Reduce) varies[id] &= ~kernel.reduced;
  }
  return varies;
}

std::vector<int> stages_of(const Kernel& kernel) {
  std::vector<int> stages(kernel.code.size());
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    const Instruction& instruction = kernel.code[id];
    for (std::size_t i = 0; i < instruction.arity(); ++i)
      stages[id] = std::max(stages[id], stages[instruction.operands[i]]);
    if (instruction.code == Code::Reduce) ++stages[id];
  }
  return stages;
}

bool has_stages(const Kernel& kernel, std::span<const Axes> moves) {
  if (kernel.reduced == 0) return false;
  const std::vector<int> stages = stages_of(kernel);
  return std::ranges::max(stages) > 1 || std::ranges::any_of(kernel.stores, [&](const Store& store) {
           return stages[store.value] > 0 && (moves[store.access] & kernel.reduced) != 0;
         });
}

bool keeps_order(const Kernel& kernel) {
  return std::ranges::any_of(kernel.code, [](const Instruction& instruction) {
    return instruction.code == Code::Reduce && keeps_order(instruction.reduction, instruction.dtype);
  });
}

bool multiplies_complex(const Kernel& kernel) {
  return std::ranges::any_of(kernel.code, [](const Instruction& instruction) {
    return instruction.code == Code::Reduce && instruction.reduction == Reduction::Product &&
           kind_of(instruction.dtype) == kComplex;
  });
}

bool rounds_by_order(const Kernel& kernel) {
  return keeps_order(kernel) || std::ranges::any_of(kernel.code, [](const Instruction& instruction) {
           return instruction.code == Code::Reduce && is_float_sum(instruction.reduction, instruction.dtype);
         });
}

Range reach(const Layout& layout, Range offset_range) {
  const Range own = reach(layout);
  return {own.begin + offset_range.begin, own.end + offset_range.end - 1};
}

std::int64_t footprint(const Access& access, const Dims& extents, DType dtype) {
  std::int64_t bytes = size_of(dtype);
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (access.strides[axis] != 0) bytes *= extents[axis];
  }
  return bytes;
}

std::vector<MatrixRun> runs_of(const MatrixProduct& product, std::int64_t most) {
  const std::size_t stacked = product.out.rank() - 2;
  Kernel kernel{.rank = static_cast<std::uint8_t>(stacked)};
  KernelArguments stack{.extents = Dims(product.out.shape.begin(), product.out.shape.begin() + stacked)};
  for (const Layout* layout : {&product.a, &product.b, &product.out})
    stack.accesses.push_back(
        {layout->offset, Dims(layout->strides.begin(), layout->strides.begin() + stacked)});
  simplify_loops(kernel, stack);

  std::vector<MatrixRun> runs;
  const std::int64_t last_extent = kernel.rank > 0 ? stack.extents.back() : 1;
  for (std::int64_t first = 0; first < omnum::product(stack.extents); first += runs.back().count) {
    MatrixRun& run = runs.emplace_back();
    run.count = std::min(last_extent - first % last_extent, most);
    for (std::size_t i = 0; i < 3; ++i) {
      const Access& access = stack.accesses[i];
      run.offsets[i] = access.offset;
      run.strides[i] = kernel.rank > 0 ? access.strides.back() : 0;
      std::int64_t rest = first;
      for (std::size_t axis = kernel.rank; axis-- > 0; rest /= stack.extents[axis])
        run.offsets[i] += rest % stack.extents[axis] * access.strides[axis];
    }
  }
  return runs;
}

void simplify_loops(Kernel& kernel, KernelArguments& arguments) {
  Dims extents;
  Dims innermost;                 // For each new axis, the old one whose strides it takes.
  Dims merged_into(kernel.rank);  // For each old axis, the new one.
  Dims scale(kernel.rank, 1);     // And its step along that.
  Axes reduced = 0;
  Axes wrapped = 0;
  for (const Access& access : arguments.accesses) {
    for (const Wrap& wrap : access.wraps) wrapped |= axis_bit(wrap.axis);
  }
  for (const std::int64_t axis : memory_order(kernel, arguments)) {
    const std::int64_t extent = arguments.extents[axis];
    const bool is_reduced = has_axis(kernel.reduced, axis);
    const bool merges = !extents.empty() && !has_axis(wrapped, axis) &&
                        has_axis(reduced, extents.size() - 1) == is_reduced &&
                        std::ranges::all_of(arguments.accesses, [&](const Access& access) {
                          return access.strides[innermost.back()] == access.strides[axis] * extent;
                        });
    if (merges) {
      for (std::size_t outer = 0; outer < scale.size(); ++outer)
        scale[outer] *= merged_into[outer] == std::ssize(extents) - 1 ? extent : 1;
      extents.back() *= extent;
      innermost.back() = axis;
      continue;
    }
    if (is_reduced) reduced |= axis_bit(extents.size());
    merged_into[axis] = std::ssize(extents);
    scale[axis] = 1;
    extents.push_back(extent);
    innermost.push_back(axis);
  }
  for (Access& access : arguments.accesses) {
    Dims strides;
    for (const std::int64_t axis : innermost) strides.push_back(access.strides[axis]);
    access.strides = std::move(strides);
    for (Wrap& wrap : access.wraps)
      wrap = {static_cast<std::size_t>(merged_into[wrap.axis]), wrap.from * scale[wrap.axis], wrap.by};
  }
  kernel.rank = static_cast<std::uint8_t>(extents.size());
  kernel.reduced = reduced;
  arguments.extents = std::move(extents);
}

}  // namespace omnum
