// The lines of the program, numbered for runtime/trace.h. The GIL guards them.
#pragma once

#include <string>
#include <vector>

#include "binding/object/python.h"
#include "runtime/trace.h"

namespace omnum::binding {

// The files under the folders are not the program's own. The last is NumPy's.
void set_library_folders(std::vector<std::string> folders);

enum class Owner : std::uint8_t { Program, Library, NumPy, Importer };
Owner owner_of(PyFrameObject* frame);

// The innermost line of the program's own, from that frame outwards, or else the outermost of all.
trace::Origin origin_of(PyFrameObject* frame);

// Its file and its number.
nb::tuple line_of(trace::Origin origin);

}  // namespace omnum::binding
