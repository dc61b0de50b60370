// The lines of the program, numbered for runtime/trace.h. The GIL guards them.
#pragma once

#include <string>
#include <vector>

#include "binding/object/python.h"
#include "runtime/trace.h"

namespace omnum::binding {

// The files under the folders are not the program's own. `owner_of_file` says whose such a file is, by the enumerator's name.
void set_libraries(std::vector<std::string> folders, nb::object owner_of_file, nb::object name_of_frame);

enum class Owner : std::uint8_t {
  Program,
  Package,  // installed, and it gets omnum, so its lines are shown as the program's are
  Library,
  Omnum,
  Importer
};
// It may run Python.
Owner owner_of(PyFrameObject* frame);
// The answer of `name_of_frame`.
std::string function_of(PyFrameObject* frame);

// The innermost line of the program's own, from that frame outwards, or else the outermost of all.
trace::Origin origin_of(PyFrameObject* frame);

// Its file and its number.
nb::tuple line_of(trace::Origin origin);

}  // namespace omnum::binding
