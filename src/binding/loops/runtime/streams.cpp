#include "binding/loops/runtime/streams.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/routines/legacy_random.h"
#include "binding/loops/runtime/undo_log.h"
#include "binding/object/own_objects.h"

namespace omnum::binding::loops {
namespace {

// The types of the generators, and where each has its state. None of those layouts is public, so omnum/_loops/generators.py
// finds them by experiment. It has none until their modules are imported.
struct Layouts {
  nb::handle apis;  // from a type to its Api
  nb::handle bit_generators;
  Word spare_offset = 0;
};
Layouts layouts;

std::optional<Api> api_of(nb::handle generator) {
  PyObject* const found = layouts.apis ? PyDict_GetItem(layouts.apis.ptr(), generator.type().ptr()) : nullptr;
  return found != nullptr ? std::optional(static_cast<Api>(PyLong_AsLong(found))) : std::nullopt;
}

// Python's `Random` has MT19937's position before its words.
struct PythonTwister {
  int position;
  cpu::TwisterWords key;
};

std::uint32_t next_python_word(void* state) {
  auto& twister = *static_cast<PythonTwister*>(state);
  return cpu::draw_word(twister.key, twister.position);
}

double next_python_unit(void* state) {
  const std::uint32_t first = next_python_word(state);
  return cpu::unit_from(first, next_python_word(state));
}

nb::handle interned(const char* text) { return checked(PyUnicode_InternFromString(text)).release(); }

}  // namespace

void describe_generators(nb::dict apis, nb::tuple bit_generators, Word spare_offset) {
  layouts = {apis.release(), bit_generators.release(), spare_offset};
}

bool Streams::has_methods_of(nb::handle object) const {
  const std::string_view type = Py_TYPE(object.ptr())->tp_name;
  if (may_run_python &&
      (type.ends_with("RandomState") || type.ends_with("Generator") || type.ends_with("Random")))
    nb::module_::import_("omnum._loops.generators").attr("describe")();
  return api_of(object).has_value();
}

Stream* Streams::stream_of(nb::handle generator, Api api) {
  const auto known =
      std::ranges::find_if(streams_, [&](const auto& each) { return each->generator.is(generator); });
  if (known != streams_.end()) return known->get();
  auto stream = std::make_unique<Stream>();
  stream->generator = nb::borrow(generator);
  auto* const start = reinterpret_cast<std::byte*>(generator.ptr());
  if (api == Api::Python) {
    stream->state = {start + sizeof(PyObject), sizeof(PythonTwister)};
    stream->bits = {
        .state = stream->state.data(), .next_uint32 = next_python_word, .next_double = next_python_unit};
    return streams_.emplace_back(std::move(stream)).get();
  }
  static const std::array names{interned("_bit_generator"), interned("capsule"), interned("lock")};
  const nb::object bits = nb::getattr(generator, names[0]);
  if (PySequence_Contains(layouts.bit_generators.ptr(), bits.type().ptr()) != 1) return nullptr;
  stream->bits =
      *static_cast<bitgen_t*>(PyCapsule_GetPointer(nb::getattr(bits, names[1]).ptr(), "BitGenerator"));
  // Each of NumPy's bit generators has its whole state at the end of its object.
  stream->state = {static_cast<std::byte*>(stream->bits.state),
                   reinterpret_cast<std::byte*>(bits.ptr()) + Py_TYPE(bits.ptr())->tp_basicsize};
  if (stream->state.data() < reinterpret_cast<std::byte*>(bits.ptr()) || std::ssize(stream->state) <= 0)
    return nullptr;
  stream->lock = nb::getattr(bits, names[2]);
  if (api == Api::Legacy) stream->spare = reinterpret_cast<cpu::SpareNormal*>(start + layouts.spare_offset);
  return streams_.emplace_back(std::move(stream)).get();
}

std::optional<Item> Streams::draw_by(nb::handle method) {
  static const std::array names{interned("__wrapped__"), interned("__name__")};
  const nb::object bound = is_function(method) ? nb::getattr(method, names[0]) : nb::borrow(method);
  PyObject* generator = nullptr;
  if (PyCFunction_Check(bound.ptr())) generator = PyCFunction_GET_SELF(bound.ptr());
  if (PyMethod_Check(bound.ptr()) && !PyFunction_Check(PyMethod_GET_FUNCTION(bound.ptr())))
    generator = PyMethod_GET_SELF(bound.ptr());
  const std::optional<Api> api =
      generator != nullptr && has_methods_of(generator) ? api_of(generator) : std::nullopt;
  if (!api) return std::nullopt;
  const nb::str name(nb::getattr(bound, names[1]));
  const std::string_view text = name.c_str();
  const auto draw =
      std::ranges::find_if(draws(), [&](const Draw& each) { return each.api == api && each.name == text; });
  const Stream* const stream = draw != draws().end() ? stream_of(generator, *api) : nullptr;
  if (stream == nullptr) return Item{kOpaque, word_of(method.ptr())};
  return Item{kDraws + 2 * (draw - draws().begin()) + (is_function(method) ? 1 : 0), word_of(stream),
              word_of(method.ptr())};
}

bool Streams::claim(Run& run, Stream& stream) const {
  if (stream.saved_in == chunk_) return true;
  // Another thread draws without the GIL, but needs that to begin.
  if (stream.lock && !stream.is_free) {
    static const std::array names{interned("acquire"), interned("release")};
    if (!stream.lock.attr(names[0])(false).is(Py_True)) return false;
    stream.lock.attr(names[1])();
    stream.is_free = true;
  }
  stream.saved_in = chunk_;
  // Hazard: the draws of iterations that are undone are undone too.
  if (!log_bytes(run, stream.state.data(), std::ssize(stream.state))) return false;
  return stream.spare == nullptr || log_bytes(run, stream.spare, sizeof *stream.spare);
}

}  // namespace omnum::binding::loops
