#include "backends/emit/library.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include "backends/emit/text.h"
#include "backends/emit/tokens.h"
#include "ir/error.h"

namespace omnum::emit {
namespace {

constexpr const char* kOperations =
#include "operations.cl.inc"
#include "special_functions.cl.inc"
    ;

constexpr std::string_view kElementNames[kDTypeCount] = {"uchar", "char",   "uchar",  "short",  "ushort",
                                                         "int",   "uint",   "long",   "ulong",  "ushort",
                                                         "float", "double", "float2", "double2"};

// One name of one function in operations.cl.
struct Entry {
  std::string name, builtin, kinds, mode, body;
};

std::vector<Entry> parse_operations() {
  std::vector<Entry> entries;
  std::size_t open = 0;
  std::istringstream lines(kOperations);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("//:")) {
      for (std::size_t i = open; i < entries.size() && !line.empty() && !line.starts_with("//"); ++i)
        entries[i].body += line + '\n';
      continue;
    }
    open = entries.size();
    Entry entry;
    const std::size_t colon = line.rfind(" : ");
    std::istringstream(line.substr(colon + 3)) >> entry.kinds >> entry.mode;
    std::istringstream names(line.substr(3, colon - 3));
    for (std::string word; names >> word; entries.push_back(entry)) {
      entry.name = word.substr(0, word.find('='));
      entry.builtin = word.substr(word.find('=') + 1);
    }
  }
  return entries;
}

char kind_letter(DType dtype) {
  if (kind_of(dtype) == kInteger) return is_signed(dtype) ? 's' : 'u';
  if (is_inexact(dtype)) return kind_of(dtype) == kFloat ? 'f' : 'c';
  return 'b';
}

const Entry& find_entry(std::string_view name, DType dtype, bool fast_math) {
  static const std::vector<Entry> entries = parse_operations();
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.name == name && entry.kinds.find(kind_letter(dtype)) != std::string::npos &&
           (entry.mode != "fast" || (fast_math && dtype == DType::F32));
  });
  ensure(found != entries.end(), "operations.cl lacks an operation");
  return *found;
}

DType integer_like(DType dtype, bool with_sign) {
  switch (size_of(dtype)) {
    case 1: return with_sign ? DType::I8 : DType::U8;
    case 2: return with_sign ? DType::I16 : DType::U16;
    case 4: return with_sign ? DType::I32 : DType::U32;
    default: return with_sign ? DType::I64 : DType::U64;
  }
}

std::string lanes_suffix(Type type) { return type.lanes == 1 ? "" : std::to_string(type.lanes); }

std::string function_name(std::string_view stem, Type type) {
  return format("{}_{}{}{}", stem, name_of(type.dtype), type.lanes == 1 ? "" : "x", lanes_suffix(type));
}

}  // namespace

std::string Library::vector_of(std::string_view element, int lanes) const {
  return lanes == 1 ? std::string(element) : format(dialect_.vector, element, lanes);
}

std::string Library::name(Type type) {
  uses_float64_ |= real_of(type.dtype) == DType::F64;
  return vector_of(type.dtype == DType::I8 ? dialect_.signed_byte : kElementNames[index_of(type.dtype)],
                   type.lanes);
}

std::string Library::lane(const std::string& vector, int index) const {
  return vector + format(dialect_.lane, std::string(1, "0123456789abcdef"[index]));
}

std::string Library::make(Type type, const std::vector<std::string>& parts) {
  return format("{}({})", format(dialect_.construct, name(type)), join(parts));
}

void Library::define(const std::string& text) { text_ += format("{} {}", dialect_.function, text); }

