#include "backends/cpu/jit/emit.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <tuple>

#include "backends/cpu/jit/ports.h"

namespace omnum::cpu::jit {
namespace {

constexpr Type kCount{};
// More lanes only make more code, where each is loaded or stored by itself.
constexpr int kMostSeparateLanes = 16;
// In a row of fewer vectors, aligning the stores costs more than it saves.
constexpr std::int64_t kLeastAlignedVectors = 6;
constexpr int kLeastStreamedBytes = 16;

// A processor overlaps the turns of a loop only as far as so many waiting instructions reach.
constexpr double kWindow = 64;
constexpr int kMostInterleaved = 4;

// In cycles, on processors since Skylake and Zen 2: until its result is there, and until another can start.
struct Timing {
  double latency, interval;
};

Timing timing_of(const Instruction& instruction) {
  if (instruction.code != Code::Apply) return {0, 0.5};
  if (instruction.op == Op::Sqrt) return {20, 9};
  if (instruction.op == Op::Divide || instruction.op == Op::Reciprocal) return {13, 5};
  const double parts = kind_of(instruction.dtype) == kComplex ? 2 : 1;
  return is_inexact(instruction.dtype) ? Timing{4 * parts, 0.5 * parts} : Timing{1, 0.33};
}

// The vectors that a turn should take side by side. Fused time steps make a chain that would else leave the units idle.
int interleaving(const std::vector<Instruction>& code) {
  std::vector<double> ready(code.size());
  double busy = 0;
  for (std::size_t id = 0; id < code.size(); ++id) {
    for (std::size_t i = 0; i < code[id].arity(); ++i)
      ready[id] = std::max(ready[id], ready[code[id].operands[i]]);
    ready[id] += timing_of(code[id]).latency;
    busy += timing_of(code[id]).interval;
  }
  const double overlap = std::max(kWindow / static_cast<double>(code.size()), 1.0);
  const auto wanted = static_cast<unsigned>(std::ceil(std::ranges::max(ready) / busy / overlap));
  return std::clamp(static_cast<int>(std::bit_ceil(wanted)), 1, kMostInterleaved);
}

class Emitter {
 public:
  explicit Emitter(const TileFunction& function)
      : function_(function), operations_(b_, *function.target), group_(std::max(function.short_row, 1)) {}

  std::string module() {
    const Builder::Section entry = b_.new_section();
    b_.label("entry");
    const Builder::Section row = open_row_loop();
    for (std::size_t port = 0; port < function_.ports.size(); ++port) add_cursor(port, entry, row);
    b_.new_section();
    function_.target->has_masks&& is_contiguous() ? write_masked_row() : write_row();
    b_.label("row.end");
    b_.line("%row.next = add i64 %row.index, 1");
    b_.branch(b_.compare("icmp slt", {kCount, "%row.next"}, {kCount, is_short() ? "1" : "%rows"}), "row",
              "exit");
    b_.label("exit");
    b_.line("ret void");

    return b_.module(*function_.target, "void @tile(ptr %ports, i64 %rows, i64 %cols, i1 %may_stream)");
  }

 private:
  bool is_short() const { return function_.short_row != 0; }
  // Of the inner loop. Short rows are its indices, and the outer loop then has one turn.
  Value length() const { return {kCount, is_short() ? "%rows" : "%cols"}; }
  static Value count(std::int64_t number) { return integer(kCount, number); }

  bool has(Code code) const { return std::ranges::count(function_.code, code, &Instruction::code) > 0; }

  // True if each port is one vector or one number in a turn, which is what a mask can cut.
  bool is_contiguous() const {
    return !is_short() && !has(Code::Lookup) && std::ranges::all_of(function_.ports, [](const Port& port) {
      return port.col_stride == 0 || (port.col_stride == 1 && kind_of(port.dtype) != kComplex);
    });
  }

