#include <cmath>

#include "backends/emit/body.h"
#include "backends/emit/routine.h"
#include "backends/emit/transform.h"
#include "backends/emit/twister.h"
#include "ir/error.h"

namespace omnum::emit {
namespace {

constexpr const char* kScatter =
#include "scatter.cl.inc"
    ;
constexpr const char* kGroupScan =
#include "group_scan.cl.inc"
    ;
constexpr const char* kScanLines =
#include "scan_lines.cl.inc"
    ;
constexpr const char* kScanTiles =
#include "scan_tiles.cl.inc"
    ;
constexpr const char* kCompressLines =
#include "compress_lines.cl.inc"
    ;
constexpr const char* kCompressTiles =
#include "compress_tiles.cl.inc"
    ;
constexpr const char* kMergeSort =
#include "merge_sort.cl.inc"
    ;
constexpr const char* kTileSort =
#include "tile_sort.cl.inc"
    ;
constexpr const char* kRadixSort =
#include "radix_sort.cl.inc"
    ;
constexpr const char* kRadixSelect =
#include "radix_select.cl.inc"
    ;
constexpr const char* kPcg64 =
#include "pcg64.cl.inc"
    ;
constexpr const char* kTwister =
#include "twister.cl.inc"
    ;
constexpr const char* kTransformEnds =
#include "transform_ends.cl.inc"
    ;
constexpr const char* kTransformInRegisters =
#include "transform_in_registers.cl.inc"
    ;
constexpr const char* kTransform =
#include "transform.cl.inc"
    ;
constexpr const char* kTransformStaging =
#include "transform_staging.cl.inc"
    ;
constexpr const char* kRecurrence =
#include "recurrence.cl.inc"
    ;
constexpr const char* kFactorisation =
#include "factorisation.cl.inc"
    ;

// Operand 0 is `p0` and the last is `result`. Without local memory, a work-item's number is `place`.
class RoutineWriter {
 public:
  RoutineWriter(const Routine& routine, const Launch& launch, const Dialect& dialect)
      : routine_(routine),
        variant_(launch.variant),
        algorithm_(launch.variant.algorithm),
        dialect_(dialect),
        library_(dialect, false),
        type_{routine.dtype()},
        index_{launch.variant.wide ? DType::I64 : DType::I32} {
    open_kernel(out_, library_, launch);
    out_("enum { GROUP = {}, EACH = {}, TILE = GROUP * EACH };", variant_.group_size, algorithm_.each);
    out_("enum { UP = {}, DOWN = {}, COUNT = {} };", int{kUp}, int{kDown}, int{kCount});
    if (is_plain()) {
      out_("const Index place = group * GROUP + item;");
      out_("if (place >= items) return;");
    } else {
      out_("{} {} memory[{}];", dialect.local, library_.name({DType::U64, 2}),
           divide_up(algorithm_.local_bytes, 16));
    }
    for (std::size_t i = 0; i < routine.operands.size(); ++i) {
      const bool is_result = i + 1 == routine.operands.size();
      out_("{0} {1} = ({0})(buffer{2} + offset{2});", pointer(routine.operands[i].dtype, is_result),
           is_result ? "result" : format("p{}", i), i);
    }
  }

  std::string finish() {
    out_("}");
    return library_.program(out_.text(), variant_.wide);
  }

  void operator()(const MatrixProduct& /*product*/) { throw InternalError("product.h writes products"); }

  void operator()(const Scatter& scatter) {
    if (scatter.combination && algorithm_.kind == Algorithm::Bins)
      return combine_in_bins(scatter, *scatter.combination);
    find_target();
    if (needs_bids(scatter)) {
      out_("{0} const winner = ({0})scratch + (p0[row] - least);", pointer(DType::U32));
      out_("if (phase == {}) atomic_and(winner, 0U);", int{kClear});
      out_("if (phase == {}) atomic_max(winner, (uint)row);", int{kBid});
      out_("if (phase != {} || *winner != (uint)row) return;", int{kWrite});
    }
    load_value(scatter);
    if (scatter.combination) return combine_in_result(*scatter.combination);
    out_("result[at] = value;");
  }

  void operator()(const Scan& scan) {
    if (is_plain()) {
      declare_totals(type_.dtype);
      declare_place("from", type_.dtype, "at", "p0", false);
      declare_place("to", type_.dtype, "at", "result");
      return include(kScanLines, type_, function_for(scan.reduction, type_));
    }
    prepare_group_scans(scan.reduction, type_);
    out_("{} const from = p0;", pointer(type_.dtype, false));
    out_("{} const to = result;", pointer(type_.dtype));
    include(kScanTiles, type_);
  }

