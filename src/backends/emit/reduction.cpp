#include "backends/emit/reduction.h"

#include <algorithm>
#include <bit>

namespace omnum::emit {
namespace {

// A float sum passes through so many levels, each of which adds up eight of the one below.
constexpr int kLevels = 4;

// Expressions for a running result, and for where it was found if it is a search's.
struct Partial {
  std::string value, position;
};

// Writes the code of one reduction.
class Accumulator {
 public:
  Accumulator(Writer& out, Library& library, const Kernel& kernel, const Variant& variant, Register id)
      : out_(&out),
        library_(&library),
        id_(id),
        reduction_(kernel.code[id].reduction),
        operand_(kernel.code[id].operands[0]),
        dtype_(partial_dtype(reduction_, kernel.code[operand_].dtype, variant.scales)),
        is_scaled_(dtype_ != kernel.code[operand_].dtype) {}

  Register id() const { return id_; }
  Register operand() const { return operand_; }
  bool searches() const { return gives_position(reduction_); }
  bool cascades() const { return is_float_sum(reduction_, dtype_); }
  Partial named(std::string_view stem) const {
    return {format("{}{}", stem, id_), format("{}{}_at", stem, id_)};
  }
  std::int64_t bytes(int lanes) const { return lanes * (size_of(dtype_) + (searches() ? 8 : 0)); }

  // Calls `write` with the type, the name, and 0 for the value or 1 for the position.
  template <class Write> void each_part(const Partial& partial, int lanes, const Write& write) const {
    write(Type{dtype_, lanes}, partial.value, 0);
    if (searches()) write(Type{DType::I64, lanes}, partial.position, 1);
  }

  Partial identity(int lanes) const {
    return {is_scaled_ ? partial_of("1") : library_->identity(reduction_, {dtype_, lanes}),
            format("({})0x7fffffffffffffff", library_->name({DType::I64, lanes}))};
  }

  std::string partial_of(const std::string& element) const {
    return is_scaled_ ? library_->call("scaled", {dtype_}, {element}) : element;
  }
  std::string result_of(const Partial& total) const {
    if (searches()) return total.position;
    return is_scaled_ ? library_->call("unscaled", {dtype_}, {total.value}) : total.value;
  }

  void declare(const Partial& partial, int lanes, const Partial& initial) const {
    each_part(partial, lanes, [&](Type type, const std::string& name, int part) {
      (*out_)("{} {} = {};", library_->name(type), name, part == 0 ? initial.value : initial.position);
    });
  }

  void combine(const Partial& into, int lanes, const Partial& other) const {
    Writer& out = *out_;
    const Type type{dtype_, lanes};
    const char* const function = is_scaled_ ? "scaled_product" : info(combining_op(reduction_)).name;
    if (!searches())
      return out("{} = {};", into.value, library_->call(function, type, {into.value, other.value}));
    const auto beats = [&](const Partial& a, const Partial& b) {
      return library_->call(reduction_ == Reduction::ArgMin ? "argmin" : "argmax", type, {a.value, b.value});
    };
    const Type truth = type.with(DType::Bool);
    const std::string is_earlier =
        library_->call("less", type.with(DType::I64), {other.position, into.position});
    // For booleans, `a > b` is `a and not b`.
    const std::string wins_tie = library_->call("greater", truth, {is_earlier, beats(into, other)});
    out("{");
    out("const {} wins = {};", library_->name(truth),
        library_->call("logical_or", truth, {beats(other, into), wins_tie}));
    out("{} = {};", into.value, library_->call("where", type, {"wins", other.value, into.value}));
    out("{} = {};", into.position,
        library_->call("where", type.with(DType::I64), {"wins", other.position, into.position}));
    out("}");
  }

  // A loop has `start` before it, `take` and `carry` in it, and `finish` after it, which leaves the result in "run".
  void start(int lanes) const {
    declare(named("run"), lanes, identity(lanes));
    for (int level = 1; cascades() && level < kLevels; ++level)
      declare(level_of(level), lanes, identity(lanes));
  }
  void take(int lanes, const Partial& next) const { combine(named("run"), lanes, next); }
  void carry(int lanes, int level) const {
    if (!cascades()) return;
    combine(level_of(level), lanes, level_of(level - 1));
    (*out_)("{} = {};", level_of(level - 1).value, identity(lanes).value);
  }
  void finish(int lanes) const {
    for (int level = 1; cascades() && level < kLevels; ++level) take(lanes, level_of(level));
  }

  // Joins the lanes of "run" by halves, and gives the result.
  Partial join_lanes(int lanes) const {
    Partial whole = named("run");
    while ((lanes /= 2) >= 1) {
      const Partial half = named(format("lanes{}_", lanes));
      const auto from_lane = [&](int first) {
        Partial part;
        each_part(whole, lanes, [&](Type type, const std::string& name, int which) {
          (which == 0 ? part.value : part.position) =
              library_->from_lanes(type, [&](int i) { return library_->lane(name, first + i); });
        });
        return part;
      };
      declare(half, lanes, from_lane(0));
      combine(half, lanes, from_lane(lanes));
      whole = half;
    }
    return whole;
  }

