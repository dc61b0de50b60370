#include "backends/cpu/routines/routines.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "backends/cpu/interpreter/reducer.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/routines/matrix_product.h"
#include "backends/cpu/routines/pcg64.h"
#include "backends/cpu/routines/recurrence.h"
#include "backends/cpu/routines/sort.h"
#include "backends/cpu/routines/sparse_product.h"
#include "backends/cpu/routines/transform.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"
#include "runtime/host_allocator.h"

namespace omnum::cpu {
namespace {

// A thread gets whole cache lines of a row.
constexpr std::int64_t kLeastColumns = 64;
// A thread has a target of its own if it has so many values for each element of that.
constexpr std::int64_t kWorthOwnTarget = 8;

class Runner {
 public:
  Runner(const Routine& routine, std::span<std::byte* const> starts)
      : routine_(routine), dtype_(routine.dtype()), size_(size_of(dtype_)), starts_(starts) {}

  void operator()(const MatrixProduct& product) const {
    multiply_on_host(product, starts_[0], starts_[1], starts_[2]);
  }

  void operator()(const Scatter& scatter) {
    const DType of_values = scatter.constant ? dtype_ : routine_.operands[1].dtype;
    const Update update = scatter.combination ? loops().update(*scatter.combination, dtype_, of_values)
                                              : loops().replacement(dtype_);
    const std::int64_t step = routine_.operands.back().layout.strides[0];
    const auto* const values =
        scatter.constant ? static_cast<const std::byte*>(scatter.constant->data()) : first(1);
    const Dims strides = scatter.constant ? Dims(2) : routine_.operands[1].layout.strides;
    const auto run = [&](std::byte* target, Range rows, Range cols) {
      update(target + cols.begin * step * size_, step,
             reinterpret_cast<const std::int64_t*>(first(0)) + rows.begin,
             values + (rows.begin * strides[0] + cols.begin * strides[1]) * size_of(of_values),
             {rows.end - rows.begin, cols.end - cols.begin, strides[0], strides[1]});
    };
    const Range offset_range = routine_.operands.back().offset_range;
    const std::int64_t width = offset_range.end - offset_range.begin;
    if (scatter.cols > 1 && std::abs(step) >= width) {
      // The offsets move within a line of memory, so each column is done whole.
      in_parts(scatter.cols, [&](Range cols) {
        for (std::int64_t c = cols.begin; c < cols.end; ++c) run(result(), {0, scatter.rows}, {c, c + 1});
      });
    } else if (scatter.is_unique) {
      in_parts(scatter.rows, [&](Range rows) { run(result(), rows, {0, scatter.cols}); });
    } else if (const int threads = threads_for(routine_.size()); counts(scatter, threads)) {
      add_privately(scatter.rows, threads, [&](std::byte* target, Range rows) { run(target, rows, {0, 1}); });
    } else {
      // Each element meets its values in order, so a float sum has NumPy's bits.
      in_parts(scatter.cols, [&](Range cols) { run(result(), {0, scatter.rows}, cols); }, kLeastColumns);
    }
    if (scatter.combination) report(*scatter.combination);
  }

  // A line is summed in order, as NumPy does it.
  void operator()(const Scan& scan) {
    const ScanLoop loop = loops().scan(scan.reduction, dtype_);
    const auto run = [&](Range outer, Range inner) {
      for (std::int64_t line = outer.begin; line < outer.end; ++line) {
        const std::int64_t offset = (line * scan.length * scan.inner + inner.begin) * size_;
        loop(result() + offset, first(0) + offset, scan.length, inner.end - inner.begin, scan.inner);
      }
    };
    if (scan.outer * kLeastColumns >= scan.inner) {
      in_parts(scan.outer, [&](Range outer) { run(outer, {0, scan.inner}); });
    } else {
      in_parts(scan.inner, [&](Range inner) { run({0, scan.outer}, inner); }, kLeastColumns);
    }
    report(scan.reduction);
  }

  void operator()(const Sort& sort) const { sort_on_host(sort, dtype_, first(0), result()); }