  void operator()(const Compress& compress) {
    out_("#define PICKED(i) {}", compress.gives_positions ? "(i)" : "p1[i]");
    if (!is_plain()) {
      prepare_group_scans(Reduction::Sum, index_);
      return include(kCompressTiles, type_);
    }
    declare_totals(DType::I64);
    out_("if (at < 0) {");
    include(kCompressLines, type_);
    out_("return;");
    out_("}");
    for (const char* name : {"from", "to"})
      out_("{0} const {1} = ({0})(scratch + at);", pointer(DType::I64), name);
    include(kScanLines, {DType::I64}, function_for(Reduction::Sum, {DType::I64}));
  }

  void operator()(const Sort& sort) {
    out_("#define POSITIONS {}", sort.gives_positions ? 1 : 0);
    if (algorithm_.kind == Algorithm::Radix) return sort_by_digits();
    if (algorithm_.kind == Algorithm::Select) {
      std::string choices;
      for (int i = 1; i < kMostPlaces; ++i) choices += format("(i) == {0} ? place{0} : ", i);
      out_("#define PLACE(i) ({}place0)", choices);
      out_("enum { MOST_PLACES = {} };", kMostPlaces);
      return include(kRadixSelect, type_);
    }
    if (algorithm_.kind == Algorithm::Tiles) {
      declare_spare(0);
      return include(kTileSort, type_);
    }
    out_("enum { RUN = {}, PIECE = {} };", kSortedRun, kMergedPiece);
    declare_place("from", type_.dtype, "at_from", "result");
    declare_place("to", type_.dtype, "at_to", "result");
    declare_place("positions_from", DType::I64, "at_positions_from", "result");
    declare_place("positions_to", DType::I64, "at_positions_to", "result");
    include(kMergeSort, type_);
  }

  void operator()(const Pcg64& /*generator*/) {
    out_("#define OUTPUT(bits) {}", type_.dtype == DType::F64 ? "((long)(bits >> 11) * 0x1p-53)" : "(bits)");
    include(kPcg64, type_);
  }

  void operator()(const Twister& /*generator*/) {
    out_("enum { WORDS = {}, LAG = {}, LEAD = {}, SLICES = {} };", Twister::kWords, Twister::kLag,
         kLeadBlocks, kJumpSlices);
    out_("enum { LEAD_IN = {}, JUMP = {} };", int{kLeadIn}, int{kJump});
    include(kTwister, type_);
  }

  void operator()(const Transform& transform) {
    const Type number{complex_of(real_of(type_.dtype))};
    out_("enum { READS_HALF = {}, CONJUGATES_FIRST = {}, CONJUGATES_LAST = {}, WRITES_HALF = {} };",
         int{kReadsHalf}, int{kConjugatesFirst}, int{kConjugatesLast}, int{kWritesHalf});
    // Powers of two need none of Bluestein's code, and these flags of 0 drop it.
    const int mask = algorithm_.kind == Algorithm::Held ? 0 : ~0;
    out_("enum { MAKES_FILTER = {}, CHIRPS_FIRST = {}, FILTERS = {}, CHIRPS_LAST = {} };",
         kMakesFilter & mask, kChirpsFirst & mask, kFilters & mask, kChirpsLast & mask);
    out_("enum { FINE = {}, IN_INPUT = {}, FROM_REAL = {} };", 1 << kFineRootBits, kInInput,
         transform.kind == Transform::FromReal ? 1 : 0);
    const Type given{routine_.operands[0].dtype};
    out_("#define INPUT(at) {}",
         library_.cast(given.dtype == DType::Bool ? "(uchar)(p0[at] != 0)" : "p0[at]", given, number.dtype));
    out_("#define RESULT(at) {}", library_.cast("result[at]", type_, number.dtype));
    out_("#define OUTPUT(value) {}", library_.cast("value", number, type_.dtype));
    if (is_plain()) return include(kTransformStaging, number);
    out_("#define IS_SINGLE {}", number.dtype == DType::C64 ? 1 : 0);
    include(kTransformEnds, number);
    include(algorithm_.kind == Algorithm::Held ? kTransformInRegisters : kTransform, number);
  }

  void operator()(const Factorisation& factorisation) {
    for (int kind = 0; const char* name : {"SOLVE", "PIVOTS", "LU", "CHOLESKY"})
      out_("#define {} {}", name, kind++);
    out_("#define KIND {}", int{factorisation.kind});
    out_("#define TEAM {}", is_plain() ? 1 : variant_.group_size);
    out_("#define IS_COMPLEX {}", kind_of(type_.dtype) == kComplex ? 1 : 0);
    out_("#define LEAST_PIVOT 0x1p{}", std::ilogb(Factorisation::kLeastPivot));
    out_("#define SIDE(i, j) {}", routine_.operands.size() == 3
                                      ? "p1[matrix * stride1_0 + (i) * stride1_1 + (j) * stride1_2]"
                                      : "NUMBER((i) == (j))");
    include(kFactorisation, type_);
  }