 private:
  Partial level_of(int level) const { return named(level == 0 ? "run" : format("level{}_", level)); }

  Writer* out_;
  Library* library_;
  Register id_;
  Reduction reduction_;
  Register operand_;
  DType dtype_;  // of a partial result
  bool is_scaled_;
};

using Accumulators = std::vector<Accumulator>;

class ReductionWriter {
 public:
  ReductionWriter(Writer& out, Library& library, Body& body, const Kernel& kernel, const Variant& variant)
      : out_(out),
        library_(library),
        dialect_(library.dialect()),
        body_(body),
        kernel_(kernel),
        variant_(variant),
        stages_(stages_of(kernel)),
        lanes_are_reduced_(has_axis(kernel.reduced, variant.along)),
        result_lanes_(lanes_are_reduced_ ? 1 : variant.lanes) {
    for (std::size_t id = 0; id < kernel.code.size(); ++id) {
      if (kernel.code[id].code == Code::Reduce)
        all_.emplace_back(out, library, kernel, variant, static_cast<Register>(id));
    }
    for (const Store& store : kernel.stores)
      ((variant.moves[store.access] & kernel.reduced) != 0 ? row_stores_ : result_stores_).push_back(store);
  }

  void write() {
    find_work();
    const bool staged = has_stages(kernel_, variant_.moves);
    const int last = *std::ranges::max_element(stages_);
    for (int stage = 0; stage < last; ++stage) {
      define_invariants(stage);
      Accumulators now;
      std::ranges::copy_if(all_, std::back_inserter(now),
                           [&](const Accumulator& each) { return stages_[each.id()] == stage + 1; });
      write_stage(now, staged);
    }
    define_invariants(last);
    if (staged && !row_stores_.empty()) write_loop({}, row_stores_);
    out_("if (leads) {");
    for (const Store& store : result_stores_) body_.store(store);
    out_("}");
  }

 private:
  void find_work() {
    if (variant_.teams) {
      std::int64_t bytes = 0;
      for (const Accumulator& each : all_) bytes = std::max(bytes, each.bytes(result_lanes_));
      out_("{} {} tree[{}];", dialect_.local, library_.name({DType::U64, 16}),
           (bytes * variant_.group_size + 127) / 128);
      out_("const int member = (item >> member_shift) & (team - 1);");
      out_(
          "const Index wanted = group * results_per_group + ((item >> result_shift) & (results_per_group - "
          "1));");
    } else {
      out_("const int team = 1, member = 0;");
      out_("const Index wanted = group * {} + item;", variant_.group_size);
      out_("if (wanted >= items) return;");
    }
    // A team past the end has no steps, but must still reach each barrier.
    out_("const Index result = min(wanted, items - 1), part = {};", dialect_.second_group);
    out_(
        "const Index begin = part * steps_per_part, end = wanted < items ? min(begin + steps_per_part, "
        "steps) : 0;");
    out_("const bool leads = wanted < items && member == 0;");
    body_.split("result", ~kernel_.reduced);
  }

  // The values that a loop would only compute again at each step.
  void define_invariants(int stage) {
    std::vector<Register> values;
    for (std::size_t id = 0; id < kernel_.code.size(); ++id) {
      if (stages_[id] == stage && (body_.axes_of(id) & kernel_.reduced) == 0)
        values.push_back(static_cast<Register>(id));
    }
    body_.define(values);
  }

  int lanes_of(const Accumulator& each) const {
    return lanes_are_reduced_ ? variant_.lanes : body_.type_of(each.id()).lanes;
  }
  int result_lanes_of(const Accumulator& each) const { return body_.type_of(each.id()).lanes; }

  template <class Lanes, class Step> void accumulate(const Accumulators& now, const Lanes& lanes,
                                                     const Step& step) {
    for (const Accumulator& each : now) each.start(lanes(each));
    out_("for (Index step = begin + member, seen = 1; step < end; step += team, ++seen) {");
    body_.block([&] {
      step();
      for (int level = 1; level < kLevels && std::ranges::any_of(now, &Accumulator::cascades); ++level) {
        out_("if ((seen & {}) != 0) continue;", (1 << 3 * level) - 1);
        for (const Accumulator& each : now) each.carry(lanes(each), level);
      }
    });
    for (const Accumulator& each : now) each.finish(lanes(each));
  }

  Partial element_for(const Accumulator& each) {
    const int lanes = lanes_of(each);
    const Type positions{DType::I64, lanes};
    const std::string index = format("i{}", std::countr_zero(kernel_.reduced));
    Partial element{each.partial_of(body_.operand(each.operand(), lanes)),
                    format("({}){}", library_.name(positions), index)};
    if (lanes == 1 || !lanes_are_reduced_) return element;
    // In a tail the last valid lane is repeated, which can mislead only a sum or a product.
    element.position = body_.progression(positions, index);
    const Reduction reduction = kernel_.code[each.id()].reduction;
    if (reduction != Reduction::Sum && reduction != Reduction::Product && !each.searches()) return element;
    const Type type{kernel_.code[each.operand()].dtype, lanes};
    const std::string in_range = library_.call("less", type.with(DType::I32),
                                               {body_.progression(type.with(DType::I32), "0"),
                                                format("({})valid", library_.name(type.with(DType::I32)))});
    element.value =
        format("(valid == {0} ? {1} : {2})", lanes, element.value,
               library_.call("where", type, {in_range, element.value, each.identity(lanes).value}));
    return element;
  }

