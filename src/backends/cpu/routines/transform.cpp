#include "backends/cpu/routines/transform.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <list>
#include <mutex>

#include "backends/cpu/interpreter/running_sum.h"
#include "backends/cpu/loops.h"
#include "runtime/faults.h"
#include "runtime/host_allocator.h"
#include "runtime/system.h"

namespace omnum::cpu {
namespace {

constexpr std::size_t kMostPlans = 32, kMostPlanBytes = 64 << 20;
// A thread takes lines of about so many elements at a time, and a multiple of the lines that a plan moves together.
constexpr std::int64_t kChunkElements = 8192, kChunkLines = 16;
// Vectors of longer rows outgrow the L2 cache. Columns are worth it for longer, since one alone wastes its cache lines.
constexpr std::int64_t kLongestRowInLanes = 8192, kLongestColumnInLanes = 32768;

std::atomic<const FftLibrary*> registered{nullptr};

const FftLibrary* open_module(const std::string& instruction_set) {
  std::string problem;
  const std::string name = ("libomnum_fft_" + instruction_set).append(system::kLibrarySuffix);
  void* const module = system::open_library(system::path_of_this_code().replace_filename(name), problem);
  return module != nullptr
             ? reinterpret_cast<OpenFftLibrary*>(system::find_symbol(module, "omnum_open_fft"))(run_chunks)
             : nullptr;
}

std::int64_t largest_prime_factor(std::int64_t n) {
  for (std::int64_t divisor = 2; divisor * divisor <= n; ++divisor) {
    while (n % divisor == 0 && n > divisor) n /= divisor;
  }
  return n;
}

// For short real lines with a middling prime factor, ducc0 has Bluestein's method where NumPy still has direct sums.
// Its error there measured up to 2.14 times theirs, so NumPy's loops get those lines.
const FftLibrary& library_for(const FftRequest& request) {
  constexpr std::int64_t kLongest = 1000;
  constexpr Range kMiddling{135, 212};
  if (registered == nullptr || request.kind != Transform::FromReal || request.stored != DType::F64 ||
      request.length < kMiddling.begin || request.length > kLongest)
    return *fft_library();
  const std::int64_t factor = largest_prime_factor(request.length);
  return factor >= kMiddling.begin && factor < kMiddling.end ? *registered : *fft_library();
}

class PlanCache {
 public:
  using PlanPtr = std::shared_ptr<const FftPlan>;

  // Nobody waits for the cache: in a forked child, its holder may be gone.
  PlanPtr get(const FftLibrary& library, const FftRequest& request) {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock) {
      const auto found = std::ranges::find_if(
          entries_, [&](const Entry& each) { return each.library == &library && each.request == request; });
      if (found != entries_.end()) return entries_.splice(entries_.begin(), entries_, found), found->plan;
      lock.unlock();
    }
    PlanPtr plan(library.plan(request));
    if (plan->bytes() > kMostPlanBytes || !lock.try_lock()) return plan;
    entries_.push_front({&library, request, plan});
    for (bytes_ += plan->bytes(); entries_.size() > kMostPlans || bytes_ > kMostPlanBytes;
         entries_.pop_back())
      bytes_ -= entries_.back().plan->bytes();
    return plan;
  }

 private:
  struct Entry {
    const FftLibrary* library;
    FftRequest request;
    PlanPtr plan;
  };
  std::mutex mutex_;
  std::list<Entry> entries_;  // the latest first
  std::size_t bytes_ = 0;
};

// Lines of shape (outer, length, inner).
struct Operand {
  std::byte* data;
  DType dtype;
  std::array<std::int64_t, 3> strides;
};

class StepRun {
 public:
  // The batch has all but the lines.
  StepRun(FftRequest request, const Transform::Step& step, const Operand& in, const Operand& out,
          const FftBatch& batch)
      : in_(in),
        out_(out),
        batch_(batch),
        taken_(request.kind == Transform::FromReal ? request.stored : complex_of(request.stored)),
        across_(step.inner >= std::min(step.outer, kChunkLines) ? 2 : 0),
        width_(across_ == 2 ? step.inner : step.outer),
        groups_(step.lines() / width_),
        threads_(threads_for(4 * step.lines() * step.length)) {
    static auto* const cache = new PlanCache;
    request.is_alone =
        width_ < 3 || step.length > (step.inner == 1 ? kLongestRowInLanes : kLongestColumnInLanes);
    plan_ = cache->get(library_for(request), request);
    const std::int64_t unit = request.is_alone ? 1 : kChunkLines;
    chunk_ = std::min(width_, unit * divide_up(kChunkElements, unit * step.length));
    if (request.is_alone && step.lines() < threads_) std::swap(batch_.threads, threads_);
  }

