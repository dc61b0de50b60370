// `solve`, `inv` and `det` of one small matrix, and `sort` of a vector, by the inner loops that NumPy itself would run.
#include "binding/functions/numpy_loops.h"
#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

// On more elements omnum may take another way: see functions/small_matrices.cpp.
constexpr Word kMostElements = 1024;

Variant small_operand(Compiler& c, const Value& given) {
  const Variant source = given.only().has_elements() ? given.only() : array_from(c, given.only());
  require(source.dtype() == DType::F64 || source.dtype() == DType::I64,
          format("linear algebra on {}", source.description()));
  const Variant array = source.dtype() == DType::F64 && source.is(Form::Array)
                            ? source
                            : copy_of(c, cast_elements(c, source, DType::F64));
  c.code.guard(c.code.is_within(small_count(c, shape_of(array)), 1, kMostElements),
               "linear algebra on a matrix that is empty or large");
  return array;
}

}  // namespace

Value factorise(Compiler& c, std::string_view name, const Arguments& arguments) {
  Emitter& code = c.code;
  std::vector<Variant> operands;
  for (const Value& each : name == "solve" ? arguments.bind({"a", "b"}) : arguments.bind({"a"}))
    operands.push_back(small_operand(c, each));
  const Variant matrix = operands.front();
  const Variant last = operands.back();
  require(matrix.rank() == 2 && last.rank() <= 2, "linear algebra on other than one matrix");
  // Hazard: a matrix that is not square is the interpreter's to refuse.
  code.guard(code.both(code.compare("eq", matrix.extent(0), matrix.extent(1)),
                       code.compare("eq", matrix.extent(0), last.extent(0))),
             "shapes that do not agree");
  const bool is_determinant = name == "det";
  const Variant result =
      new_array(c, DType::F64, is_determinant ? Shape{word(1)} : shape_of(last), bit(false));
  operands.push_back(result);
  // The loop's three arguments lie in turn on the stack: addresses, extents and strides.
  std::vector<Reg> words(3, word(0));
  for (std::size_t i = 0; i < operands.size(); ++i) words[i] = operands[i].regs[kData];
  words.insert(words.end(), {word(1), matrix.extent(0), last.extent(last.rank() - 1)});
  words.insert(words.end(), operands.size(), word(0));
  for (const Variant& each : operands) {
    for (std::size_t axis = 0; axis < each.rank(); ++axis) words.push_back(each.stride(axis));
  }
  for (Word i = 0; i < std::ssize(words); ++i) code.store(words[i], Emitter::scratch(), 8 * i);
  const nb::object ufunc = nb::module_::import_("numpy.linalg._umath_linalg")
                               .attr(last.rank() == 1 ? "solve1" : std::string(name).c_str());
  const cpu::BorrowedLoop& loop = c.knowledge.borrowed_loops.emplace_back(inner_loop(ufunc, DType::F64));
  require(loop.function != nullptr, "a NumPy that hides its loops");
  c.operations += 100;
  // Hazard: a singular matrix is the interpreter's to refuse.
  code.guard_nonzero(code.call(helpers::factorise, Emitter::run(), code.constant(&loop), Emitter::scratch()),
                     "a singular matrix");
  return is_determinant ? row_of(c, result, word(0)) : result;
}

Value sorted_copy(Compiler& c, const Arguments& arguments) {
  const Value given = arguments.bind({"a"})[0];
  Variant result = copy_of(c, given.only().has_elements() ? given.only() : array_from(c, given.only()));
  require(result.rank() == 1, "a sort of other than a vector");
  result.regs[kIsNdarray] = bit(false);
  c.code.store(word(0), result.regs[kOwner], offsetof(Descriptor, is_ndarray));
  c.add_work(c.code.add(result.extent(0), 50));
  c.code.guard_nonzero(c.code.call(helpers::sort, Emitter::run(), word(static_cast<Word>(result.dtype())),
                                   result.regs[kData], result.extent(0)),
                       "a lack of memory");
  return result;
}

}  // namespace omnum::binding::loops