std::string Library::placeholder(std::string_view& rest, Type type) {
  if (rest.starts_with("top")) {
    rest.remove_prefix(3);
    return std::to_string(8 * size_of(type.dtype) - 1);
  }
  using Word = std::pair<std::string_view, std::string_view>;
  for (const auto& [word, text] : {Word{"global", dialect_.global}, Word{"local", dialect_.to_local},
                                   Word{"barrier", dialect_.barrier}}) {
    if (!rest.starts_with(word)) continue;
    rest.remove_prefix(word.size());
    return std::string(text);
  }
  const char key = rest.front();
  const std::string_view inside = rest.substr(1, rest.find(')') - 1);
  rest.remove_prefix(key == '(' ? inside.size() + 2 : 1);
  switch (key) {
    case 'T': return name(type);
    case 'S': return name(type.scalar());
    case 'R': return name(type.with(real_of(type.dtype)));
    case 'B': return name(type.with(DType::Bool));
    case 'I':
    case 'U': return name(type.with(integer_like(type.dtype, key == 'I')));
    // C would promote a short scalar to int, which has a sign.
    case 'W':
      return name(type.with(type.lanes == 1 && size_of(type.dtype) < 4 ? DType::U32
                                                                       : integer_like(type.dtype, false)));
    case 'N': return lanes_suffix(type);
    case 'C': return format(dialect_.construct, name(type));
    case 'x': return type.lanes == 1 ? "" : lane("", 0);
    case '(': return format("{}{}", inside, real_of(type.dtype) == DType::F32 ? "f" : "");
    default: return format("({}){}", name(type), key - '0');
  }
}

std::string Library::expand(std::string_view text, Type type, std::string_view self,
                            std::string_view builtin) {
  if (text.find("truth$N") != std::string_view::npos &&
      defined_.insert("truth" + lanes_suffix(type)).second) {
    text_ += format("#define truth{0}(x) (convert_uchar{0}(x) & (uchar)1)\n", lanes_suffix(type));
  }
  std::string result;
  while (!text.empty()) {
    const char first = text.front();
    text.remove_prefix(1);
    if (first == '@') {
      const std::string_view function = text.substr(0, text.find('('));
      result += require(function, type);
      text.remove_prefix(function.size());
    } else if (first == '$' && (text.starts_with("self") || text.starts_with("fn"))) {
      result += text.front() == 's' ? self : builtin;
      text.remove_prefix(text.front() == 's' ? 4 : 2);
    } else {
      result += first == '$' ? placeholder(text, type) : std::string(1, first);
    }
  }
  return result;
}

// The scalar function's first line gives the types: "result $self(type a, type b)".
void Library::define_by_lanes(const std::string& self, std::string_view function, std::string_view body,
                              Type type) {
  const std::string scalar = require(function, type.scalar());
  std::istringstream words(expand(body.substr(0, body.find(')')), type.scalar(), " ", ""));
  std::string result;
  words >> result;
  std::vector<std::string> parameters;
  std::vector<std::vector<std::string>> arguments(type.lanes);
  for (std::string element, parameter; words >> element >> parameter;) {
    parameter.resize(1);
    parameters.push_back(
        format("{} {}", vector_of(element.substr(element.starts_with('(') ? 1 : 0), type.lanes), parameter));
    for (int i = 0; i < type.lanes; ++i) arguments[i].push_back(lane(parameter, i));
  }
  std::vector<std::string> calls;
  calls.reserve(arguments.size());
  for (const auto& each : arguments) calls.push_back(format("{}({})", scalar, join(each)));
  result = vector_of(result, type.lanes);
  define(format("{} {}({}) { return {}({}); }\n", result, self, join(parameters),
                format(dialect_.construct, result), join(calls)));
}

std::string Library::require(std::string_view function, Type type) {
  if (type.dtype == DType::F16) type.dtype = DType::U16;  // Only its bits are moved.
  std::string self = function_name(function, type);
  if (!defined_.insert(self).second) return self;
  const Entry& entry = find_entry(function, type.dtype, fast_math_);
  const bool is_scalar = entry.mode == "scalar" || (entry.mode == "scalar32" && type.dtype == DType::F32);
  if (type.lanes > 1 && (is_scalar || !dialect_.has_vector_arithmetic)) {
    define_by_lanes(self, function, entry.body, type);
  } else {
    define(expand(entry.body, type, self, entry.builtin));
  }
  return self;
}

std::string Library::call(std::string_view function, Type type, const std::vector<std::string>& arguments) {
  return format("{}({})", require(function, type), join(arguments));
}

