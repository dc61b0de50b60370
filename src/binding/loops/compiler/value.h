// What the compiler knows of a Python value: its possible types, each with the registers that hold it.
//
// A register that is a literal is part of the type, as the length of a 3-vector is. A pattern is a value whose other
// registers are undefined, and serves as a type.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "binding/loops/compiler/emitter.h"

namespace omnum::binding::loops {

struct Formula;
class Value;

// Beside each form are its registers, and then its items.
enum class Form : std::uint8_t {
  Unset,   // a variable that is not bound
  Number,  // whether it is Python's, the real part, and any imaginary part. An integer is widened to 64 bits.
  Array,   // see ArrayReg
  Formula,  // an array that has not been computed yet, within one expression
  Tuple,    // ; the items
  Range,    // ; start, stop, step
  Slice,    // ; start, stop, step
  List,     // its address. A long tuple is a List too.
  Object,  // the object: a string or an opaque one; or an instance of a class or a dict, and then its CellCache
  Function,  // the function
  Known,     // one very object, such as None, a module or a built-in function
  Method,    // ; the function, `self`
  Property,  // ; the getter, `self`
  Draw,      // its Stream, the bound method
  // The rest can't be kept in memory.
  BuiltinMethod,  // ; `self`
  Cursor,         // the first index, the step; the sequence
  Zip,            // ; the iterables
  Grid,  // the first index; a tuple of axes, and the array whose elements come with the points or else None
};

enum ArrayReg : std::uint8_t { kIsNdarray, kOwner, kIdentity, kData, kFirstAxis };
// The identity of a view that has not been given a name yet.
inline constexpr Word kNameless = -1;

// One type.
struct Variant {
  Form form = Form::Unset;
  Word key = kMissing;  // as in an Item
  std::vector<Reg> regs;
  std::vector<Value> items;
  // A region names where a list or an array may have come from. It says what a list may hold, and whether an array is written.
  // Since two ways to one object may go unnoticed, the code checks both.
  std::set<std::string> regions;
  std::string name;             // of a BuiltinMethod; and for messages, of an Object's type
  PyObject* globals = nullptr;  // of a Function
  std::shared_ptr<const Formula> formula;

  bool is(Form wanted) const { return form == wanted; }
  bool is_like(const Variant& other) const;
  // Of a Known, or a Function's code.
  PyObject* object() const { return pointer_to<PyObject>(key & ~Word{kTagBits}); }

  // Of a Number, an Array or a Formula.
  DType dtype() const { return dtype_in(key); }
  std::size_t rank() const { return form == Form::Number ? 0 : rank_in(key); }
  bool is_iterator() const { return form >= Form::Cursor; }
  bool has_elements() const { return form == Form::Array || form == Form::Formula; }

  const Reg& is_python() const { return regs[0]; }
  const Reg& re() const { return regs[1]; }
  const Reg& im() const { return regs[2]; }
  const Reg& extent(std::size_t axis) const { return regs[kFirstAxis + 2 * axis]; }
  const Reg& stride(std::size_t axis) const { return regs[kFirstAxis + 2 * axis + 1]; }

  // As a message names it.
  std::string description() const;
};

// It is immutable, and cheap to copy. A null one has no type at all.
class Value {
 public:
  Value() = default;
  Value(Variant only);
  // The tag says which of several it is: see `Compiler::tag_of`.
  Value(std::vector<Variant> variants, Reg tag);

  explicit operator bool() const { return contents_ != nullptr; }
  bool is_same(const Value& other) const { return contents_ == other.contents_; }

  std::span<const Variant> variants() const;
  const Reg& tag() const { return contents_->tag; }
  // Null unless it has just one type, of that form.
  const Variant* as(Form form) const;
  // Throws Stop if it has several.
  const Variant& only() const;
  bool may_be(Form form) const;
  const Variant* find(const Variant& like) const;
  bool is_none() const { return as(Form::Known) != nullptr && only().object() == Py_None; }

 private:
  struct Contents {
    std::vector<Variant> variants;
    Reg tag;
  };
  std::shared_ptr<const Contents> contents_;
};

// The narrowest pattern that covers both.
Value join(const Value& a, const Value& b);
// As a pattern for what changes: the values of numbers and the places of arrays are no part of it.
Value generalised(const Value& value);
bool covers(const Value& pattern, const Value& value);

Variant number(DType dtype, Reg is_python, Reg re, Reg im = {});
inline Variant python_int(Reg value) { return number(DType::I64, bit(true), std::move(value)); }
inline Variant python_float(Reg value) { return number(DType::F64, bit(true), std::move(value)); }
inline Variant python_bool(Reg truth) { return number(DType::Bool, bit(true), std::move(truth)); }
// The object must outlive the compiled code: see `Compiler::known`.
inline Variant known(const void* object) { return {Form::Known, word_of(object)}; }
inline Variant none() { return known(Py_None); }
Variant tuple(std::vector<Value> items);

// The type of the registers that hold a Number.
RegType type_of_number(DType dtype);

}  // namespace omnum::binding::loops
