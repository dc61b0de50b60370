#include "backends/emit/user_source.h"

#include <algorithm>
#include <array>
#include <set>
#include <sstream>
#include <tuple>
#include <utility>

#include "backends/emit/library.h"
#include "backends/emit/text.h"
#include "ir/error.h"

namespace omnum::emit {
namespace {

// What compilers call the user's text.
constexpr std::string_view kFileName = "kernel_source";

constexpr std::array<std::string_view, 12> kQualifiers{
    "global", "__global", "constant", "__constant", "private",      "__private",
    "const",  "volatile", "restrict", "__restrict", "__restrict__", "__grid_constant__"};

std::optional<DType> scalar_named(const std::string& name) {
  using enum DType;
  // clang-format off
  static const std::map<std::string, DType> kNames{
      {"bool", Bool}, {"half", F16}, {"__half", F16}, {"float", F32}, {"double", F64},
      {"char", I8}, {"signed char", I8}, {"int8_t", I8}, {"uchar", U8}, {"unsigned char", U8}, {"uint8_t", U8},
      {"short", I16}, {"int16_t", I16}, {"ushort", U16}, {"unsigned short", U16}, {"uint16_t", U16},
      {"int", I32}, {"signed int", I32}, {"int32_t", I32},
      {"uint", U32}, {"unsigned", U32}, {"unsigned int", U32}, {"uint32_t", U32},
      {"long", I64}, {"long int", I64}, {"long long", I64}, {"int64_t", I64}, {"ptrdiff_t", I64},
      {"ulong", U64}, {"unsigned long", U64}, {"unsigned long long", U64}, {"uint64_t", U64}, {"size_t", U64}};
  // clang-format on
  const auto found = kNames.find(name);
  return found != kNames.end() ? std::optional(found->second) : std::nullopt;
}

// What a typedef or a macro makes of the name. Empty if that is more than words, and nothing if there is neither.
std::optional<std::string> meaning_of(const std::string& name, const std::vector<Token>& tokens) {
  std::vector<std::string> meanings;
  for (std::size_t i = 1; i + 1 < tokens.size(); ++i) {
    if (tokens[i].text != name) continue;
    std::vector<std::string> words;
    const std::string& before = tokens[i - 1].text;
    std::size_t first = i;
    while (first > 0 && tokens[first - 1].is_word && tokens[first].text != "typedef") --first;
    if (before == "define") {
      for (std::size_t j = i + 1; tokens[j].in_directive && tokens[j].text != "#"; ++j)
        words.push_back(tokens[j].text);
    } else if (tokens[first].text == "typedef" && tokens[i + 1].text == ";") {
      for (++first; first < i; ++first) words.push_back(tokens[first].text);
    } else if (before != "}" && before != "struct" && before != "class" && before != "using" &&
               before != "enum") {
      continue;
    }
    meanings.push_back(join(words, " "));
  }
  if (meanings.empty()) return std::nullopt;
  // Of two definitions, only the preprocessor knows which holds.
  return meanings.size() == 1 ? meanings[0] : "";
}

std::size_t closing_of(const std::vector<Token>& tokens, std::size_t opening) {
  int depth = 0;
  std::size_t i = opening;
  for (; i + 1 < tokens.size(); ++i) {
    depth += static_cast<int>(tokens[i].text == "(") - static_cast<int>(tokens[i].text == ")");
    if (depth == 0) break;
  }
  return i;
}

}  // namespace

UserSource::UserSource(std::string source, const std::string& name, bool is_portable,
                       const std::string& definitions)
    : source_(std::move(source)),
      is_portable_(is_portable),
      tokens_(tokens_of(format("{}\n#line 1 \"{}\"\n{}\n", definitions, kFileName, source_))) {
  if (source_.find('\0') != std::string::npos)
    throw InvalidArgument("a kernel's source can't hold a null character");
  find_kernel(name);
  if (closing_ == entry_ + 2 || (closing_ == entry_ + 3 && tokens_[entry_ + 2].text == "void")) return;
  for (std::size_t first = entry_ + 2, i = first; i <= closing_; ++i) {
    if (tokens_[i].text == "," || i == closing_)
      parameters_.push_back(read_parameter(std::exchange(first, i + 1), i));
  }
}

// A kernel is its keyword, perhaps some attributes, a name, parameters in brackets, and a body.
void UserSource::find_kernel(const std::string& wanted) {
  std::vector<std::string> names;
  for (std::size_t keyword = 0; keyword < tokens_.size(); ++keyword) {
    const std::string& word = tokens_[keyword].text;
    if (tokens_[keyword].in_directive || (word != "kernel" && word != "__kernel" && word != "__global__"))
      continue;
    for (std::size_t i = keyword + 1; i + 1 < tokens_.size() && tokens_[i].is_word; ++i) {
      if (tokens_[i + 1].text != "(") continue;
      const std::size_t closing = closing_of(tokens_, i + 1);
      if (tokens_[i].text == "__attribute__" || tokens_[i].text == "__launch_bounds__") {
        i = closing;
        continue;
      }
      if (closing + 1 >= tokens_.size() || tokens_[closing + 1].text != "{") break;
      names.push_back(tokens_[i].text);
      if (wanted.empty() || names.back() == wanted)
        std::tie(name_, keyword_, entry_, closing_, body_) =
            std::tuple{names.back(), keyword, i, closing, closing + 1};
      break;
    }
  }
  if (names.empty())
    throw InvalidArgument("the source has no kernel, such as 'kernel void name(global float* x) {...}'");
  if (wanted.empty() && names.size() > 1)
    throw InvalidArgument(format("name one of the source's kernels: {}", join(names)));
  if (name_.empty())
    throw InvalidArgument(format("the source has no kernel '{}', but {}", wanted, join(names)));
}

UserParameter UserSource::read_parameter(std::size_t first, std::size_t end) const {
  UserParameter parameter{.name = tokens_[end - 1].text, .first_token = first, .name_token = end - 1};
  const auto refuse = [&](const char* why) {
    return InvalidArgument(format("parameter {} of {} {}", parameters_.size() + 1, name_, why));
  };
  std::vector<std::string> words;
  for (std::size_t i = first; i + 1 < end; ++i) {
    const std::string& text = tokens_[i].text;
    if (text == "local" || text == "__local")
      throw refuse("is in local memory: declare that within the kernel");
    if (!tokens_[i].is_word && (text != "*" || parameter.is_pointer))
      throw refuse("must be a number or a plain pointer");
    parameter.is_pointer |= text == "*";
    parameter.is_const |=
        !parameter.is_pointer && (text == "const" || text == "constant" || text == "__constant");
    if (tokens_[i].is_word && std::ranges::count(kQualifiers, text) == 0) words.push_back(text);
  }
  if (words.empty() || !tokens_[end - 1].is_word) throw refuse("needs a type and a name");

  std::string type = parameter.type = join(words, " ");
  const std::optional<std::string> meaning = meaning_of(type, tokens_);
  if (meaning && !meaning->empty()) type = *meaning;
  const std::size_t stem = type.find_last_not_of("0123456789") + 1;
  parameter.dtype = scalar_named(type.substr(0, stem));
  // CUDA's and HIP's `long` is the host's.
  if (sizeof(long) == 4 && tokens_[keyword_].text == "__global__" &&
      (type == "long" || type == "long int" || type == "unsigned long"))
    parameter.dtype = type == "unsigned long" ? DType::U32 : DType::I32;
  if (parameter.dtype && stem < type.size() && type.size() - stem <= 2)
    parameter.lanes = std::stoi(type.substr(stem));
  if (parameter.lanes < 1) throw refuse("has no lanes");
  parameter.is_generic = !parameter.dtype && !meaning && words.size() == 1 && type != "void";
  return parameter;
}

// `global float* x` becomes `global float* omnum_buffer_x`, and the body starts by making x of that and a new parameter.
void UserSource::add_starts(std::vector<Token>& tokens) const {
  for (const UserParameter& parameter : parameters_) {
    if (!parameter.is_pointer) continue;
    std::string declaration;
    for (std::size_t i = parameter.first_token; i <= parameter.name_token; ++i)
      declaration += ' ' + tokens[i].text;
    const char* const space = declaration.find("constant ") != std::string::npos ? "__constant" : "__global";
    tokens[parameter.name_token].text = "omnum_buffer_" + parameter.name;
    tokens[closing_].before += ", long omnum_start_" + parameter.name;
    tokens[body_].text += format("{0} = ({1} void*)(({1} char*)omnum_buffer_{2} + omnum_start_{2});",
                                 declaration, space, parameter.name);
  }
}

std::string UserSource::for_device(const Dialect& dialect, const TypeChoices& types) const {
  const bool is_opencl = dialect.extension == ".cl";
  std::vector<Token> tokens = tokens_;
  tokens[entry_].text = kEntryPoint;
  std::string start;
  if (is_opencl) {
    add_starts(tokens);
    start = format("{}#ifdef cl_khr_fp64\n{}#endif\n", is_portable_ ? dialect.preamble : "",
                   dialect.float64_preamble);
  } else if (is_portable_) {
    translate_portable(tokens);
    start = dialect.preamble;
  } else {
    // Else its name would be mangled.
    std::size_t first = keyword_;
    while (tokens[first - 1].is_word && !tokens[first - 1].in_directive) --first;
    if (tokens[first - 1].text != "\"C\"") tokens[first].text.insert(0, "extern \"C\" ");
  }
  for (const auto& [name, dtype] : types) {
    const bool is_plain_c = !is_opencl && !is_portable_ && kind_of(dtype) <= kInteger;
    std::string type = Library(dialect, false).name({dtype});
    if (is_plain_c && type.starts_with('u')) type = "unsigned " + type.substr(1);
    if (!is_opencl && type.ends_with("long") && type != "ulong" && (is_portable_ || sizeof(long) < 8))
      type += " long";
    start += format("typedef {} {};\n", is_plain_c && dtype == DType::I8 ? "signed char" : type, name);
  }
  if (!is_portable_) return start + text_of(tokens);
  return format("{}{}{}{}", start, portable_functions(tokens_, is_opencl), text_of(tokens), dialect.epilogue);
}

std::string UserSource::explain(std::string log, const std::string& compiled) const {
  std::vector<std::string> lines;
  std::istringstream source(source_);
  for (std::string line; std::getline(source, line);) lines.push_back(line);
  const std::string_view entry = kEntryPoint;
  for (std::size_t at = 0; (at = log.find(entry, at)) != std::string::npos; at += name_.size())
    log.replace(at, entry.size(), name_);

  // Some compilers ignore #line, and count from the start of all that they were given.
  const bool is_renumbered = log.find(kFileName) != std::string::npos;
  const std::string marker = is_renumbered ? std::string(kFileName) : ".cl";
  const std::size_t above =
      is_renumbered ? 0 : 1 + std::ranges::count(compiled.substr(0, compiled.find(kFileName)), '\n');
  std::string quoted;
  std::set<std::size_t> seen;
  for (std::size_t at = 0; (at = log.find(marker, at)) != std::string::npos && seen.size() < 5;) {
    at = std::min(at + marker.size() + 1, log.size());
    const std::size_t number = std::strtoul(log.c_str() + at, nullptr, 10) - above;
    if (number > 0 && number <= lines.size() && seen.insert(number).second)
      quoted += format("\n  line {}: {}", number, lines[number - 1]);
  }
  return format("{} does not compile{}\n{}", name_, quoted, log);
}

}  // namespace omnum::emit
