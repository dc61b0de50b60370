// One instruction set's entry points.
#include "backends/cpu/loops/isa.h"

#define OMNUM_QUOTED(name) #name
#define OMNUM_NAME_OF(name) OMNUM_QUOTED(name)

namespace omnum::cpu::OMNUM_ISA {

extern const Loops kLoops;
const Loops kLoops{
    .name = OMNUM_NAME_OF(OMNUM_ISA),
    .math_library = OMNUM_MATH_LIBRARY,
    .vector_bytes = kVectorBytes,
    .elementwise = find_elementwise,
    .approximation = find_approximation,
    .cast = find_cast,
    .gather = find_gather,
    .scatter = find_scatter,
    .fold = find_fold,
    .sum_of_products = find_sum_of_products,
    .leaf_sum = find_leaf_sum,
    .search = find_search,
    .lookup = find_lookup,
    .replacement = find_replacement,
    .update = find_update,
    .scan = find_scan,
    .recurrence = find_recurrence,
    .compress = find_compress,
    .factoriser = find_factoriser,
    .multiplier = find_multiplier,
    .measure_peak_flops = measure_peak_flops,
};

}  // namespace omnum::cpu::OMNUM_ISA
