// The scheduler's entrance. Each call runs its work at once if it is small and ready, and else records it.
//
// Arguments are trusted: shapes agree, dtypes suit the operation, and no target names an element twice.
// A result's layout is dense and ascending.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/eager.h"
#include "execute/host_access.h"

namespace omnum::dispatch {

// What the caller has asked of all its operations.
struct Context {
  Device* device = nullptr;  // null lets the scheduler choose
  bool fast_math = false;
  unsigned faults = 0;                    // to warn of
  bool is_read_at_once = false;           // so nothing could fuse with it
  bool force_deferred = false;            // even small work is recorded, and runs on the device
  execute::UserStream* stream = nullptr;  // null for the device's default
  // Unless it is null, a new result may stay pending on memory that others can reach on the host. The caller must hand
  // back the buffers that this gets before they can run.
  std::vector<BufferPtr>* borrowed = nullptr;
};

// A view, broadcast by `strides` to the shape of the work, or else a constant.
struct Source {
  const View* view = nullptr;
  Dims strides;
  Scalar constant;
};

// `op` on sources that are first cast to `dtype`. Warnings bear the name.
struct Formula {
  Op op;
  DType dtype;
  const char* name;
};

// A place for the loop of eager work, for a caller that comes again with the same formula, dtypes and strides.
using KeptLoop = std::optional<cpu::EagerMap>;

// False if it names another device.
bool leaves_on_cpu(const Context& context);

// The GPU on which its next large work will most likely run, or null for the CPU.
Device* likely_gpu(const Context& context);

// True if the CPU's transforms can take single precision and compute in double, with no cast before.
bool transforms_widen();

// Contents undefined.
View allocate(const Context& context, DType dtype, const Layout& layout);

// 0, 1, 2... as int64.
View indices(const Context& context, std::int64_t count);

View compute(const Context& context, const Formula& formula, std::span<const Source> given,
             const Layout& layout);
// The same for a result that has its layout, and gets its dtype and its buffer.
void compute(const Context& context, const Formula& formula, std::span<const Source> given, View& result,
             KeptLoop* kept);

// As if the result were computed first, then cast and copied to the target.
void compute_into(const Context& context, const Formula& formula, std::span<const Source> given,
                  const View& target, KeptLoop* kept = nullptr);

// `target[mask] = values`, as one pass over the target, if the values are elementwise work on what the same mask picks
// from arrays of the target's shape. Else it does nothing, and gives false.
bool assign_where_picked(const Context& context, const View& target, const View& mask, const View& values);

// `offset` counts elements of the value's dtype.
void write_element(const Context& context, const BufferPtr& buffer, std::int64_t offset, const Scalar& value);

// `layout` has the axes that are left. The reduced ones must have more than one element between them.
View reduce(const Context& context, Reduction reduction, DType dtype, const View& source, Axes axes,
            const Layout& layout, const char* name = "reduce");

// The pieces tile the result: each has the index at which it starts.
struct Piece {
  View view;
  Dims start;
};
View assemble(const Context& context, DType dtype, std::span<const Piece> pieces, const Layout& layout);

// Each shift is less than its extent, and not negative.
View roll(const Context& context, const View& source, const Dims& shifts, const Layout& layout);

// See MatrixProduct. The summed axis is not empty.
View multiply(const Context& context, const View& a, const View& b, const Layout& layout, const char* name);

// Each element lies its offset, an int64 within `offset_range`, past that of `table`. Both are broadcast to the result.
View look_up(const Context& context, const View& offsets, const View& table, Range offset_range,
             const Layout& layout);

// These fill in a routine's operands. The first is for one that makes a new array.
View run(const Context& context, const Routine& routine, std::initializer_list<View> inputs, DType dtype,
         const Layout& layout, const char* name = "accumulate");
// The target is the last operand, and shares no memory with the others.
void scatter(const Context& context, const Scatter& what, std::span<View> operands, Range offset_range);

// A copy that has `device` for its home, or none if that is the CPU.
View copy_to(Context context, Device& device, const View& source, const Layout& layout);

// Gives all pending work to its devices; waits for what they have been given; and both.
void submit_all();
void wait_for_devices();
void synchronize();

// No driver may be at work when the process ends. Work on the CPU that is paused, or is a daemon thread's, is left.
void prepare_for_exit();

// Gives back the memory that pools and outdated copies hold.
void release_memory();

}  // namespace omnum::dispatch
