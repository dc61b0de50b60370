#include "backends/emit/product.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/emit/body.h"

namespace omnum::emit {
namespace {

constexpr const char* kProduct =
#include "product.cl.inc"
    ;
constexpr const char* kSlab =
#include "product_slab.cl.inc"
    ;
constexpr const char* kPeak =
#include "product_peak.cl.inc"
    ;

// CUDA's limit on the second dimension of a grid.
constexpr std::int64_t kMostMatrices = 65535;
// Enough for two units with a latency of six cycles, and few enough for sixteen registers.
constexpr int kChains = 12;

enum Operand : std::uint8_t { kA, kB, kOut };
constexpr Axes kDenseColumns = axis_bit(0), kDenseRows = axis_bit(1);
constexpr std::array kNames{"a", "b", "out"};

std::int64_t part_length(const MatrixProduct& product, const Tiling& tiling) {
  // The matrices of a stack fill the device as well as parts do.
  const std::int64_t parts = divide_up(tiling.split, product.matrices());
  return divide_up(divide_up(product.k(), parts), tiling.depth) * tiling.depth;
}

// How the kernel moves one of the three matrices.
struct Movement {
  Movement(const Variant& variant, Operand operand) {
    const Tiling& tiling = variant.tiling;
    const Axes units = variant.units[operand];
    is_staged = operand != kOut && (operand == kA ? tiling.stages_a : tiling.stages_b);
    block = operand == kA ? tiling.block.m : tiling.block.n;
    panel = operand == kA ? tiling.panel().m : tiling.panel().n;
    along_k = units == (operand == kA ? kDenseRows : kDenseColumns);
    is_dense = is_staged ? units != 0 : units == kDenseRows;
    // No chunk may straddle two steps or two panels, or be misaligned in its slab.
    const int fitting = std::gcd(tiling.load, along_k ? tiling.depth : std::gcd(panel, tiling.padding));
    lanes = !is_staged ? tiling.vector : fitting;
    if (is_staged && !is_dense) lanes = 1;
  }

  bool is_staged, along_k, is_dense;
  int block, panel, lanes;
};

Axes dense_axis(const Layout& layout) {
  if (layout.strides.back() == 1) return kDenseRows;
  return layout.strides[layout.rank() - 2] == 1 ? kDenseColumns : 0;
}

bool is_aligned(const Layout& layout, std::int64_t start, DType dtype, int lanes) {
  const std::size_t dense = layout.rank() - (dense_axis(layout) == kDenseRows ? 1 : 2);
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (axis != dense && layout.shape[axis] > 1 && layout.strides[axis] % lanes != 0) return false;
  }
  return (start + layout.offset * size_of(dtype)) % (lanes * size_of(dtype)) == 0;
}

// The constants and the macros that product.cl and product_slab.cl use for one matrix.
std::string describe(Library& library, DType dtype, const Variant& variant, Operand operand) {
  const Movement moves(variant, operand);
  const Dialect& dialect = library.dialect();
  const std::string name = std::array{"A", "B", "OUT"}[operand];
  const std::string type = library.name({dtype, moves.lanes});
  const bool is_whole = has_axis(variant.whole, operand);
  const bool is_cast = moves.lanes == 1 || variant.aligned;
  const std::string place = format("(*({} {}*)(p))", dialect.global, type);
  Writer out;
  for (const auto& [suffix, value] : {std::pair{"BLOCK", moves.block},
                                      {"PANEL", moves.panel},
                                      {"PITCH", moves.panel + variant.tiling.padding},
                                      {"LANES", moves.lanes},
                                      {"STAGED", moves.is_staged},
                                      {"ALONG_K", moves.along_k},
                                      {"WHOLE", is_whole}})
    out("#define {}_{} {}", name, suffix, value);
  out("#define {}_LOAD(p) {}", name, is_cast ? place : format(dialect.load, moves.lanes, "(p)"));
  out("#define {}_STORE(p, value) {}", name,
      is_cast ? place + " = value" : format(dialect.store, moves.lanes, "(p)", "value"));
  return out.text() + (moves.is_staged ? library.expand(kSlab, {dtype, moves.lanes}, name) : "");
}

std::string definitions(Library& library, DType dtype, const Variant& variant) {
  const Tiling& tiling = variant.tiling;
  const Dialect& dialect = library.dialect();
  const Type vector{dtype, tiling.vector};
  Writer out;
  out("// {}", to_string(tiling));
  out("#define FUNCTION {}\n#define LOCAL {}\n#define TO_LOCAL {}", dialect.function, dialect.local,
      dialect.to_local);
  for (const auto& [name, value] :
       {std::pair{"GROUP_M", tiling.group.m},
        {"GROUP_N", tiling.group.n},
        {"ROWS", tiling.registers.m},
        {"VECTORS", tiling.registers.n / tiling.vector},
        {"LANES", tiling.vector},
        {"DEPTH", tiling.depth},
        {"PREFETCH", tiling.prefetch},
        {"SLAB_ALIGNMENT", std::max(tiling.vector, tiling.load) * size_of(dtype)}})
    out("#define {} {}", name, value);
  // NVRTC expands no macro in a pragma.
  out("enum { UNROLL = {} };", tiling.unroll);
  out("#define TRUTH {}", library.require("truth_of_byte", vector.scalar()));
  out("#define ADD {}", library.require("add", vector.scalar()));
  if (!tiling.stages_b)
    out("#define GATHER(p, stride, valid) {}",
        vector.lanes == 1 ? "*(p)" : library.gather(vector, "p", "stride", "valid"));
  for (const Operand operand : {kA, kB, kOut}) out.append(describe(library, dtype, variant, operand));
  return out.text();
}

int peak_lanes(DType dtype, const Target& target) {
  return target.is_serial ? static_cast<int>(std::min<std::int64_t>(target.vector_bytes / size_of(dtype), 16))
                          : 1;
}

int peak_group(const Target& target) { return target.is_serial ? 1 : target.group_size; }

}  // namespace