  void operator()(const Recurrence& recurrence) {
    out_("enum { SECTIONS = {}, ORDER = {}, ADDS_STATE_LAST = {} };", recurrence.sections, recurrence.order,
         recurrence.adds_state_last ? 1 : 0);
    include(kRecurrence, type_);
  }

  void operator()(const SparseProduct& /*product*/) { throw InternalError("no sparse product is planned"); }

 private:
  bool is_plain() const { return algorithm_.kind == Algorithm::Plain; }

  std::string pointer(DType dtype, bool is_written = true) {
    return format("{} {}{}*", dialect_.global, is_written ? "" : "const ", library_.name({dtype}));
  }

  std::string function_for(Reduction reduction, Type type) {
    return library_.require(info(combining_op(reduction)).name, type);
  }

  // It changes no element at all, where a sum's 0 would change a -0.
  std::string neutral(Reduction reduction, Type type) {
    return is_float_sum(reduction, type.dtype) ? format("({})(-0.0f)", library_.name(type))
                                               : library_.identity(reduction, type);
  }

  void include(std::string_view text, Type type, std::string_view function = "") {
    out_.append(library_.expand(text, type, "", function));
  }

  void declare_place(const char* name, DType dtype, const char* offset, const char* operand,
                     bool is_written = true) {
    out_("{0} const {1} = {2} < 0 ? ({0}){3} : ({0})(scratch + {2});", pointer(dtype, is_written), name,
         offset, operand);
  }

  void declare_totals(DType dtype) { out_("{0} const totals = ({0})(scratch + at_totals);", pointer(dtype)); }

  // The local memory from that byte on.
  void declare_spare(std::int64_t start) {
    out_("{0} uchar* const spare = ({0} uchar*)memory + {1};", dialect_.to_local, start);
  }

  // LIFT makes a Total of an element, JOIN one of two, and LOWER an element again.
  void prepare_group_scans(Reduction reduction, Type type) {
    const Type total{partial_dtype(reduction, type.dtype, variant_.scales)};
    const bool scales = variant_.scales;
    out_("typedef {} Total;", library_.name(total));
    out_("#define IDENTITY ({})", neutral(reduction, type));
    out_("#define LIFT {}", library_.require(scales ? "scaled" : "truth_of_byte", total));
    out_("#define JOIN {}",
         scales ? library_.require("scaled_product", total) : function_for(reduction, total));
    out_("#define LOWER {}", scales ? library_.require("unscaled", total) : "");
    out_("{0} Total* const sums = ({0} Total*)memory;", dialect_.to_local);
    declare_spare(group_scan_bytes(total.dtype, variant_.group_size));
    declare_totals(total.dtype);
    include(kGroupScan, total);
  }

  void sort_by_digits() {
    prepare_group_scans(Reduction::Sum, index_);
    out_("{0} const counts = ({0})(scratch + at_counts);", pointer(index_.dtype));
    out_("if (phase == UP || phase == DOWN) {");
    for (const char* name : {"from", "to"}) out_("{} const {} = counts;", pointer(index_.dtype), name);
    include(kScanTiles, index_);
    out_("return;");
    out_("}");

    // For a float, the greatest signed integer's bits are a NaN.
    const bool has_sign = is_signed(type_.dtype) || is_inexact(type_.dtype);
    out_("#define LAST_KEY {}UL", ~std::uint64_t{0} >> (64 - 8 * size_of(type_.dtype) + (has_sign ? 1 : 0)));
    out_("enum { BINS = {} };", kBinsPerDigit);
    const std::string keys = library_.expand("$global $U*", type_);
    out_(
        "{0} const keys_from = at_from == {1} ? ({0})p0 : at_from < 0 ? ({0})result : ({0})(scratch + "
        "at_from);",
        keys, kInInput);
    out_("{0} const keys_to = at_to < 0 ? ({0})result : ({0})(scratch + at_to);", keys);
    declare_place("positions_from", index_.dtype, "at_positions_from", "result");
    declare_place("positions_to", index_.dtype, "at_positions_to", "result");
    include(kRadixSort, type_);
  }

  void find_target() {
    out_("const Index row = cols == 1 ? place : place / cols, col = place - row * cols;");
    out_("const long at = p0[row] + col * step;");
  }

  void load_value(const Scatter& scatter) {
    if (!scatter.constant)
      out_("const {0} value = ({0})p1[row * row_stride + col * col_stride];", library_.name(type_));
  }