  // The widest values fill one register.
  int lanes() const {
    std::int64_t widest = 1;
    for (const Instruction& instruction : function_.code)
      widest = std::max(widest, size_of(real_of(instruction.dtype)));
    const auto most = static_cast<int>(function_.target->vector_bytes / widest);
    return is_contiguous() ? most : std::min(most, kMostSeparateLanes);
  }

  Builder::Section open_row_loop() {
    const Builder::Section row = b_.new_section();
    b_.line("br label %row");
    b_.label("row");
    b_.line("%row.index = phi i64 [0, %entry], [%row.next, %row.end]");
    return row;
  }

  void add_cursor(std::size_t index, Builder::Section entry, Builder::Section row) {
    const Port& port = function_.ports[index];
    const bool counts = std::ranges::any_of(function_.code, [&](const Instruction& instruction) {
      return instruction.code == Code::Index && instruction.slot == index;
    });
    const auto field = [&](std::string_view type, std::size_t offset) {
      return b_.in(entry, [&] {
        const Value pointer =
            b_.value({}, "getelementptr i8, ptr %ports, i64 {}", index * sizeof(Argument) + offset);
        return b_.value(kCount, "load {}, ptr {}", type, pointer.name);
      });
    };
    const auto stride = [&](std::int64_t known, std::size_t offset) {
      return Stride{known, known == kAnyStride ? field("i64", offset)
                                               : count(known * (counts ? 1 : size_of(port.dtype)))};
    };
    const std::string address = field("ptr", offsetof(Argument, address)).name;
    const Stride by_row = stride(port.row_stride, offsetof(Argument, row_stride));
    const Stride by_col = stride(port.col_stride, offsetof(Argument, col_stride));
    if (is_short()) return cursors_.push_back({port.dtype, address, by_row, by_col, entry});
    if (by_row.known == 0) return cursors_.push_back({port.dtype, address, by_col, {0, count(0)}, entry});
    const Value start = b_.in(row, [&] {
      return b_.value({}, "getelementptr i8, ptr {}, {}", address,
                      b_.binary("mul", {kCount, "%row.index"}, by_row.bytes).typed());
    });
    cursors_.push_back({port.dtype, start.name, by_col, {0, count(0)}, row});
  }

  // Turns of so many lanes from `first` on, for as long as they fit. It leaves the index after them in %NAME.end.
  void write_loop(std::string_view name, const Value& first, int width, std::span<const Value> streams) {
    const auto own = [&](std::string_view part) { return format("{}.{}", name, part); };
    const Value last{kCount, format("%{}.last", name)};
    b_.label(name);
    b_.line("{} = sub {}, {}", last.name, length().typed(), width);
    b_.branch(b_.compare("icmp sle", first, last), own("turn"), own("done"));
    b_.label(own("turn"));
    b_.line("%{0}.index = phi i64 [{1}, %{0}], [%{0}.next, %{0}.latch]", name, first.name);
    write_turn(Turn(b_, width, group_, {kCount, format("%{}.index", name)}), streams);
    b_.line("br label %{}.latch", name);
    b_.label(own("latch"));
    b_.line("%{0}.next = add nsw i64 %{0}.index, {1}", name, width);
    b_.branch(b_.compare("icmp sle", {kCount, format("%{}.next", name)}, last), own("turn"), own("done"));
    b_.label(own("done"));
    b_.line("%{0}.end = phi i64 [{1}, %{0}], [%{0}.next, %{0}.latch]", name, first.name);
  }

  int vector_bytes(const Cursor& port) const {
    return lanes() * static_cast<int>(size_of(real_of(port.dtype)));
  }

  // The condition on which an output's vectors from `first` on go past the caches. Nothing if they never do.
  Value may_stream(const Output& output, const Value& first) {
    const Cursor& port = cursors_[output.port];
    if (!output.is_streamed || is_short() || port.step.known != 1 || vector_bytes(port) < kLeastStreamedBytes)
      return {};
    const Value offset = b_.binary("mul", first, port.step.bytes);
    const Value address = b_.binary("add", offset, b_.value(kCount, "ptrtoint ptr {} to i64", port.start));
    const Value is_aligned =
        b_.compare("icmp eq", b_.binary("and", address, count(vector_bytes(port) - 1)), count(0));
    return b_.binary("and", is_aligned, {is_aligned.type, "%may_stream"});
  }

