// The part of a row of the table that is written in Python, and whether a call gets it. See python/omnum/_table.py.
#pragma once

#include "binding/functions/fallback.h"

namespace omnum::binding {

// What bounds a composed function's work: its largest array, or the product of its arrays' sizes and its integers. A draw
// of random numbers is bounded by that product too, and may have no array. A matrix that is made from numbers alone is
// bounded by its square. With `Any`, the function is worth a try at any size.
enum class Growth : std::uint8_t { Any, Largest, Product, Draw, Square };

// Why NumPy is to have a call.
struct Referral {
  Refusal refusal = Refusal::Unsupported;
  nb::object culprit;     // the argument, or the keyword, that a warning should name
  nb::object error;       // of the composed function. It is a bug of ours, unless NumPy raises too.
  bool is_plain = false;  // No argument could override the function.
};

// The Python object, which must outlive this, holds the references.
class Composed {
 public:
  explicit Composed(nb::handle description);

  // Null if the policy or the function itself leaves the call to NumPy.
  nb::object call(const Call& call, Referral& referral) const;
  // The same for its compiled part, if it has one, which is tried at any size.
  nb::object call_compiled(const Call& call) const;
  // True if it stands for another library's function than NumPy's.
  bool is_foreign() const { return is_foreign_; }

 private:
  bool is_chosen(const Call& call, Referral& referral) const;
  bool is_chosen_over_library(const Call& call) const;

  nb::handle run_, compiled_, estimate_;
  Growth growth_;
  double pays_from_;
  bool gains_by_threads_, bits_differ_from_numpy_, force_deferred_, is_foreign_;
};

void bind_composed(nb::module_& module);

}  // namespace omnum::binding
