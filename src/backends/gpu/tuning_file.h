// What the tuner has found: the best method for each device, dtype and class of shapes. docs/tuning.md has the format.
//
// Unlike a cache it can't be made again, so no entry is ever dropped unsaid. Writers take turns by a lock and replace
// the file whole, so a reader needs none. Within a process, callers take turns: the scheduler's lock sees to that.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "backends/gpu/method.h"

namespace omnum::gpu::tuning_file {

// Empty if there is no place for it.
std::filesystem::path path();

// Each of m, n and k as the nearest power of two: "1024x256x64".
std::string shape_class(const MatrixProduct& product);

// The file is read at the first call. Trouble with it is a notice, and no error.
std::optional<Method> find(const std::string& identity, const MatrixProduct& product);

// `note` is for whoever reads the file. Throws Unavailable, and then leaves the file as it was.
void store(const std::string& identity, const MatrixProduct& product, const Method& method,
           const std::string& note);

}  // namespace omnum::gpu::tuning_file
