#include "backends/emit/product.h"

#include <algorithm>
#include <bit>

#include "backends/emit/body.h"

namespace omnum::emit {
namespace {

constexpr const char* kProduct =
#include "product.cl.inc"
    ;

constexpr std::int64_t kThin = 16;
// CUDA's limit on the second dimension of a grid.
constexpr std::int64_t kMostMatrices = 65535;

// The largest square of work-items that fits a group, up to 16 by 16.
int side_of(int group_size) {
  return std::min(1 << std::countr_zero(static_cast<unsigned>(group_size)) / 2, 16);
}

}  // namespace

std::optional<std::pair<Kernel, KernelArguments>> as_reduction(const MatrixProduct& product) {
  const Dims& shape = product.out.shape;
  const std::size_t rank = shape.size();
  if (std::min(shape[rank - 2], shape[rank - 1]) >= kThin) return std::nullopt;
  // The axes are the stack's, then i, j and k.
  KernelArguments arguments{.extents = shape};
  arguments.extents.push_back(product.a.shape.back());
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
  if (arguments.extents.back() > 1)
    kernel.code.push_back({.code = Code::Reduce, .dtype = dtype, .operands = {2}});
  kernel.stores = {{static_cast<ValueId>(kernel.code.size() - 1), 2}};
  simplify_loops(kernel, arguments);
  return std::pair{std::move(kernel), std::move(arguments)};
}

Launch plan_product(const MatrixProduct& product, std::span<const std::int64_t> starts,
                    const Target& target) {
  const std::array layouts{&product.a, &product.b, &product.out};
  const Dims& shape = product.out.shape;
  const std::size_t stacked = shape.size() - 2;
  const std::int64_t side = side_of(target.group_size);
  const bool wide = std::ranges::any_of(layouts, [&](const Layout* layout) {
    return std::max(reach(*layout).end - reach(*layout).begin, layout->size()) >= target.least_wide;
  });
  Launch launch{{.family = Variant::Product, .group_size = static_cast<int>(side * side), .wide = wide},
                {{0, false}, {1, false}, {2, true}}};
  const auto squares = [&](std::size_t axis) { return (shape[axis] + 4 * side - 1) / (4 * side); };

  for (const MatrixRun& run : runs_of(product, kMostMatrices)) {
    Pass& pass = launch.passes.emplace_back();
    pass.groups = {squares(stacked) * squares(stacked + 1), run.count};
    const auto add = [&](const char* stem, std::int64_t value) {
      pass.parameters.push_back({.stem = stem, .value = index_value(value, wide)});
    };
    add("m", shape[stacked]);
    add("n", shape.back());
    add("k", product.a.shape.back());
    add("squares", squares(stacked + 1));
    for (int i = 0; i < 3; ++i) {
      const Layout& layout = *layouts[i];
      pass.parameters.push_back(
          {"offset", i, -1, Scalar::of(starts[i] + run.offsets[i] * size_of(product.dtype))});
      pass.parameters.push_back({"stack", i, -1, index_value(run.strides[i], wide)});
      add(std::array{"a_row", "b_row", "out_row"}[i], layout.strides[stacked]);
      add(std::array{"a_col", "b_col", "out_col"}[i], layout.strides[stacked + 1]);
    }
  }
  return launch;
}

std::string product_source(DType dtype, const Launch& launch, const Dialect& dialect) {
  Writer out;
  Library library(dialect, false);
  const std::string type = library.name({dtype});
  open_kernel(out, library, launch);
  out("enum { SIDE = {}, DEPTH = {} };", side_of(launch.variant.group_size), size_of(dtype) > 4 ? 8 : 16);
  for (int i = 0; i < 3; ++i) {
    out("{0} {1}{2}* {3} = ({0} {1}{2}*)(buffer{4} + offset{4}) + (Index){5} * stack{4};", dialect.global,
        i < 2 ? "const " : "", type, std::array{"a", "b", "out"}[i], i, dialect.second_group);
  }
  out("{} {} a_slab[DEPTH][4 * SIDE + 1], b_slab[DEPTH][4 * SIDE + 1];", dialect.local, type);
  const std::string body = library.expand(kProduct, {dtype});
  return library.program(out.text() + body + "}\n", launch.variant.wide);
}

}  // namespace omnum::emit
