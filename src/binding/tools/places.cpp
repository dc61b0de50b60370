#include "binding/tools/places.h"

#include <frameobject.h>

#include <algorithm>
#include <map>
#include <unordered_map>

namespace omnum::binding {
namespace {

using Place = std::pair<std::string, int>;

struct Code {
  nb::object code;  // so that its address stays its own
  std::string file;
  Owner owner = Owner::Program;
  bool is_owner_known = true;
  std::string function;
  std::unordered_map<int, trace::Origin> lines;
};

struct Places {
  std::vector<std::string> libraries;
  nb::object owner_of_file, name_of_frame;
  std::unordered_map<PyObject*, Code> codes;
  std::map<Place, trace::Origin> numbers;
  std::vector<Place> all{{"<unknown>", 0}};
};

Places& places() {
  static auto* const instance = new Places;
  return *instance;
}

Code& code_of(PyFrameObject* frame) {
  const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  Code& known = places().codes[code.ptr()];
  if (known.code) return known;
  const nb::object name =
      nb::steal(PyUnicode_EncodeFSDefault(reinterpret_cast<PyCodeObject*>(code.ptr())->co_filename));
  if (!name) PyErr_Clear();
  known = {code, name ? PyBytes_AS_STRING(name.ptr()) : ""};
  const auto has_it = [&](const std::string& folder) { return known.file.starts_with(folder); };
  known.is_owner_known = std::ranges::none_of(places().libraries, has_it);
  if (!known.is_owner_known) known.owner = Owner::Library;
  return known;
}

Owner owner_named(std::string_view name) {
  if (name == "Package") return Owner::Package;
  if (name == "Omnum") return Owner::Omnum;
  return name == "Importer" ? Owner::Importer : Owner::Library;
}

}  // namespace

void set_libraries(std::vector<std::string> folders, nb::object owner_of_file, nb::object name_of_frame) {
  places().name_of_frame = std::move(name_of_frame);
  places().libraries = std::move(folders);
  places().owner_of_file = std::move(owner_of_file);
  const auto forgotten = std::exchange(places().codes, {});
}

Owner owner_of(PyFrameObject* frame) {
  if (const Code& code = code_of(frame); code.is_owner_known) return code.owner;
  const nb::object answer = places().owner_of_file(code_of(frame).code.attr("co_filename"));
  const std::string_view name = nb::cast<const char*>(answer);
  // Another thread may have ended the profile meanwhile, so the entry is looked up again.
  Code& code = code_of(frame);
  code.is_owner_known = true;
  return code.owner = owner_named(name);
}

std::string function_of(PyFrameObject* frame) {
  if (const Code& code = code_of(frame); !code.function.empty()) return code.function;
  const nb::object answer = places().name_of_frame(nb::handle(reinterpret_cast<PyObject*>(frame)));
  std::string name = nb::cast<const char*>(answer);
  // One closure's code serves many functions.
  if (Code& code = code_of(frame); nb::len(nb::getattr(code.code, "co_freevars")) == 0) code.function = name;
  return name;
}

trace::Origin origin_of(PyFrameObject* frame) {
  if (frame == nullptr) return 0;
  Code& code = code_of(frame);
  if (code.owner != Owner::Program && code.owner != Owner::Package) {
    const nb::object caller = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
    if (caller) return origin_of(reinterpret_cast<PyFrameObject*>(caller.ptr()));
  }
  const int line = PyFrame_GetLineNumber(frame);
  trace::Origin& origin = code.lines[line];
  if (origin != 0) return origin;
  const auto [found, is_new] = places().numbers.emplace(Place{code.file, line}, places().all.size());
  if (is_new) places().all.push_back(found->first);
  return origin = found->second;
}

nb::tuple line_of(trace::Origin origin) {
  const auto& [file, line] = places().all[origin];
  return nb::make_tuple(checked(PyUnicode_DecodeFSDefault(file.c_str())), line);
}

}  // namespace omnum::binding
