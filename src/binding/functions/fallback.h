// Running NumPy on our arrays' memory, and taking its results back.
#pragma once

#include <cstdint>

#include "binding/object/array_object.h"
#include "binding/object/boundary.h"

namespace omnum::binding {

// What a NumPy function does with the arrays that it is given.
enum class Role : std::uint8_t {
  Writes,    // anything
  Pure,      // it only reads them
  Converts,  // as Pure, but making an array is no fallback
  Views,     // it looks only at their layout, so nothing need be computed
  Shows,     // it only reads them, for output. That is no fallback, and its result stays NumPy's
  Lends,     // as Shows, but it may write: another library's function
};

// Why the core did not do the work itself.
enum class Refusal : std::uint8_t {
  Unsupported,
  Invalid,   // NumPy will most likely raise, and its error is the one to give
  Declined,  // NumPy is quicker: that is counted, but is no fallback
  NotAsked,  // the caller wants NumPy, by calling it or by a strict Context: it is no fallback
};

// Runs native code, which gives null to refuse.
template <class Native> nb::object attempt(Refusal& refusal, const Native& native) {
  try {
    return native();
  } catch (const InvalidArgument&) {
    refusal = Refusal::Invalid;
  } catch (const Unsupported&) {
    refusal = Refusal::Unsupported;
  }
  return {};
}

// The host views that one call into NumPy has borrowed.
class HostViews : NonCopyable {
 public:
  ~HostViews() override;

  // `value`, with host views for the Arrays in it. Only code that merely reads gets new lists.
  nb::object lend(nb::handle value, Intent intent, int depth = 0);
  nb::object lend_layout(nb::handle array);
  bool empty() const { return views_.empty(); }

  // Arrays for the ndarrays in `result`, except those in `given`. Null if it shows what a layout-only view holds.
  nb::object take_back(nb::object result, std::span<PyObject* const> given, int depth = 0);
  // `out` if the result is the view that was lent for it, and else the result.
  nb::object as_given(nb::object result, nb::handle out) const;
  bool has_layout_only_view() const { return has_layout_only_view_; }

  // Call it last, when nothing else of ours holds a view: one that NumPy has kept may yet be written.
  void close();
  // For views that go to code which may keep and write them.
  void hand_out();

 private:
  struct Loan {
    nb::handle array, view;  // Both are owned.
  };
  nb::object note(nb::handle array, nb::object view);
  nb::object lend_snapshot(nb::handle array, Intent intent);
  nb::object take_back_ndarray(nb::object result, std::span<PyObject* const> given);

  SmallVector<Loan, 4> views_;
  bool has_layout_only_view_ = false;
};

struct Fallback {
  nb::handle name;
  Role role = Role::Writes;
  Refusal refusal = Refusal::Unsupported;
  bool gives_ndarrays = false;
  // Writes and Views hold for so many positional arguments, and for all if that is kAll. The others are read.
  static constexpr std::size_t kAll = PTRDIFF_MAX;
  std::size_t leading = kAll;
  nb::handle out;      // null if there is none
  nb::handle culprit;  // see Reader. It is only compared.
  nb::handle error;    // ours, to raise if NumPy has none: see Referral
};

// Counts it, and heeds OMNUM_FALLBACK, if there was an Array among the arguments.
nb::object fall_back(nb::handle function, const Call& call, const Fallback& how);

void bind_fallback(nb::module_& module);

}  // namespace omnum::binding