  void operator()(const Compress& compress) const {
    const CompressLoop loop = loops().compress(dtype_, compress.gives_positions);
    const auto* const mask = reinterpret_cast<const Boolean*>(first(0));
    const std::byte* const values = compress.gives_positions ? nullptr : first(1);
    const int threads = threads_for(compress.length);
    if (threads == 1) return loop(result(), compress.kept, values, 0, mask, compress.length);
    std::vector<std::int64_t> before(threads + 1);
    parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
      const Range own = share(compress.length, threads, part);
      loops().fold(Reduction::Sum, DType::Bool, DType::I64)(&before[part + 1], mask + own.begin, 1,
                                                            own.end - own.begin, false);
    });
    // Another thread may have changed a shared mask since it was counted.
    for (int part = 1; part <= threads; ++part)
      before[part] = std::min(before[part - 1] + before[part], compress.kept);
    parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
      const Range own = share(compress.length, threads, part);
      loop(result() + before[part] * size_, before[part + 1] - before[part], values, own.begin,
           mask + own.begin, own.end - own.begin);
    });
  }

  void operator()(const Pcg64& generator) {
    in_parts(generator.count, [&](Range part) {
      dtype_ == DType::F64 ? generate<double>(generator, part) : generate<std::uint64_t>(generator, part);
    });
  }

  void operator()(const Twister& /*generator*/) const {
    std::memcpy(result(), first(0), Twister::kWords * size_);
    Twister::continue_from_first_block(
        {reinterpret_cast<std::uint32_t*>(result()), static_cast<std::size_t>(routine_.size())});
  }

  void operator()(const Transform& /*transform*/) const { transform_on_host(routine_, first(0), result()); }

  void operator()(const Factorisation& factorisation) const {
    const auto stack = [&](std::size_t i) {
      const Dims& strides = routine_.operands[i].layout.strides;
      return MatrixStack{i + 1 < starts_.size() ? first(i) : nullptr, strides[0], strides[strides.size() / 2],
                         strides.back()};
    };
    const Factoriser factoriser = loops().factoriser(factorisation, dtype_);
    const int threads = threads_for(routine_.size());
    const std::size_t bytes = whole_lines(factoriser.scratch_bytes);
    const MemoryPtr scratch = allocate_host(threads * bytes);
    parallel_for(threads, threads, [&](std::int64_t part, int worker) {
      const Range own = share(factorisation.count, threads, part);
      factoriser.run(factorisation, stack(0), stack(1), result(), own.begin, own.end,
                     scratch->address() + worker * bytes);
    });
  }

  void operator()(const Recurrence& /*recurrence*/) const { filter_on_host(routine_, firsts()); }
  void operator()(const SparseProduct& /*product*/) const { multiply_sparse_on_host(routine_, firsts()); }

 private:
  std::vector<std::byte*> firsts() const {
    std::vector<std::byte*> all(starts_.size());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = first(i);
    return all;
  }
  std::byte* first(std::size_t operand) const {
    return starts_[operand] +
           routine_.operands[operand].layout.offset * size_of(routine_.operands[operand].dtype);
  }
  std::byte* result() const { return first(starts_.size() - 1); }

  // Shares a range among the threads, and gathers their faults.
  template <class Body> void in_parts(std::int64_t count, const Body& body, std::int64_t least = 1) {
    const int threads =
        static_cast<int>(std::clamp<std::int64_t>(count / least, 1, threads_for(routine_.size())));
    parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
      set_raised_faults(0);
      body(share(count, threads, part));
      faults_ |= take_raised_faults();
    });
  }

  void report(Reduction reduction) const {
    if (can_fault(combining_op(reduction), dtype_)) report_faults(routine_.fp_warning_mask, faults_);
  }

  // True for a histogram: many integers that are added to few.
  bool counts(const Scatter& scatter, int threads) const {
    const Range offset_range = routine_.operands.back().offset_range;
    return threads > 1 && scatter.cols == 1 && scatter.combination == Reduction::Sum && !is_inexact(dtype_) &&
           (offset_range.end - offset_range.begin) * kWorthOwnTarget * threads <= scatter.rows;
  }

  template <class Add> void add_privately(std::int64_t rows, int threads, const Add& add) const {
    const Range offset_range = routine_.operands.back().offset_range;
    const std::size_t bytes = whole_lines((offset_range.end - offset_range.begin) * size_);
    const MemoryPtr own = allocate_host(threads * bytes);
    parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
      std::memset(own->address() + part * bytes, 0, bytes);
      add(own->address() + part * bytes - offset_range.begin * size_, share(rows, threads, part));
    });
    std::byte* const target = result() + offset_range.begin * size_;
    for (int part = 0; part < threads; ++part)
      loops().elementwise(Op::Add, dtype_, 0)(target, target, own->address() + part * bytes, nullptr,
                                              offset_range.end - offset_range.begin);
  }

  // Two interleaved streams: each step waits for a multiplication.
  template <class T> void generate(const Pcg64& generator, Range part) const {
    T* const out = reinterpret_cast<T*>(result());
    const auto output = [](Wide state) {
      if constexpr (std::is_same_v<T, double>) {
        return pcg64_unit(pcg64_output(state));
      } else {
        return pcg64_output(state);
      }
    };
    const Pcg64::Leap two = generator.leap(2);
    Wide even = generator.leap(part.begin + 1).from(generator.state);
    Wide odd = generator.leap(1).from(even);
    std::int64_t i = part.begin;
    for (; i + 1 < part.end; i += 2, even = two.from(even), odd = two.from(odd)) {
      out[i] = output(even);
      out[i + 1] = output(odd);
    }
    if (i < part.end) out[i] = output(even);
  }

  const Routine& routine_;
  DType dtype_;
  std::int64_t size_;
  std::span<std::byte* const> starts_;
  std::atomic<unsigned> faults_{0};
};

}  // namespace

void run_on_host(const Routine& routine, std::span<std::byte* const> starts) {
  std::visit(Runner(routine, starts), routine.what);
}

}  // namespace omnum::cpu
