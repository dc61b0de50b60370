#include "array/factorisations.h"

namespace omnum::array {
namespace {

std::vector<Dims> result_shapes(const Factorisation& what) {
  const auto [kind, count, rows, cols, sides] = what;
  switch (kind) {
    case Factorisation::Solve: return {{count, rows, sides}, {count}};
    case Factorisation::Pivots: return {{count, cols}, {count}};
    case Factorisation::Lu: return {{count, rows, cols}, {count, rows}, {count}};
    default: return {{count, rows, cols}, {count}};
  }
}

}  // namespace

std::vector<Array> factorise(const Context& context, Factorisation::Kind kind, const Array& matrices,
                             const Array* sides) {
  const auto is_stack = [&](const Array& each) {
    return each.rank() == 3 && each.size() > 0 && real_of(each.dtype) == DType::F64 &&
           each.dtype == matrices.dtype && each.shape()[0] == matrices.shape()[0] &&
           each.shape()[1] == matrices.shape()[1];
  };
  if (!is_stack(matrices) || (sides != nullptr && (kind != Factorisation::Solve || !is_stack(*sides))))
    throw InvalidArgument("a factorisation takes stacks of matrices in double precision");
  Factorisation what{kind, matrices.shape()[0], matrices.shape()[1], matrices.shape()[2]};
  if (what.rows < what.cols || (what.rows > what.cols && kind != Factorisation::Lu))
    throw InvalidArgument("the matrices must be square");
  if (kind == Factorisation::Solve) what.sides = (sides != nullptr ? *sides : matrices).shape()[2];

  const Layout whole = c_layout({what.result_offset(3)});
  const Array all = sides != nullptr
                        ? dispatch::run(context, {what}, {matrices, *sides}, matrices.dtype, whole)
                        : dispatch::run(context, {what}, {matrices}, matrices.dtype, whole);
  std::vector<Array> results;
  for (const Dims& shape : result_shapes(what)) {
    Layout layout = c_layout(shape);
    layout.offset = what.result_offset(static_cast<int>(results.size()));
    results.push_back(all.viewed_as(layout));
  }
  return results;
}

}  // namespace omnum::array
