#include "backends/emit/body.h"
#include "backends/emit/routine.h"

namespace omnum::emit {
namespace {

constexpr const char* kScatter =
#include "scatter.cl.inc"
    ;
constexpr const char* kScan =
#include "scan_lines.cl.inc"
    ;
constexpr const char* kCompress =
#include "compress_lines.cl.inc"
    ;
constexpr const char* kSort =
#include "merge_sort.cl.inc"
    ;
constexpr const char* kPcg64 =
#include "pcg64.cl.inc"
    ;

// Operand 0 is `p0` and the last is `result`; a work-item's number is `place`.
class RoutineWriter {
 public:
  RoutineWriter(const Routine& routine, const Launch& launch, const Dialect& dialect)
      : routine_(routine), library_(dialect, false), type_{routine.dtype()}, global_(dialect.global) {
    open_kernel(out_, library_, launch);
    out_("const Index place = group * {} + item;", launch.variant.group_size);
    out_("if (place >= items) return;");
    for (std::size_t i = 0; i < routine.operands.size(); ++i) {
      const bool is_result = i + 1 == routine.operands.size();
      out_("{0} {1} = ({0})(buffer{2} + offset{2});", pointer(routine.operands[i].dtype, is_result),
           is_result ? "result" : format("p{}", i), i);
    }
  }

  std::string finish(bool wide) {
    out_("}");
    return library_.program(out_.text(), wide);
  }

  void operator()(const Scatter& scatter) {
    out_("const Index row = place / cols, col = place % cols;");
    out_("const long at = p0[row] + col * step;");
    if (needs_bids(scatter)) {
      out_("{0} const winner = ({0})scratch + (p0[row] - least);", pointer(DType::U32));
      out_("if (phase == {}) atomic_and(winner, 0U);", int{kClear});
      out_("if (phase == {}) atomic_max(winner, (uint)row);", int{kBid});
      out_("if (phase != {} || *winner != (uint)row) return;", int{kWrite});
    }
    if (!scatter.constant)
      out_("const {} value = p1[row * row_stride + col * col_stride];", library_.name(type_));
    if (scatter.combination) return combine(*scatter.combination);
    out_("result[at] = value;");
  }

  void operator()(const Scan& scan) {
    declare_totals(type_.dtype);
    declare_place("from", type_.dtype, "at", "p0", false);
    declare_place("to", type_.dtype, "at", "result");
    include(kScan, type_, function_for(scan.reduction, type_));
  }

  void operator()(const Compress& compress) {
    declare_totals(DType::I64);
    out_("#define PICKED(i) {}", compress.gives_positions ? "(i)" : "p1[i]");
    out_("if (at < 0) {");
    include(kCompress, type_);
    out_("return;");
    out_("}");
    for (const char* name : {"from", "to"})
      out_("{0} const {1} = ({0})(scratch + at);", pointer(DType::I64), name);
    include(kScan, {DType::I64}, function_for(Reduction::Sum, {DType::I64}));
  }

  void operator()(const Sort& sort) {
    out_("enum { RUN = {}, PIECE = {}, POSITIONS = {} };", kSortedRun, kMergedPiece,
         sort.gives_positions ? 1 : 0);
    declare_place("from", type_.dtype, "at_from", "result");
    declare_place("to", type_.dtype, "at_to", "result");
    declare_place("positions_from", DType::I64, "at_positions_from", "result");
    declare_place("positions_to", DType::I64, "at_positions_to", "result");
    include(kSort, type_);
  }

  void operator()(const Pcg64& /*generator*/) {
    out_("#define OUTPUT(bits) {}", type_.dtype == DType::F64 ? "((long)(bits >> 11) * 0x1p-53)" : "(bits)");
    include(kPcg64, type_);
  }

 private:
  std::string pointer(DType dtype, bool is_written = true) {
    return format("{} {}{}*", global_, is_written ? "" : "const ", library_.name({dtype}));
  }

  std::string function_for(Reduction reduction, Type type) {
    return library_.require(info(combining_op(reduction)).name, type);
  }

  void include(std::string_view text, Type type, std::string_view function = "") {
    out_.append(library_.expand(text, type, "", function));
  }

  void declare_place(const char* name, DType dtype, const char* offset, const char* operand,
                     bool is_written = true) {
    out_("{0} const {1} = {2} < 0 ? ({0}){3} : ({0})(scratch + {2});", pointer(dtype, is_written), name,
         offset, operand);
  }

  void declare_totals(DType dtype) {
    out_("enum { UP = {}, DOWN = {} };", int{kUp}, int{kDown});
    out_("{0} const totals = ({0})(scratch + at_totals);", pointer(dtype));
  }

  void combine(Reduction reduction) {
    const std::int64_t size = size_of(type_.dtype);
    if (reduction == Reduction::Sum && kind_of(type_.dtype) == kInteger && size >= 4) {
      out_("{0} const words = ({0})(result + at);", pointer(DType::U32));
      out_("const uint before = atomic_add(words, (uint)value);");
      if (size == 4) return;
      // Not every device adds 64 bits at once. Whoever causes a carry adds it, and the sum ends the same.
      out_("const uint upper = (uint)((ulong)value >> 32) + (before + (uint)value < before);");
      return out_("if (upper != 0) atomic_add(words + 1, upper);");
    }
    out_("typedef {} Word;", size == 8 ? "ulong" : "uint");
    out_("#define SWAP {}_cmpxchg", size == 8 ? "atom" : "atomic");
    out_("{} const target = buffer{};", pointer(DType::U8), routine_.operands.size() - 1);
    out_("const ulong byte = offset{} + at * {};", routine_.operands.size() - 1, size);
    include(kScatter, type_, function_for(reduction, type_));
  }

  const Routine& routine_;
  Writer out_;
  Library library_;
  Type type_;
  std::string_view global_;
};

}  // namespace

std::uint64_t structure_of(const Routine& routine) {
  std::uint64_t bits = routine.what.index();
  const auto add = [&](auto field) { bits = bits << 8U | static_cast<std::uint64_t>(field); };
  add(routine.dtype());
  add(routine.operands.size());
  const auto* const scatter = std::get_if<Scatter>(&routine.what);
  const auto* const scan = std::get_if<Scan>(&routine.what);
  const auto* const sort = std::get_if<Sort>(&routine.what);
  add(scatter != nullptr && scatter->combination ? static_cast<int>(*scatter->combination) + 1 : 0);
  add(scan != nullptr ? scan->reduction : Reduction::Sum);
  add((scatter != nullptr && needs_bids(*scatter)) || (sort != nullptr && sort->gives_positions));
  return bits;
}

std::string routine_source(const Routine& routine, const Launch& launch, const Dialect& dialect) {
  RoutineWriter writer(routine, launch, dialect);
  std::visit(writer, routine.what);
  return writer.finish(launch.variant.wide);
}

}  // namespace omnum::emit
