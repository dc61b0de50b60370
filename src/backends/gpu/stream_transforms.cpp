// The part of GpuStream that gives Fourier transforms to the vendor's library. Our own kernel has the rest.
#include <algorithm>

#include "backends/emit/transform.h"
#include "backends/gpu/stream.h"
#include "runtime/background.h"

namespace omnum::gpu {
namespace {

// Each holds tables and kernels on the card.
constexpr std::size_t kMostPlans = 16;
constexpr std::size_t kMostAxes = 3;

// A library takes neighbouring axes, with the whole batch on one side of them.
std::optional<LibraryTransform> for_library(const Routine& routine) {
  const auto* const transform = std::get_if<Transform>(&routine.what);
  if (transform == nullptr || transform->steps.size() > kMostAxes) return std::nullopt;
  // It has no inverse of real numbers.
  if (transform->kind == Transform::FromReal && transform->is_inverse) return std::nullopt;
  const std::int64_t inner = transform->steps[0].inner;
  const std::int64_t outer = transform->steps.back().outer;
  if (inner > 1 && (outer > 1 || transform->kind != Transform::Complex)) return std::nullopt;
  LibraryTransform what{transform->kind, real_of(routine.dtype()), {}, outer * inner, inner > 1};
  std::int64_t within = inner;
  for (const Transform::Step& step : transform->steps) {
    if (step.inner != within || step.length == 1) return std::nullopt;
    within *= what.lengths.empty() ? transform->kept() : step.length;
    what.lengths.insert(0, step.length);
  }
  return what;
}

bool is_as_library_wants(const Routine& routine, const std::byte* first) {
  const auto& transform = std::get<Transform>(routine.what);
  const Routine::Operand& input = routine.operands[0];
  const DType complex = complex_of(real_of(routine.dtype()));
  return transform.scale == 1 &&
         input.dtype == (transform.kind == Transform::FromReal ? real_of(routine.dtype()) : complex) &&
         input.layout.shape[1] == transform.taken() && is_c_contiguous(input.layout) &&
         reinterpret_cast<std::uintptr_t>(first) % size_of(complex) == 0;
}

}  // namespace

const GpuStream::Planned* GpuStream::planned_for(const Routine& routine) {
  const std::optional<LibraryTransform> what =
      is_default_ && driver_->prefers_library() ? for_library(routine) : std::nullopt;
  if (!what) return nullptr;
  if (const auto found = std::ranges::find(transforms_, *what, &Planned::what); found != transforms_.end()) {
    transforms_.splice(transforms_.begin(), transforms_, found);
  } else {
    const auto plan = std::make_shared<std::optional<TransformPlan>>();
    transforms_.push_front({*what, background::preparation([this, plan, what = *what] {
                              *plan = driver_->plan_transform(what);
                            }),
                            plan});
    if (transforms_.size() > kMostPlans) transforms_.pop_back();
  }
  return &transforms_.front();
}

GpuStream::Recipe GpuStream::staging_recipe(const Routine& routine,
                                            std::span<const std::int64_t> starts) const {
  Recipe recipe = recipe_for(routine, starts);
  recipe.plan = [&routine, starts](const emit::Target& limits) {
    return emit::plan_staging(routine, starts, limits);
  };
  return recipe;
}

EventPtr GpuStream::transform_by_library(const Routine& routine, const Binding& binding,
                                         const std::vector<MemoryPtr>& buffers, const Events& after) {
  const Planned* const planned = planned_for(routine);
  if (planned == nullptr) return nullptr;
  planned->planning->wait();
  const std::optional<TransformPlan>& plan = *planned->plan;
  if (!plan) return nullptr;
  const auto first_of = [&](std::size_t i) {
    const Routine::Operand& operand = routine.operands[i];
    return static_cast<std::byte*>(binding.places[i].buffer) + binding.starts[i] +
           operand.layout.offset * size_of(operand.dtype);
  };
  const MemoryPtr work = pool().allocate(std::max<std::size_t>(plan->work_bytes, 1));
  MemoryPtr staged;
  bool is_staged = !is_as_library_wants(routine, first_of(0));
  // Hazard: a library overwrites only a copy of the input.
  if (!plan->keeps_input) is_staged = true;
  if (is_staged) {
    const Ready ready = prepare(staging_recipe(routine, binding.starts));
    staged = ready.scratch;
    submit({ready}, binding, buffers, after);
  }
  follow(after, buffers, binding.places);
  const std::array<void*, 3> pointers{staged ? staged->address() : first_of(0), first_of(1), work->address()};
  EventPtr event =
      driver_->transform(planned->what, *plan, std::get<Transform>(routine.what).is_inverse, pointers);
  return event ? track(std::move(event), buffers, binding.places) : nullptr;
}

}  // namespace omnum::gpu
