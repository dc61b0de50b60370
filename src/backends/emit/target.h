// What the emitter needs to know of a device, and of its language.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace omnum::emit {

enum class Architecture : std::uint8_t { Other, Nvidia, Rdna, Gcn, Intel };

// Of an AMD card, by its instruction set. Those before gfx1000, CDNA's too, have wavefronts of 64.
inline Architecture amd_architecture(std::string_view name) {
  return name.find("gfx1") != std::string_view::npos || name.find("navi") != std::string_view::npos
             ? Architecture::Rdna
             : Architecture::Gcn;
}

struct Target {
  Architecture architecture = Architecture::Other;
  std::int64_t units = 1;  // compute units, multiprocessors or cores
  int group_size = 256;    // a power of two, at least 32
  int widening = 1;        // A group may be so many times larger.
  int vector_bytes = 16;
  std::int64_t local_bytes = 32 << 10;  // what a group may take and leave room for others
  std::int64_t most_local_bytes = 48 << 10;
  std::int64_t parameter_bytes = 1024;
  std::int64_t most_groups = INT64_MAX;  // in the first dimension
  // So many work-items keep the whole device busy.
  std::int64_t resident_items = 1 << 16;
  // A group's work-items run one after another, so there is nothing to coalesce and a barrier is dear.
  bool is_serial = false;
  // A vector is loaded at once only if the code says that it is aligned.
  bool needs_alignment = false;
  // Even so, the dialect's `load` gets a vector from any address, as two aligned ones that it shifts.
  bool shifts_vectors = false;
  bool has_wide_atomics = true;    // on 64 bits
  bool has_float_atomics = false;  // The dialect has `atomic_add_real`.
  // Smaller nests get code that serves any strides: a compilation would cost more than they ever do.
  std::int64_t least_specialised = 1 << 16;
  // From here on, indices have 64 bits.
  std::int64_t least_wide = std::int64_t{1} << 30U;
};

// Built-in functions go by their names in OpenCL C. Another language defines them in its preamble.
struct Dialect {
  std::string_view extension;  // of a source file
  std::string preamble;
  std::string_view float64_preamble, epilogue;
  // Before the name. A pattern: of the size of a group, and of how many should fit a unit's registers at once.
  std::string_view kernel;
  std::string_view function, global, local, restrict;
  std::string_view to_local;  // in the type of a pointer to local memory
  std::string_view item_in_group, group, second_group;
  std::string_view barrier;

  std::string_view signed_byte;
  // Patterns: of an element and a count; of a hexadecimal digit; of a type, before the list of its parts.
  std::string_view vector, lane, construct;
  // For a vector that is aligned only as its elements are: of a count, an address and a value.
  std::string_view load, store;
  // The same for a load of which only the first `valid` lanes are wanted, if the language has that.
  std::string_view load_part;
  // Without it, each function of vectors is done lane by lane.
  bool has_vector_arithmetic = false;
  // It has `warpSize`, and `shuffle_xor(value, mask)` for any type.
  bool has_shuffles = false;
};

// The name of every kernel.
inline constexpr const char* kEntryPoint = "omnum_kernel";

}  // namespace omnum::emit
