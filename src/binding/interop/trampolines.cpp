#include "binding/interop/trampolines.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <utility>

#include "binding/interop/container_search.h"
#include "binding/interop/entry_points.h"
#include "binding/interop/foreign_caller.h"
#include "binding/interop/host_arguments.h"
#include "binding/object/boundary.h"
#include "execute/kept_pointers.h"
#include "runtime/trampoline_table.h"

namespace omnum::binding {

// Every parameter of these functions travels as one integer word, and so does the result. A callee ignores the words
// that it has no parameter for. So one type of function stands for them all.
using Word = std::uintptr_t;

struct alignas(32) Entry {
  // The trampoline comes here, with the entry as one more argument.
  Word (*enter)(Word, Word, Word, Word, Word, const Entry*);
  Word (*function)(Word, Word, Word, Word, Word);
  const Library* library;
  Libraries bit;
};

using system::kTrampolineBytes;
using system::omnum_entries;
using system::omnum_trampolines;

namespace {

constexpr Py_ssize_t kShortTuple = 16;

using Words = std::array<Word, 5>;

// Where a signature has its arguments, by the numbers of its parameters.
struct Form {
  std::size_t first = 0, end = 0;  // those that are objects, or null
  std::size_t vector = 0;          // an array of objects, followed by its count. 0 if there is none
  bool has_names = false;          // after the count
  bool gives_status = false;
  bool is_index = false;
};

constexpr Form form_of(Signature signature) {
  switch (signature) {
    case Signature::Nullary: return {};
    case Signature::Unary: return {.first = 1, .end = 2};
    case Signature::Keywords: return {.first = 1, .end = 3};
    case Signature::Operator: return {.first = 0, .end = 2};
    case Signature::Fast: return {.vector = 1};
    case Signature::Vectorcall: return {.vector = 1, .has_names = true};
    case Signature::WithClass: return {.vector = 2, .has_names = true};
    case Signature::Index: return {.first = 1, .end = 2, .is_index = true};
    case Signature::IndexStatus: return {.first = 1, .end = 2, .gives_status = true, .is_index = true};
    case Signature::UnaryStatus: return {.first = 1, .end = 2, .gives_status = true};
    case Signature::BinaryStatus: return {.first = 1, .end = 3, .gives_status = true};
  }
  return {};
}

template <class T> [[gnu::always_inline]] inline T* as(Word word) { return std::bit_cast<T*>(word); }

[[gnu::always_inline]] inline std::span<PyObject* const> vector_of(const Form& form, const Words& words) {
  if (form.vector == 0) return {};
  PyObject* const names = form.has_names ? as<PyObject>(words[form.vector + 2]) : nullptr;
  const Py_ssize_t count =
      PyVectorcall_NARGS(words[form.vector + 1]) + (names != nullptr ? Py_SIZE(names) : 0);
  return {as<PyObject* const>(words[form.vector]), static_cast<std::size_t>(count)};
}

template <class Test> [[gnu::always_inline]] inline bool any_argument(const Form& form, const Words& words,
                                                                      const Test& test) {
  for (std::size_t i = form.first; i < form.end; ++i) {
    if (words[i] != 0 && test(as<PyObject>(words[i]))) return true;
  }
  // NOLINTNEXTLINE(readability-use-anyofallof): the algorithm is not inlined.
  for (PyObject* argument : vector_of(form, words)) {
    if (test(argument)) return true;
  }
  return false;
}

bool is_unsettled(const Entry& entry) {
  return (execute::unsettled_libraries.load(std::memory_order_relaxed) & entry.bit) != 0;
}

[[gnu::always_inline]] inline Word call_plainly(const Form& form, const Words& words, const Entry& entry) {
  const auto call = [&] { return entry.function(words[0], words[1], words[2], words[3], words[4]); };
  if (form.is_index) return call();
  const bool is_timed = trace::is_on.load(std::memory_order_relaxed) && begin_timed_call(*entry.library);
  const Word result = call_foreign_code(*entry.library, call);
  if (is_timed) [[unlikely]]
    end_timed_call(entry.library);
  if (!form.gives_status && result != 0 && Py_TYPE(as<PyObject>(result))->tp_vectorcall_offset > 0)
      [[unlikely]]
    intercept_new_function(as<PyObject>(result));
  return result;
}

// The object whose method is called, if that may be an instance of a Python subclass. Else null.
[[gnu::always_inline]] inline PyObject* unsettled_self(const Form& form, const Words& words) {
  auto* const self = as<PyObject>(words[0]);
  const bool is_operand = form.first == 0 && form.end > 0;
  return form.is_index || is_operand || self == nullptr || is_settled(Py_TYPE(self)) ? nullptr : self;
}

[[gnu::noinline]] Word call_converted(const Form& form, Words words, const Entry& entry,
                                      ArgumentSearch& search) noexcept {
  HostArguments arguments(*entry.library);
  std::vector<PyObject*> vector;
  const auto convert = [&](PyObject* argument) {
    return arguments.convert(argument, argument != nullptr && search.needs_converting(argument));
  };
  const int status = guarded_status([&] {
    if (is_unsettled(entry)) execute::settle_for(entry.bit);
    // Its compiled base may call its overrides at any time.
    if (PyObject* const self = unsettled_self(form, words); self != nullptr && needs_watching(self))
      Watch(self).make_permanent();
    for (std::size_t i = form.first; i < form.end; ++i)
      words[i] = std::bit_cast<Word>(convert(as<PyObject>(words[i])));
    if (form.vector == 0) return;
    // The caller may have let the callee use the place before the first argument.
    vector.push_back(nullptr);
    for (PyObject* argument : vector_of(form, words)) vector.push_back(convert(argument));
    words[form.vector] = std::bit_cast<Word>(vector.data() + 1);
  });
  if (status < 0) return form.gives_status ? ~Word{0} : 0;
  arguments.begin_call();
  search.begin_call();
  const Word result = or_park([&] { return call_plainly(form, words, entry); });
  search.end_call();
  if (form.gives_status) return arguments.end_call(nullptr), result;
  return std::bit_cast<Word>(arguments.end_call(as<PyObject>(result)));
}

template <Signature signature> [[gnu::noinline]] Word enter_slowly(Word a, Word b, Word c, Word d, Word e,
                                                                   const Entry* entry) {
  static constexpr Form kForm = form_of(signature);
  const Words words{a, b, c, d, e};
  ArgumentSearch search(entry);
  PyObject* const self = unsettled_self(kForm, words);
  if (is_unsettled(*entry) || (self != nullptr && needs_watching(self)) ||
      any_argument(kForm, words, [&](PyObject* argument) { return search.needs_converting(argument); }))
    return call_converted(kForm, words, *entry, search);
  search.begin_call();
  const Word result = call_plainly(kForm, words, *entry);
  search.end_call();
  return result;
}

// Every call of every foreign function passes through this. The usual case is a few tests, and a note of the caller.
template <Signature signature> Word enter(Word a, Word b, Word c, Word d, Word e, const Entry* entry) {
  static constexpr Form kForm = form_of(signature);
  const auto is_suspect = [](PyObject* item) {
    return kForm.is_index ? is_array(item) : may_need_converting(item);
  };
  // The arguments of a call, and most indices, come in a short tuple.
  const auto needs_a_look = [&](PyObject* argument) {
    if (!PyTuple_CheckExact(argument)) return is_suspect(argument);
    if (Py_SIZE(argument) > kShortTuple) return true;
    for (Py_ssize_t i = 0; i < Py_SIZE(argument); ++i) {
      if (PyObject* const item = PyTuple_GET_ITEM(argument, i); item != nullptr && is_suspect(item))
        return true;
    }
    return false;
  };
  const Words words{a, b, c, d, e};
  if (is_unsettled(*entry) || unsettled_self(kForm, words) != nullptr ||
      any_argument(kForm, words, needs_a_look))
    return enter_slowly<signature>(a, b, c, d, e, entry);
  return call_plainly(kForm, words, *entry);
}

// For a slot of a provider.
Word convert_result(Word a, Word b, Word c, Word d, Word e, const Entry* entry) {
  return std::bit_cast<Word>(for_caller(as<PyObject>(entry->function(a, b, c, d, e))));
}

template <std::size_t... signatures> constexpr auto entrances(std::index_sequence<signatures...> /*all*/) {
  return std::array{enter<static_cast<Signature>(signatures)>...};
}

// The one that has this entry. If all are taken, the function itself.
void* trampoline_with(const Entry& entry) {
  static auto& numbers = *new std::map<std::array<Word, 3>, std::size_t>;
  const std::array key{std::bit_cast<Word>(entry.function), std::bit_cast<Word>(entry.enter),
                       std::bit_cast<Word>(entry.library)};
  const std::size_t number = numbers.try_emplace(key, numbers.size()).first->second;
  if (!has_trampolines() || number >= omnum_entries.size()) return reinterpret_cast<void*>(entry.function);
  new (&omnum_entries[number]) Entry(entry);
  return omnum_trampolines + number * kTrampolineBytes;
}

}  // namespace

bool has_trampolines() { return kTrampolineBytes != 0; }

bool is_trampoline(const void* function) {
  return std::bit_cast<Word>(function) - std::bit_cast<Word>(&omnum_trampolines[0]) <
         omnum_entries.size() * kTrampolineBytes;
}

void* trampoline_to(void* function, Signature signature, const Library& library) {
  static constexpr auto kEntrances =
      entrances(std::make_index_sequence<static_cast<std::size_t>(Signature::BinaryStatus) + 1>{});
  return trampoline_with({kEntrances[static_cast<std::size_t>(signature)],
                          reinterpret_cast<decltype(Entry::function)>(function), &library, library.bit});
}

void* converting_trampoline_to(void* function) {
  return trampoline_with({convert_result,
                          reinterpret_cast<decltype(Entry::function)>(behind_converting_trampoline(function)),
                          nullptr, 0});
}

void* behind_converting_trampoline(void* function) {
  if (!is_trampoline(function)) return function;
  const auto entry = std::bit_cast<Entry>(
      omnum_entries[(static_cast<char*>(function) - omnum_trampolines) / kTrampolineBytes]);
  return entry.enter == convert_result ? reinterpret_cast<void*>(entry.function) : function;
}

}  // namespace omnum::binding
