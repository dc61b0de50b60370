// The random generators that a compiled loop draws from: NumPy's `RandomState` and `Generator`, and Python's `Random`.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "backends/cpu/routines/legacy_random.h"
#include "binding/loops/runtime/items.h"

#include <numpy/random/bitgen.h>

namespace omnum::binding::loops {

enum class Api : std::uint8_t { Legacy, Generator, Python };

// A generator's state is drawn from in place.
struct Stream {
  bitgen_t bits;  // It is first, so that NumPy's samplers take a Stream.
  cpu::SpareNormal* spare = nullptr;
  std::span<std::byte> state;
  nb::object generator, lock;
  bool is_free = false;
  Word saved_in = -1;  // the chunk whose undo log has its state
};

// A method of a generator that draws one number. `sampler` takes the Stream and the parameters.
struct Draw {
  enum class Domain : std::uint8_t {
    Finite,
    Positive,
    Fraction,  // over 0, and up to 1
    Share,     // from 0 to 1
    Rate,      // not negative
    Count,     // the same for an integer
  };
  struct Parameter {
    std::string_view name;
    Domain domain = Domain::Finite;
    std::optional<double> preset = std::nullopt;
  };

  Api api;
  std::string_view name;
  // Without one, the compiler knows the method by its name, or else calls it: it then has so many parameters.
  const void* sampler;
  std::vector<Parameter> parameters;
  bool gives_integer = false;
};
// A draw's key is twice its place among these, and one more if the method is omnum's wrapper, whose arrays are ours.
std::span<const Draw> draws();
// Adds those that the module of NumPy's `Generator` exports.
void borrow_samplers(const char* library);

double draw_unit(Stream* stream) noexcept;
// From 0 to `most`, as NumPy's `randint` and `integers` draw it.
Word draw_integer(Stream* stream, Word most, Word is_legacy) noexcept;
// As `Random.getrandbits`, for up to 63.
Word draw_bits(Stream* stream, Word count) noexcept;

// For omnum/_loops/generators.py, which says what these are.
void describe_generators(nb::dict apis, nb::tuple bit_generators, Word spare_offset);

class Streams {
 public:
  // True for NumPy's generators and ours, and for Python's, but for no subclass.
  bool has_methods_of(nb::handle object) const;
  // Nothing unless it is a bound method that is among the `draws`.
  std::optional<Item> draw_by(nb::handle method);

  // Comes before a chunk's first draw from it. False if another thread is drawing.
  bool claim(Run& run, Stream& stream) const;
  void start_chunk() { ++chunk_; }
  void clear() { streams_.clear(); }

  // True while a loop is compiled, which is when the layouts of generators are looked for.
  bool may_run_python = false;

 private:
  Stream* stream_of(nb::handle generator, Api api);

  std::vector<std::unique_ptr<Stream>> streams_;
  Word chunk_ = 0;
};

}  // namespace omnum::binding::loops
