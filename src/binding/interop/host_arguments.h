// The arguments of one call into foreign code, with host views in the place of our arrays.
#pragma once

#include <unordered_map>
#include <vector>

#include "binding/interop/exports.h"
#include "binding/interop/libraries.h"
#include "binding/interop/providers.h"

namespace omnum::binding {

// A tuple is copied. A list or a dict is changed in place, so that the callee's own changes are seen. Afterwards it gets
// its own objects back, wherever in it they have been moved, unless the callee has kept it and it is no module's globals.
// The cells of an ndarray of objects are changed for good.
class HostArguments {
 public:
  explicit HostArguments(const Library& library) : library_(library) {}
  HostArguments(const HostArguments&) = delete;
  HostArguments& operator=(const HostArguments&) = delete;
  ~HostArguments();

  // What to pass for an argument, which may be null, after a search of it. The reference is borrowed.
  PyObject* convert(PyObject* argument, bool needs_converting);

  // Whether anything is to be changed back; and to leave all as it is.
  bool has_changes() const;
  void keep_changes();

  void begin_call();
  // Takes the call's result, or null, and gives it back with our arrays for the views that they were passed as.
  PyObject* end_call(PyObject* result) noexcept;

 private:
  static constexpr std::size_t kNone = SIZE_MAX;

  // An array, a container or a provider among the arguments, or within one.
  struct Part {
    nb::object given, passed;
    std::size_t holder = kNone;  // the first container in which it was met
    bool is_changed = false;     // in place
    bool is_kept = false;
    Py_ssize_t references = 0, size = 0;  // of `passed`, when the call began
    std::optional<Watch> watch;
  };

  // From an object to its part. A call has few as a rule, and then there is no table.
  class Index {
   public:
    std::size_t find(const std::vector<Part>& parts, nb::object Part::* key, PyObject* object);

   private:
    std::unordered_map<const PyObject*, std::size_t> table_;
    std::size_t indexed_ = 0;
  };

  std::size_t add(nb::handle given, nb::object passed, std::size_t holder);
  nb::handle converted(nb::handle value, std::size_t holder);
  nb::object view_of(nb::handle array);
  void note_lent(nb::handle view);
  nb::handle converted_tuple(nb::handle tuple, std::size_t holder);
  void convert_in_place(std::size_t part);
  nb::handle as_given(PyObject* passed);
  void change_back(PyObject* container);
  static bool has_grown(const Part& part);
  void mark_kept_parts();
  void discount_references_from(PyObject* result, int depth);

  const Library& library_;
  std::vector<Part> parts_;
  Index by_given_, by_passed_;
  std::vector<std::size_t> unconverted_;
  const PyTypeObject* last_watched_ = nullptr;
  std::vector<nb::object> leases_;
};

}  // namespace omnum::binding