  // It starts at the label `vectors`, and leaves the number of elements that no vector took in %left.
  void write_whole_vectors(Value first) {
    b_.label("vectors");
    std::vector<Value> streams;
    streams.reserve(function_.outputs.size());
    for (const Output& output : function_.outputs) streams.push_back(may_stream(output, first));
    if (const int count = is_short() ? 1 : interleaving(function_.code); count > 1) {
      b_.line("br label %wide");
      write_loop("wide", first, count * lanes(), streams);
      first = {kCount, "%wide.end"};
    }
    b_.line("br label %whole");
    write_loop("whole", first, lanes(), streams);
    b_.line("%left = sub {}, %whole.end", length().typed());
  }

  // The elements before the last output's first whole cache line.
  Value misaligned_head() {
    const Cursor& port = cursors_[function_.outputs.back().port];
    const Value bytes = b_.binary("sub", count(0), b_.value(kCount, "ptrtoint ptr {} to i64", port.start));
    const Value head =
        b_.binary("and", b_.binary("udiv", bytes, count(size_of(port.dtype))), count(lanes() - 1));
    return b_.select(b_.compare("icmp slt", length(), count(kLeastAlignedVectors * lanes())), count(0), head);
  }

  // One masked turn serves both ends of the row.
  void write_masked_row() {
    const Value head = misaligned_head();
    b_.line("br label %edge");
    b_.label("edge");
    b_.line("%edge.index = phi i64 [0, %row], [%whole.end, %whole.done]");
    b_.line("%edge.count = phi i64 [{}, %row], [%left, %whole.done]", head.name);
    const Value index{kCount, "%edge.index"};
    const Value taken{kCount, "%edge.count"};
    const Value first = b_.binary("add", index, taken);
    b_.branch(b_.compare("icmp sgt", taken, count(0)), "edge.turn", "vectors");
    b_.label("edge.turn");
    Value bits = b_.binary("sub", b_.binary("shl", count(1), taken), count(1));
    if (lanes() < 64) bits = b_.convert("trunc", bits, {false, lanes()});
    write_turn(Turn(b_, lanes(), 1, index, b_.convert("bitcast", bits, {false, 1, lanes()})));
    b_.line("br label %vectors");
    write_whole_vectors(first);
    b_.branch(b_.compare("icmp sgt", {kCount, "%left"}, count(0)), "edge", "row.end");
  }

  // The tail is one more vector, which overlaps the others. Where that can't be, it is done element by element.
  void write_row() {
    b_.line("br label %again");
    b_.label("again");
    b_.line("%again.index = phi i64 [0, %row], [%whole.last, %tail]");
    b_.line("br label %vectors");
    write_whole_vectors({kCount, "%again.index"});
    b_.branch(b_.compare("icmp sgt", {kCount, "%left"}, count(0)), "tail", "row.end");
    b_.label("tail");
    b_.branch(
        function_.is_in_place ? Value{{false, 1}, "false"} : b_.compare("icmp sge", length(), count(lanes())),
        "again", "single");
    b_.label("single");
    b_.line("%single.index = phi i64 [%whole.end, %tail], [%single.next, %single.latch]");
    write_turn(Turn(b_, 1, group_, {kCount, "%single.index"}));
    b_.line("br label %single.latch");
    b_.label("single.latch");
    b_.line("%single.next = add nsw i64 %single.index, 1");
    b_.branch(b_.compare("icmp slt", {kCount, "%single.next"}, length()), "single", "row.end");
  }

  Elements with_truth(DType dtype, const Elements& loaded) {
    return dtype == DType::Bool ? operations_.from_bytes(loaded.re) : loaded;
  }