  // Each group has several copies of each bin, so that neighbouring work-items seldom want the same one.
  void combine_in_bins(const Scatter& scatter, Reduction reduction) {
    const std::string element = library_.name(type_);
    const std::string empty = neutral(reduction, type_);
    out_("{0} {1}* const cells = ({0} {1}*)memory;", dialect_.to_local, element);
    out_("for (int i = item; i < bins * copies; i += GROUP) cells[i] = {};", empty);
    out_("{};", dialect_.barrier);
    out_("for (Index place = group * GROUP + item; place < items; place += stride) {");
    find_target();
    load_value(scatter);
    out_("const uint byte = ((int)(at - first_bin) * copies + (item & (copies - 1))) * {};",
         size_of(type_.dtype));
    combine(reduction, true);
    out_("}");
    out_("{};", dialect_.barrier);
    out_("for (int bin = item; bin < bins; bin += GROUP) {");
    out_("{} value = cells[bin * copies];", element);
    out_("for (int i = 1; i < copies; ++i) value = {}(value, cells[bin * copies + i]);",
         function_for(reduction, type_));
    // Some bins stand for elements between the target's, which must be left alone.
    out_("if (value == {}{}) continue;", empty,
         is_float_sum(reduction, type_.dtype) ? " && signbit(value)" : "");
    out_("const long at = first_bin + bin;");
    combine_in_result(reduction);
    out_("}");
  }

  void combine_in_result(Reduction reduction) {
    out_("const ulong byte = offset{} + at * {};", routine_.operands.size() - 1, size_of(type_.dtype));
    combine(reduction, false);
  }

  // Combines `value` with the element at `byte` of local memory, or of the result's buffer.
  void combine(Reduction reduction, bool is_local) {
    const std::int64_t size = size_of(type_.dtype);
    const std::string_view space = is_local ? dialect_.to_local : dialect_.global;
    out_("typedef {} Word;", size == 8 ? "ulong" : "uint");
    out_("{0} Word* const word = ({0} Word*){1} + byte / sizeof(Word);", space,
         is_local ? "memory" : format("buffer{}", routine_.operands.size() - 1));
    if (reduction == Reduction::Sum && kind_of(type_.dtype) == kInteger && size >= 4) {
      if (size == 4) return out_("atomic_add(word, (Word)value);");
      if (algorithm_.has_wide_atomics && !is_local) return out_("atom_add(word, (Word)value);");
      // Few devices add 64 bits at once in local memory. Whoever causes a carry adds it, and the sum ends the same.
      out_("const uint before = atomic_add(({} uint*)word, (uint)value);", space);
      out_("const uint upper = (uint)((ulong)value >> 32) + (before + (uint)value < before);");
      return out_("if (upper != 0) atomic_add(({} uint*)word + 1, upper);", space);
    }
    // NVIDIA's float32 atomics flush subnormals, which can neither matter to a sum with this much nor come of one.
    const bool is_native = is_float_sum(reduction, type_.dtype) && algorithm_.has_float_atomics;
    const std::string native = format("atomic_add_real(({} {}*)word, value);", space, library_.name(type_));
    if (is_native && size == 8) return out_("{}", native);
    if (is_native) out_("if (fabs(value) >= 0x1p-100f) {} else", native);
    out_("{");
    out_("#define SWAP {}_cmpxchg", size == 8 ? "atom" : "atomic");
    out_("const int shift = 8 * (byte % sizeof(Word));");
    include(kScatter, type_, function_for(reduction, type_));
    out_("}");
  }

  const Routine& routine_;
  const Variant& variant_;
  const Algorithm& algorithm_;
  const Dialect& dialect_;
  Writer out_;
  Library library_;
  Type type_, index_;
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
  const auto* const recurrence = std::get_if<Recurrence>(&routine.what);
  add((scatter != nullptr && needs_bids(*scatter)) || (sort != nullptr && sort->gives_positions) ||
      (recurrence != nullptr && recurrence->adds_state_last));
  if (recurrence != nullptr) {
    add(std::min<std::int64_t>(recurrence->sections, UINT8_MAX));
    add(std::min<std::int64_t>(recurrence->order, UINT8_MAX));
  } else if (const auto* const transform = std::get_if<Transform>(&routine.what)) {
    add(routine.operands[0].dtype);
    add(transform->kind);
  } else {
    const auto* const factorisation = std::get_if<Factorisation>(&routine.what);
    add(scatter != nullptr && !scatter->constant ? routine.operands[1].dtype : DType::Bool);
    add(factorisation != nullptr ? factorisation->kind : 0);
  }
  return bits;
}

std::string routine_source(const Routine& routine, const Launch& launch, const Dialect& dialect) {
  RoutineWriter writer(routine, launch, dialect);
  std::visit(writer, routine.what);
  return writer.finish();
}

}  // namespace omnum::emit