  void write_loop(const Accumulators& now, const std::vector<Store>& stores) {
    accumulate(
        now, [&](const Accumulator& each) { return lanes_of(each); },
        [&] {
          body_.split("step", kernel_.reduced);
          std::vector<Register> values;
          values.reserve(now.size() + stores.size());
          for (const Accumulator& each : now) values.push_back(each.operand());
          for (const Store& store : stores) values.push_back(store.value);
          body_.define(values);
          for (const Accumulator& each : now) each.take(lanes_of(each), element_for(each));
          for (const Store& store : stores) body_.store(store);
        });
  }

  // Where a part keeps one half of its result for the second pass.
  std::string in_scratch(const Accumulator& each, Type type, int half, const char* part) {
    return format("(({} {}*)(scratch + partials{}_{}))[{} * items + result]", dialect_.global,
                  library_.name(type), each.id(), half, part);
  }

  void keep_total(const Accumulator& each, const Partial& from) {
    each.each_part(each.named("total"), 1, [&](Type, const std::string& name, int half) {
      out_("{} = {};", name, half == 0 ? from.value : from.position);
    });
  }

  void merge_parts(const Accumulators& now) {
    accumulate(
        now, [&](const Accumulator& each) { return result_lanes_of(each); },
        [&] {
          for (const Accumulator& each : now) {
            Partial next;
            each.each_part({}, result_lanes_of(each), [&](Type type, const std::string&, int half) {
              (half == 0 ? next.value : next.position) = in_scratch(each, type, half, "step");
            });
            each.take(result_lanes_of(each), next);
          }
        });
    for (const Accumulator& each : now) keep_total(each, each.named("run"));
  }

  // Partners swap at each level, so every member ends with the result.
  void join_team(const Accumulator& each) {
    const int lanes = result_lanes_of(each);
    const auto in_tree = [&](Type type, int half, const char* index) {
      // The positions come first: they are the widest.
      const std::int64_t start =
          half == 0 && each.searches() ? std::int64_t{8} * lanes * variant_.group_size : 0;
      return format("(({0} {1}*)(({0} uchar*)tree + {2}))[{3}]", dialect_.to_local, library_.name(type),
                    start, index);
    };
    const Partial total = each.named("total");
    out_("for (int distance = team / 2; distance > 0; distance /= 2) {");
    out_("const int apart = distance << member_shift;");
    if (dialect_.has_shuffles) {
      out_("if (apart < warpSize) {");
      each.declare(
          each.named("partner"), lanes,
          {format("shuffle_xor({}, apart)", total.value), format("shuffle_xor({}, apart)", total.position)});
      each.combine(total, lanes, each.named("partner"));
      out_("continue;");
      out_("}");
    }
    Partial partner;
    each.each_part(total, lanes, [&](Type type, const std::string& name, int half) {
      out_("{} = {};", in_tree(type, half, "item"), name);
      (half == 0 ? partner.value : partner.position) = in_tree(type, half, "item ^ apart");
    });
    out_("{};", dialect_.barrier);
    each.combine(total, lanes, partner);
    out_("{};", dialect_.barrier);
    out_("}");
  }

  void write_stage(const Accumulators& now, bool staged) {
    for (const Accumulator& each : now)
      each.declare(each.named("total"), result_lanes_of(each), each.identity(result_lanes_of(each)));
    out_(staged ? "{" : "if (phase != {}) {", int{kMerge});
    write_loop(now, staged ? std::vector<Store>{} : row_stores_);
    for (const Accumulator& each : now)
      keep_total(each, each.join_lanes(lanes_are_reduced_ ? variant_.lanes : 1));
    if (!staged) {
      out_("} else {");
      merge_parts(now);
    }
    out_("}");
    for (const Accumulator& each : now) {
      if (variant_.teams) join_team(each);
      body_.define_as(each.id(), each.result_of(each.named("total")));
    }
    if (staged) return;
    out_("if (phase == {}) {", int{kSplit});
    for (const Accumulator& each : now) {
      each.each_part(each.named("total"), result_lanes_of(each),
                     [&](Type type, const std::string& name, int half) {
                       out_("if (leads) {} = {};", in_scratch(each, type, half, "part"), name);
                     });
    }
    out_("return;");
    out_("}");
  }

  Writer& out_;
  Library& library_;
  const Dialect& dialect_;
  Body& body_;
  const Kernel& kernel_;
  const Variant& variant_;
  std::vector<int> stages_;
  bool lanes_are_reduced_;
  int result_lanes_;
  Accumulators all_;
  std::vector<Store> row_stores_, result_stores_;
};

}  // namespace

void write_reduction(Writer& out, Library& library, Body& body, const Kernel& kernel,
                     const Variant& variant) {
  ReductionWriter(out, library, body, kernel, variant).write();
}

}  // namespace omnum::emit