  Elements load(Turn& turn, std::size_t slot, int part) {
    const Cursor& port = cursors_[slot];
    const auto read = [&] { return with_truth(port.dtype, turn.load(port, part)); };
    if (!port.is_invariant()) return read();
    const auto [found, is_new] = invariants_.try_emplace({slot, turn.lanes(), port.is_uniform() ? 0 : part});
    if (is_new) found->second = b_.in(port.home, read);
    return found->second;
  }

  Elements apply(const Instruction& instruction, const std::vector<Elements>& values) {
    std::vector<Elements> operands(instruction.arity());
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = values[instruction.operands[i]];
    const Instruction& last = function_.code[instruction.operands[operands.size() - 1]];
    if (instruction.op == Op::Divide && last.code == Code::Load && cursors_[last.slot].is_uniform()) {
      const Value& divisor = operands[1].re;
      const auto [found, is_new] = divisors_.try_emplace(divisor.name);
      if (is_new)
        found->second = b_.in(cursors_[last.slot].home, [&] { return operations_.prepare_divisor(divisor); });
      return {operations_.divide(operands[0].re, found->second)};
    }
    return operations_.apply(instruction.op, last.dtype, instruction.dtype, operands);
  }

  std::vector<Elements> compute(Turn& turn, int part) {
    std::vector<Elements> values;
    for (const Instruction& instruction : function_.code) {
      switch (instruction.code) {
        case Code::Load: values.push_back(load(turn, instruction.slot, part)); break;
        case Code::Index: values.push_back({turn.positions(cursors_[instruction.slot], part)}); break;
        case Code::Lookup:
          values.push_back(with_truth(instruction.dtype, turn.look_up(cursors_[instruction.slot], part,
                                                                      values[instruction.operands[0]].re)));
          break;
        default: values.push_back(apply(instruction, values));
      }
    }
    return values;
  }

  void store(Turn& turn, const Cursor& port, int part, const Elements& elements, const Value& streams) {
    if (!streams) return turn.store(port, part, elements);
    const std::string name = b_.fresh_name();
    b_.branch(streams, name + ".streamed", name + ".cached");
    for (const bool is_streamed : {true, false}) {
      b_.label(name + (is_streamed ? ".streamed" : ".cached"));
      // On a copy, so that no address that one arm works out is used outside it.
      Turn(turn).store(port, part, elements, is_streamed ? vector_bytes(port) : 0);
      b_.line("br label %{}.stored", name);
    }
    b_.label(name + ".stored");
  }

  // `streams` is empty, or has `may_stream` of each output.
  void write_turn(Turn turn, std::span<const Value> streams = {}) {
    const std::vector<Output>& outputs = function_.outputs;
    std::vector<std::vector<Value>> parts(outputs.size());
    for (int part = 0; part < group_; ++part) {
      const std::vector<Elements> values = compute(turn, part);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const auto& [value, port, of_row, is_streamed] = outputs[i];
        of_row ? parts[i].push_back(values[value].re)
               : store(turn, cursors_[port], part, values[value], streams.empty() ? Value{} : streams[i]);
      }
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto& [value, port, of_row, is_streamed] = outputs[i];
      if (!of_row) continue;
      const DType dtype = cursors_[port].dtype;
      std::vector<Elements> row(group_);
      for (int column = 0; column < group_; ++column)
        row[column] = with_truth(dtype, {turn.column(parts[i], column)});
      turn.ungrouped().store(cursors_[port], 0, operations_.reduce(*of_row, dtype, row));
    }
  }

  const TileFunction& function_;
  Builder b_;
  Operations operations_;
  int group_;
  std::vector<Cursor> cursors_;
  std::map<std::tuple<std::size_t, int, int>, Elements> invariants_;  // by port, lanes and part
  std::map<std::string, Operations::Divisor> divisors_;
};

}  // namespace

std::string emit_ir(const TileFunction& function) { return Emitter(function).module(); }

}  // namespace omnum::cpu::jit
