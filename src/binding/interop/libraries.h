// The shared libraries whose functions get ndarrays in the place of our arrays.
#pragma once

#include <optional>
#include <string>

#include "binding/object/python.h"
#include "graph/buffer.h"

namespace omnum::binding {

struct Library {
  std::string path;
  // Its bit if it may keep the address of an array after a call, and else 0: see execute/kept_pointers.h.
  Libraries bit = 0;
  Intent intent = Intent::Write;

  // True if it takes arrays that are on a card as they are, by DLPack or `__cuda_array_interface__`.
  bool reads_cards() const;
  mutable std::optional<bool> reads_cards_answer;
};

// Both take a path. `bit_of` gives None for a library that is to be left alone.
void set_library_policy(nb::callable bit_of, nb::callable reads_cards);

// Null if the code is the interpreter's, ours, or to be left alone. The library lasts as long as the process.
const Library* foreign_library(const void* code);

}  // namespace omnum::binding