  // Gives the faults.
  unsigned run() const {
    const std::int64_t per_group = divide_up(width_, chunk_);
    const int threads = static_cast<int>(std::min<std::int64_t>(threads_, groups_ * per_group));
    const std::size_t own_bytes = whole_lines(plan_->scratch_bytes());
    const std::size_t staged_bytes =
        in_.dtype == taken_ ? 0 : whole_lines(chunk_ * batch_.given * size_of(taken_));
    const MemoryPtr scratch = allocate_host(threads * (own_bytes + staged_bytes));
    std::atomic<unsigned> faults{0};
    std::atomic<bool> failed{false};
    const auto run_chunk = [&](std::int64_t chunk, int worker) {
      std::byte* const own = scratch->address() + worker * (own_bytes + staged_bytes);
      const std::int64_t first = chunk % per_group * chunk_;
      FftBatch batch = batch_;
      batch.count = std::min(chunk_, width_ - first);
      batch.in = lines_of(in_, chunk / per_group, first);
      batch.out = lines_of(out_, chunk / per_group, first);
      if (in_.dtype != taken_) batch.in = cast(batch, own + own_bytes);
      set_raised_faults(0);
      try {
        plan_->run(batch, own);
      } catch (const std::bad_alloc&) {
        failed = true;
      }
      faults |= take_raised_faults();
    };
    if (threads > 1) parallel_for(groups_ * per_group, threads, run_chunk);
    for (std::int64_t chunk = 0; threads == 1 && chunk < groups_ * per_group; ++chunk) run_chunk(chunk, 0);
    if (failed) throw std::bad_alloc();
    return faults;
  }

 private:
  FftLines lines_of(const Operand& operand, std::int64_t group, std::int64_t first) const {
    const std::int64_t offset = group * operand.strides[2 - across_] + first * operand.strides[across_];
    return {operand.data + offset * size_of(operand.dtype), operand.strides[across_], operand.strides[1]};
  }

  // A chunk is cast within the cache, so that takes no pass through memory.
  FftLines cast(const FftBatch& batch, std::byte* staged) const {
    constexpr std::int64_t kPiece = 256;
    alignas(64) std::array<std::byte, kPiece * 16> packed;
    for (std::int64_t line = 0; line < batch.count; ++line) {
      for (std::int64_t i = 0; i < batch.given; i += kPiece) {
        const std::int64_t count = std::min(kPiece, batch.given - i);
        const std::byte* const from =
            batch.in.data + (line * batch.in.step + i * batch.in.stride) * size_of(in_.dtype);
        loops().gather(in_.dtype)(packed.data(), from, {1, count, 0, batch.in.stride});
        loops().cast(in_.dtype, taken_)(staged + (line * batch.given + i) * size_of(taken_), packed.data(),
                                        nullptr, nullptr, count);
      }
    }
    return {staged, batch.given, 1};
  }

  Operand in_, out_;
  FftBatch batch_;
  DType taken_;          // what the plan reads
  std::size_t across_;   // the axis along which a batch's lines follow each other
  std::int64_t width_;   // its extent
  std::int64_t groups_;  // that of the other
  int threads_;
  std::int64_t chunk_ = 1;
  PlanCache::PlanPtr plan_;
};

}  // namespace

void register_fft(const FftLibrary& library) { registered = &library; }

const FftLibrary* fft_library() {
  struct Module {
    std::once_flag opened;
    const FftLibrary* library = nullptr;
  };
  static std::array<Module, 4> modules;
  Module& module = modules.at(std::ranges::find(supported_loops(), &loops()) - supported_loops().begin());
  std::call_once(module.opened, [&] { module.library = open_module(loops().name); });
  return module.library != nullptr ? module.library : registered.load();
}

void transform_on_host(const Routine& routine, const std::byte* in, std::byte* out) {
  const auto& transform = std::get<Transform>(routine.what);
  const Layout& input = routine.operands[0].layout;
  unsigned faults = 0;
  for (const Transform::Step& step : transform.steps) {
    const bool is_first = &step == transform.steps.data();
    const std::int64_t kept = is_first ? transform.kept() : step.length;
    const Operand result{out, routine.dtype(), {kept * step.inner, step.inner, 1}};
    const Operand given{const_cast<std::byte*>(in),
                        routine.operands[0].dtype,
                        {input.strides[0], input.strides[1], input.strides[2]}};
    const FftRequest request{is_first ? transform.kind : Transform::Complex, transform.precision,
                             real_of(routine.dtype()), step.length};
    const FftBatch batch{.given = is_first ? std::min(input.shape[1], transform.taken()) : step.length,
                         .is_inverse = transform.is_inverse,
                         .scale = is_first ? transform.scale : 1};
    faults |= StepRun(request, step, is_first ? given : result, result, batch).run();
  }
  if (faults != 0) report_faults(routine.fp_warning_mask, faults);
}

}  // namespace omnum::cpu