std::string Library::identity(Reduction reduction, Type type) {
  const DType dtype = type.dtype;
  const std::string text = name(type);
  if (reduction == Reduction::Sum) return format("({})0", text);
  if (reduction == Reduction::Product)
    return kind_of(dtype) == kComplex ? make(type, {"1", "0"}) : format("({})1", text);
  const bool wants_least = combining_op(reduction) == Op::Minimum;
  if (is_inexact(dtype)) return format("({}){}INFINITY", text, wants_least ? "" : "-");
  const std::uint64_t largest =
      dtype == DType::Bool ? 1 : ~std::uint64_t{0} >> (64 - 8 * size_of(dtype) + (is_signed(dtype) ? 1 : 0));
  if (wants_least) return format("({}){}UL", text, largest);
  return is_signed(dtype) ? format("({})(-{}L - 1)", text, largest) : format("({})0", text);
}

std::string Library::cast_by_lanes(const std::string& value, Type from, DType to) {
  const std::string self = function_name(format("{}_from", name_of(to)), from);
  if (defined_.insert(self).second) {
    const std::string result =
        from_lanes(from.with(to), [&](int i) { return cast(lane("a", i), from.scalar(), to); });
    define(format("{} {}({} a) { return {}; }\n", name(from.with(to)), self, name(from), result));
  }
  return format("{}({})", self, value);
}

std::string Library::cast(const std::string& value, Type from, DType to) {
  const auto by_way_of = [&](DType middle) { return cast(cast(value, from, middle), from.with(middle), to); };
  if (from.dtype == to) return value;
  if (from.lanes > 1 && !dialect_.has_vector_arithmetic) return cast_by_lanes(value, from, to);
  if (from.dtype == DType::F16)
    return cast(call("from_half", from.with(DType::F32), {value}), from.with(DType::F32), to);
  if (to == DType::Bool) return call("not_equal", from, {value, expand("$0", from)});
  if (kind_of(from.dtype) != kind_of(to) && kind_of(to) == kComplex)
    return make({to}, {cast(value, from, real_of(to)), "0"});
  if (kind_of(from.dtype) != kind_of(to) && kind_of(from.dtype) == kComplex)
    return cast(value + ".x", {real_of(from.dtype)}, to);
  if (to == DType::F16)
    return is_inexact(from.dtype) ? call("to_half", from, {value}) : by_way_of(DType::F32);
  if (kind_of(from.dtype) != kFloat || is_inexact(to))
    return format("convert_{}({})", name(from.with(to)), value);
  // A float out of range would be undefined. As on the CPU, the small integers wrap from a larger one.
  if (size_of(to) < 4 || to == DType::U32) return by_way_of(to == DType::U32 ? DType::I64 : DType::I32);
  return format("convert_{}_sat({})", name(from.with(to)), value);
}

std::string Library::gather(Type type, const std::string& pointer, const std::string& stride,
                            const std::string& valid) {
  const std::string self = function_name("gather", type);
  if (defined_.insert(self).second) {
    const std::string result =
        from_lanes(type, [](int i) { return format("p[min({}, valid - 1) * stride]", i); });
    define(format("{} {}({} const {}* p, Index stride, int valid) {\n  return {};\n}\n", name(type), self,
                  dialect_.global, name(type.scalar()), result));
  }
  return format("{}({}, {}, {})", self, pointer, stride, valid);
}

std::string Library::scatter(Type type, const std::string& pointer, const std::string& stride,
                             const std::string& valid, const std::string& value) {
  const std::string self = function_name("scatter", type);
  if (defined_.insert(self).second) {
    std::string lanes;
    for (int i = 0; i < type.lanes; ++i)
      lanes += format("  if (valid > {0}) p[{0} * stride] = {1};\n", i, lane("value", i));
    define(format("void {}({} {}* p, Index stride, int valid, {} value) {\n{}}\n", self, dialect_.global,
                  name(type.scalar()), name(type), lanes));
  }
  return format("{}({}, {}, {}, {})", self, pointer, stride, valid, value);
}

std::string Library::program(const std::string& kernel, bool wide_indices) const {
  std::string own = format("typedef {} Index;\n\n{}\n{}", wide_indices ? "long" : "int", text_, kernel);
  if (dialect_.extension != ".cl") {
    std::vector<Token> tokens = tokens_of(own);
    widen_longs(tokens);
    own = text_of(tokens);
  }
  return format("{}{}{}{}", dialect_.preamble, uses_float64_ ? dialect_.float64_preamble : "", own,
                dialect_.epilogue);
}

}  // namespace omnum::emit