Nest as_reduction(const MatrixProduct& product) {
  const std::size_t rank = product.out.rank();
  // The axes are the stack's, then i, j and k.
  KernelArguments arguments{.extents = product.out.shape};
  arguments.extents.push_back(product.k());
  arguments.accesses = {{product.a.offset, product.a.strides},
                        {product.b.offset, product.b.strides},
                        {product.out.offset, product.out.strides}};
  arguments.accesses[0].strides.insert(rank - 1, 0);
  Dims& b_strides = arguments.accesses[1].strides;
  b_strides.push_back(std::exchange(b_strides[rank - 2], 0));
  arguments.accesses[2].strides.push_back(0);

  const DType dtype = product.dtype;
  Kernel kernel{
      .rank = static_cast<std::uint8_t>(rank + 1), .reduced = axis_bit(rank), .buffer_of_access = {0, 1, 2}};
  kernel.code = {{.code = Code::Load, .dtype = dtype, .slot = 0},
                 {.code = Code::Load, .dtype = dtype, .slot = 1},
                 {.code = Code::Apply, .dtype = dtype, .op = Op::Multiply, .operands = {0, 1}}};
  if (product.k() > 1) kernel.code.push_back({.code = Code::Reduce, .dtype = dtype, .operands = {2}});
  kernel.stores = {{static_cast<Register>(kernel.code.size() - 1), 2}};
  simplify_loops(kernel, arguments);
  return {std::move(kernel), std::move(arguments)};
}

std::int64_t parts_of(const MatrixProduct& product, const Tiling& tiling) {
  return divide_up(product.k(), part_length(product, tiling));
}

Nest sum_of_parts(const MatrixProduct& product, std::int64_t parts) {
  const Layout& out = product.out;
  Nest nest{
      {.rank = static_cast<std::uint8_t>(out.rank() + 1),
       .reduced = axis_bit(out.rank()),
       .code = {{.code = Code::Load, .dtype = product.dtype}, {.code = Code::Reduce, .dtype = product.dtype}},
       .stores = {{1, 1}},
       .buffer_of_access = {0, 1}},
      {out.shape, {{0, c_layout(out.shape).strides}, {out.offset, out.strides}}}};
  nest.arguments.extents.push_back(parts);
  nest.arguments.accesses[0].strides.push_back(out.size());
  nest.arguments.accesses[1].strides.push_back(0);
  simplify_loops(nest.kernel, nest.arguments);
  return nest;
}

