#include "backends/emit/source.h"

#include "backends/emit/body.h"
#include "backends/emit/party.h"
#include "backends/emit/reduction.h"

namespace omnum::emit {
namespace {

// Left alone, NVIDIA's compiler starts all of a stencil's loads at once, and takes 80 registers for that. With so many
// work-items on a unit each has 48, and a kernel whose own values take no more than these words does not spill.
constexpr int kLeanItems = 1280;
constexpr std::int64_t kLeanWords = 20;

bool is_lean(const Kernel& kernel, const Variant& variant) {
  const std::vector<Instruction>& code = kernel.code;
  std::vector<std::size_t> last_use(code.size());
  for (std::size_t id = 0; id < code.size(); ++id) {
    if (code[id].code == Code::Apply && info(code[id].op).cost > info(Op::Divide).cost) return false;
    for (std::size_t i = 0; i < code[id].arity(); ++i) last_use[code[id].operands[i]] = id;
  }
  for (const Store& store : kernel.stores) last_use[store.value] = code.size();
  for (std::size_t id = 0; id < code.size(); ++id) {
    if (code[id].code == Code::Load && std::ranges::count(variant.ahead, code[id].slot) > 0)
      last_use[id] = code.size();
  }
  for (std::size_t now = 0; now < code.size(); ++now) {
    std::int64_t words = 0;
    for (std::size_t id = 0; id <= now; ++id) {
      if (last_use[id] > now && code[id].code != Code::Constant)
        words += variant.lanes * divide_up(size_of(code[id].dtype), 4);
    }
    if (words > kLeanWords) return false;
  }
  return variant.family == Variant::Map && !variant.is_chain && !variant.wide && !variant.spills;
}

// Every load comes before the first store, which may overwrite it.
void write_point(Body& body, const Kernel& kernel) {
  std::vector<Register> values;
  values.reserve(kernel.stores.size());
  for (const Store& store : kernel.stores) values.push_back(store.value);
  body.define(values);
  for (const Store& store : kernel.stores) body.store(store);
}

void write_march(Writer& out, Library& library, Body& body, const Kernel& kernel, const Variant& variant) {
  std::vector<Register> load_of(variant.ahead.size());
  std::vector<Register> kept;
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    const Instruction& load = kernel.code[id];
    if (load.code != Code::Load) continue;
    load_of[load.slot] = static_cast<Register>(id);
    if (variant.ahead[load.slot] < 0) continue;
    kept.push_back(static_cast<Register>(id));
    out("{} kept{};", library.name(body.type_of(kept.back())), id);
  }
  out("{");
  body.block([&] {
    body.define(kept);
    for (const Register id : kept) out("kept{0} = v{0};", id);
  });
  // As a loop it would keep each access's address in registers too.
  out("#pragma unroll");
  out("for (int step = 0; step < {}; ++step, ++i0) {", kMarch);
  body.block([&] {
    out("if (i0 >= extent0) return;");
    for (const Register id : kept) body.define_as(id, format("kept{}", id));
    write_point(body, kernel);
    for (const Register id : kept) out("kept{} = v{};", id, load_of[variant.ahead[kernel.code[id].slot]]);
  });
}

void write_map(Writer& out, Library& library, Body& body, const Kernel& kernel, const Variant& variant) {
  out("const Index place = group * {} + item;", variant.group_size);
  out("if (place >= items) return;");
  body.split("place", ~Axes{0});
  if (variant.peels) body.peel();
  variant.marches() ? write_march(out, library, body, kernel, variant) : write_point(body, kernel);
}

// A follower's parameters hide the leader's.
void write_followers(Writer& out, Library& library, const Kernel& kernel, const Launch& follower) {
  const std::vector<Parameter> row = follower_row(follower, 0);
  const std::string_view global = library.dialect().global;
  out("if (group >= own_groups) {");
  out("const Index later = group - own_groups;");
  out("{} const uchar* row = table;", global);
  out("while (*({0} const Index*)(row + {1}) <= later) row += {1};", global, row.size() * kSpilledBytes);
  unpack(out, library, row, "row");
  out("const Index group = later - first_group;");
  Body body(out, library, kernel, follower);
  write_map(out, library, body, kernel, follower.variant);
  out("return;");
  out("}");
}

// Within its block, a rider's parameters hide the leader's.
void name_parameters(Writer& out, Library& library, const Launch& rider, int number) {
  for (Parameter parameter : rider.passes[0].parameters) {
    const std::string own = name_of(parameter);
    parameter.rider = number;
    out("const {} {} = {};", library.name({parameter.value.dtype}), own, name_of(parameter));
  }
}

// The last rider has the last groups.
void write_riders(Writer& out, Library& library, const Launch& launch) {
  out("const Index any_group = group;");
  for (int i = static_cast<int>(launch.riders.size()); i-- > 0;) {
    const Kernel& kernel = launch.variant.riders[i].kernel;
    out("if (group >= rider_group{}) {", i);
    name_parameters(out, library, launch.riders[i], i);
    out("const Index group = any_group - rider_group{};", i);
    Body body(out, library, kernel, launch.riders[i]);
    write_map(out, library, body, kernel, launch.riders[i].variant);
    out("return;");
    out("}");
  }
}

void write_chain(Writer& out, Library& library, const Kernel& first, const Launch& launch) {
  for (int i = -1; i < std::ssize(launch.riders); ++i) {
    const Kernel& kernel = i < 0 ? first : launch.variant.riders[i].kernel;
    if (i >= 0 && launch.variant.riders[i].starts_stage) out("{};", library.dialect().barrier);
    out("{");
    if (i >= 0) name_parameters(out, library, launch.riders[i], i);
    Body body(out, library, kernel, i < 0 ? launch : launch.riders[i]);
    out("for (Index place = item; place < items; place += {}) {", launch.variant.group_size);
    body.split("place", ~Axes{0});
    write_point(body, kernel);
    out("}");
    out("}");
  }
}

// The tile is read with neighbouring work-items along `across`, and then used with them along `along`.
void write_transpose(Writer& out, Library& library, Body& body, const Kernel& kernel,
                     const Variant& variant) {
  std::vector<Register> crossing;
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    const Instruction& load = kernel.code[id];
    if (load.code != Code::Load || variant.units[load.slot] != axis_bit(variant.across) ||
        !has_axis(variant.moves[load.slot], variant.along))
      continue;
    crossing.push_back(static_cast<Register>(id));
    // The spare column puts the elements of a column in different banks.
    out("{} {} tile{}[{}][{}];", library.dialect().local, library.name({load.dtype}), id, kTileSide,
        kTileSide + 1);
  }
  body.split("group", ~Axes{0}, "t");
  for (int axis = 0; axis < variant.rank; ++axis) {
    if (!has_axis(axis_bit(variant.along) | axis_bit(variant.across), axis))
      out("const Index i{0} = t{0};", axis);
  }
  out("const int x = item % {};", kTileSide);
  const auto each_row = [&](std::size_t fast, std::size_t slow, const auto& write) {
    out("for (int y = item / {0}; y < {0}; y += {1}) {", kTileSide, variant.group_size / kTileSide);
    body.block([&] {
      out("const Index i{0} = t{0} * {2} + x, i{1} = t{1} * {2} + y;", fast, slow, kTileSide);
      out("if (i{0} >= extent{0} || i{1} >= extent{1}) continue;", fast, slow);
      write();
    });
  };
  each_row(variant.across, variant.along, [&] {
    for (const Register id : crossing) out("tile{}[y][x] = *({});", id, body.address(kernel.code[id].slot));
  });
  out("{};", library.dialect().barrier);
  each_row(variant.along, variant.across, [&] {
    for (const Register id : crossing) body.define_as(id, format("tile{}[x][y]", id));
    write_point(body, kernel);
  });
}

}  // namespace

std::string nest_source(const Kernel& kernel, const Launch& launch, const Dialect& dialect) {
  const Variant& variant = launch.variant;
  Writer out;
  Library library(dialect, kernel.fast_math);
  open_kernel(out, library, launch, is_lean(kernel, variant) ? kLeanItems / variant.group_size : 1);
  if (variant.is_chain) {
    write_chain(out, library, kernel, launch);
  } else {
    if (!launch.riders.empty()) write_riders(out, library, launch);
    if (!launch.followers.empty()) write_followers(out, library, kernel, launch.followers[0]);
    Body body(out, library, kernel, launch);
    if (variant.family == Variant::Map) write_map(out, library, body, kernel, variant);
    if (variant.family == Variant::Transpose) write_transpose(out, library, body, kernel, variant);
    if (variant.family == Variant::Reduce) write_reduction(out, library, body, kernel, variant);
  }
  out("}");
  return library.program(out.text(), variant.wide);
}

}  // namespace omnum::emit
