#include "ir/routine.h"

#include <algorithm>

namespace omnum {
namespace {

const char* name_of(const MatrixProduct& product) { return product.fp_warning_mask.name; }
const char* name_of(const Scatter& /*scatter*/) { return "scatter"; }
const char* name_of(const Scan& /*scan*/) { return "scan"; }
const char* name_of(const Sort& sort) { return sort.places.empty() ? "sort" : "select"; }
const char* name_of(const Compress& /*compress*/) { return "compress"; }
const char* name_of(const Pcg64& /*generator*/) { return "random"; }
const char* name_of(const Twister& /*generator*/) { return "random"; }
const char* name_of(const Transform& /*transform*/) { return "fft"; }
const char* name_of(const Recurrence& /*recurrence*/) { return "filter"; }
const char* name_of(const SparseProduct& /*product*/) { return "sparse product"; }
const char* name_of(const Factorisation& factorisation) {
  return std::array{"solve", "det", "lu", "cholesky"}[factorisation.kind];
}

std::int64_t work_size(const Scatter& scatter) { return scatter.rows * scatter.cols; }
std::int64_t work_size(const Scan& scan) { return scan.outer * scan.length * scan.inner; }
std::int64_t work_size(const Sort& sort) { return sort.rows * sort.length; }
std::int64_t work_size(const Compress& compress) { return compress.length; }
std::int64_t work_size(const Pcg64& generator) { return generator.count; }
std::int64_t work_size(const Twister& generator) { return generator.blocks * Twister::kWords; }
std::int64_t work_size(const Transform& transform) {
  return 2 * transform.steps[0].lines() * transform.steps[0].length * std::ssize(transform.steps);
}
std::int64_t work_size(const Recurrence& each) { return each.lines * each.length * each.sections; }
std::int64_t work_size(const SparseProduct& product) {
  return (product.rows + product.entries) * product.columns;
}
std::int64_t work_size(const Factorisation& each) {
  return each.count * each.rows * (each.cols + each.sides) * (1 + each.cols / 4);
}

}  // namespace

std::int64_t work_size(const MatrixProduct& product) {
  const double size =
      static_cast<double>(product.out.size()) * static_cast<double>(product.k()) / kProductSpeed;
  return static_cast<std::int64_t>(std::min(size, 0x1p62));
}

// The nearest term is far enough back for the compiler to vectorise the loop.
void Twister::continue_from_first_block(std::span<std::uint32_t> words) {
  std::uint32_t* const x = words.data();
  for (std::size_t i = 0; i + kWords < words.size(); ++i)
    x[i + kWords] = next_word(x[i], x[i + 1], x[i + kWords - kLag]);
}

std::int64_t Routine::size() const {
  return std::visit([](const auto& each) { return work_size(each); }, what);
}

const char* Routine::name() const {
  return std::visit([](const auto& each) { return name_of(each); }, what);
}

Routine as_routine(const MatrixProduct& product) {
  const auto operand = [&](const Layout& layout) { return Routine::Operand{layout, product.dtype, {0, 1}}; };
  return {product, {operand(product.a), operand(product.b), operand(product.out)}, product.fp_warning_mask};
}

}  // namespace omnum