Launch plan_product(const MatrixProduct& product, const Tiling& tiling, std::span<const std::int64_t> starts,
                    const Target& target) {
  const std::array layouts{&product.a, &product.b, &product.out};
  const std::size_t stacked = product.out.rank() - 2;
  const std::int64_t parts = parts_of(product, tiling);
  const bool wide =
      parts * product.out.size() >= target.least_wide ||
      std::ranges::any_of(layouts, [&](const Layout* layout) {
        return std::max(reach(*layout).end - reach(*layout).begin, layout->size()) >= target.least_wide;
      });
  Launch launch{{.family = Variant::Product,
                 .group_size = static_cast<int>(tiling.group.area()),
                 .wide = wide,
                 .aligned = target.needs_alignment,
                 .tiling = tiling},
                {{0, false}, {1, false}, {2, true}}};
  Variant& variant = launch.variant;
  variant.tiling.split = 1;  // It is an argument.
  const bool is_specialised = product.out.size() >= target.least_specialised / product.k();
  for (const Operand operand : {kA, kB, kOut}) {
    variant.units.push_back(is_specialised ? dense_axis(*layouts[operand]) : 0);
    const Movement moves(variant, operand);
    if (moves.is_dense &&
        (!variant.aligned || is_aligned(*layouts[operand], starts[operand], product.dtype, moves.lanes)))
      variant.whole |= axis_bit(operand);
  }

  const std::int64_t across = divide_up(product.n(), tiling.block.n);
  const std::int64_t blocks = across * divide_up(product.m(), tiling.block.m);
  for (const MatrixRun& run : runs_of(product, kMostMatrices)) {
    Pass& pass = launch.passes.emplace_back();
    pass.groups = {parts * blocks, run.count};
    for (const auto& [stem, value] : {std::pair{"m", product.m()},
                                      {"n", product.n()},
                                      {"k", product.k()},
                                      {"across", across},
                                      {"blocks", blocks},
                                      {"part_length", part_length(product, tiling)},
                                      {"out_part", product.out.size()}})
      pass.parameters.push_back({.stem = stem, .value = index_value(value, wide)});
    for (const Operand i : {kA, kB, kOut}) {
      pass.parameters.push_back(
          {"offset", i, -1, Scalar::of(starts[i] + run.offsets[i] * size_of(product.dtype))});
      pass.parameters.push_back({"stack", i, -1, index_value(run.strides[i], wide)});
      for (int axis = 0; axis < 2; ++axis)
        pass.parameters.push_back(
            {"stride", i, axis, index_value(layouts[i]->strides[stacked + axis], wide)});
    }
  }
  return launch;
}

std::string product_source(DType dtype, const Launch& launch, const Dialect& dialect) {
  const Variant& variant = launch.variant;
  Library library(dialect, false);
  Writer out;
  out.append(definitions(library, dtype, variant));
  open_kernel(out, library, launch);
  for (const Operand i : {kA, kB, kOut}) {
    out("{0} {1}{2}* {3} = ({0} {1}{2}*)(buffer{4} + offset{4}) + (Index){5} * stack{4};", dialect.global,
        i == kOut ? "" : "const ", library.name({dtype}), kNames[i], int{i}, dialect.second_group);
    const auto stride = [&](int axis) {
      return has_axis(variant.units[i], axis) ? "1" : format("stride{}_{}", int{i}, axis);
    };
    out("const Index {0}_row = {1}, {0}_col = {2};", kNames[i], stride(0), stride(1));
  }
  const std::string body = library.expand(kProduct, {dtype, variant.tiling.vector});
  return library.program(out.text() + body + "}\n", variant.wide);
}

std::int64_t peak_elements(DType dtype, const Target& target) {
  return divide_up(target.resident_items, peak_group(target)) * peak_group(target) * kChains *
         peak_lanes(dtype, target);
}

Launch plan_peak(DType dtype, std::int32_t steps, std::int64_t start, const Target& target) {
  return {{.family = Variant::Product, .group_size = peak_group(target), .lanes = peak_lanes(dtype, target)},
          {{0, true}},
          {{{divide_up(target.resident_items, peak_group(target)), 1},
            {{.stem = "offset", .value = Scalar::of(start)},
             {.stem = "steps", .value = index_value(steps, false)}}}}};
}

std::string peak_source(DType dtype, const Launch& launch, const Dialect& dialect) {
  Library library(dialect, false);
  Writer out;
  open_kernel(out, library, launch);
  out("enum { GROUP = {}, CHAINS = {} };", launch.variant.group_size, kChains);
  const std::string body = library.expand(kPeak, {dtype, launch.variant.lanes});
  return library.program(out.text() + body + "}\n", false);
}

}  // namespace omnum::emit
