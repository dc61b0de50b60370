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
  std::unordered_map<int, trace::Origin> lines;
};

struct Places {
  std::vector<std::string> libraries;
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
  for (const std::string& folder : places().libraries) {
    if (known.file.starts_with(folder))
      known.owner = &folder == &places().libraries.back() ? Owner::NumPy : Owner::Library;
  }
  if (known.file.starts_with("<frozen importlib")) known.owner = Owner::Importer;
  return known;
}

}  // namespace

void set_library_folders(std::vector<std::string> folders) {
  places().libraries = std::move(folders);
  const auto forgotten = std::exchange(places().codes, {});
}

Owner owner_of(PyFrameObject* frame) { return code_of(frame).owner; }

trace::Origin origin_of(PyFrameObject* frame) {
  if (frame == nullptr) return 0;
  Code& code = code_of(frame);
  if (code.owner != Owner::Program) {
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
