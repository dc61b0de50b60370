// Writes a kernel's values and stores, at whatever point of the loops its family has reached.
//
// The index along axis 2 is `i2`. With lanes, that along their axis is the first lane's, and `valid` counts the
// lanes that are in range.
#pragma once

#include <string>
#include <vector>

#include "backends/emit/launch.h"
#include "backends/emit/library.h"
#include "backends/emit/text.h"

namespace omnum::emit {

std::string name_of(const Parameter& parameter);
// Writes the kernel's first line, and unpacks its parameters if they are spilled.
void open_kernel(Writer& out, Library& library, const Launch& launch, int resident_groups = 1);
// Defines parameters that lie in a table.
void unpack(Writer& out, Library& library, std::span<const Parameter> parameters, const char* table);

class Body {
 public:
  Body(Writer& out, Library& library, const Kernel& kernel, const Launch& launch);

  // Defines the index along each of `axes`, from a position among their vectors or tiles.
  void split(const std::string& position, Axes axes, const char* prefix = "i");

  // After a split, where the variant peels: moves the vector back by the lanes that its row's first lacks.
  void peel();

  // Defines these values, and those that they need, unless they already are. A reduction must be.
  void define(const std::vector<Register>& values);
  void define_as(Register value, const std::string& expression);
  void store(const Store& store);

  // What was defined within a block is forgotten at its end.
  template <class Write> void block(const Write& write) {
    const std::vector<bool> outside = defined_;
    write();
    defined_ = outside;
    out_("}");
  }

  Type type_of(Register value) const;
  // The value with so many lanes.
  std::string operand(Register value, int lanes);
  Axes axes_of(Register value) const { return varies_[value]; }
  // The address of an access's element.
  std::string address(std::size_t access) const;
  // A vector of integers that rise by `step` from lane to lane.
  std::string progression(Type type, const std::string& first, const std::string& step = "1");

 private:
  std::string position(std::size_t access) const;
  std::string lane_stride(std::size_t access) const;
  std::string expression(Register value);
  std::string application(Register value);
  void load_vectors(const std::vector<Register>& loads);

  Writer& out_;
  Library& library_;
  const Kernel& kernel_;
  const Variant& variant_;
  std::vector<Axes> varies_;
  std::vector<bool> defined_;
};

}  // namespace omnum::emit
