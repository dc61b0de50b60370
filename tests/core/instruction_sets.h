// Runs a check with each set of inner loops that this processor has.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "backends/cpu/loops.h"

namespace omnum::cpu {

template <class Check> void in_each_instruction_set(const Check& check) {
  const std::string before = loops().name;
  for (const Loops* set : supported_loops()) {
    SCOPED_TRACE(set->name);
    select_loops(set->name);
    check();
  }
  select_loops(before);
}

}  // namespace omnum::cpu
