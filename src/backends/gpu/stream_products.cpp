// The part of GpuStream that multiplies matrices.
#include <algorithm>

#include "backends/emit/product.h"
#include "backends/gpu/stream.h"
#include "backends/gpu/tuning_file.h"
#include "runtime/background.h"
#include "runtime/host_allocator.h"

namespace omnum::gpu {
namespace {

// A product with so few rows or columns is bound by memory, and our reductions serve it as well as a BLAS would.
constexpr std::int64_t kTooThinForBlas = 4;
// With so few multiplications, the library's call takes longer than the work.
constexpr std::int64_t kTooSmallForBlas = 1 << 16;

bool suits_blas(const MatrixProduct& product) {
  return std::min(product.m(), product.n()) > kTooThinForBlas &&
         product.out.size() > kTooSmallForBlas / product.k();
}

}  // namespace

// The first method that the device can run: the tuner's, the vendor's, our default, and the one that fits any device.
EventPtr GpuStream::multiply(const MatrixProduct& product, const std::vector<MemoryPtr>& buffers,
                             const Events& after) {
  const auto attempt = [&](const Method& method, bool is_tuned) -> EventPtr {
    try {
      EventPtr event = multiply_by(method, is_tuned, product, buffers, after);
      if (!Uncounted::is_in_force())
        ++device_.products_launched[(is_tuned ? "tuned: " : "") + to_string(method)];
      return event;
    } catch (const Unsupported&) {
      if (method.kind == Method::Reduction && !is_tuned) throw;
      return nullptr;
    }
  };
  EventPtr event;
  if (const std::optional<Method> tuned = tuning_file::find(facts_.identity, product);
      tuned && serves(*tuned, product, target()))
    event = attempt(*tuned, true);
  if (!event && driver_->prefers_library() && suits_blas(product)) event = attempt({Method::Library}, false);
  // A kernel with many registers may allow only smaller groups than the device does.
  for (emit::Target smaller = target(); !event && smaller.group_size >= 32; smaller.group_size /= 4)
    event = attempt(default_method(product, smaller), false);
  return event ? event : attempt({Method::Reduction}, false);
}

EventPtr GpuStream::multiply_float16(const MatrixProduct& product, const std::vector<MemoryPtr>& buffers,
                                     const Events& after) try {
  if (!facts_.capabilities.multiplies_float16) return nullptr;
  EventPtr event = multiply_by({Method::Library}, false, product, buffers, after);
  ++device_.products_launched[to_string(Method{Method::Library})];
  return event;
} catch (const Unsupported&) {
  return nullptr;
}

std::string GpuStream::source_of(const MatrixProduct& product) const {
  if (product.dtype == DType::F16) return "// The vendor's BLAS, if that works. Else a product in float32.\n";
  std::optional<Method> method = tuning_file::find(facts_.identity, product);
  std::string note = "// As it was tuned\n";
  if (!method || !serves(*method, product, target())) {
    const bool has_blas = driver_->prefers_library() && is_inexact(product.dtype) && suits_blas(product);
    note = has_blas ? "// The vendor's BLAS, if that works. Else:\n" : "";
    method = default_method(product, target());
  }
  if (method->kind == Method::Library) return note + "// The library\n";
  const emit::Nest nest = emit::as_reduction(product);
  if (method->kind == Method::Reduction) return note + source_of(nest.kernel, nest.arguments);
  const emit::Launch launch =
      emit::plan_product(product, method->tiling, std::array<std::int64_t, 3>{}, target());
  return note + emit::product_source(product.dtype, launch, driver_->dialect());
}

GpuStream::Binding GpuStream::bind(const MatrixProduct& product, const std::vector<MemoryPtr>& buffers,
                                   std::int64_t parts) {
  std::array touched{reach(product.a), reach(product.b), reach(product.out)};
  touched[2].end *= parts;
  for (Range& range : touched)
    range = {range.begin * size_of(product.dtype), range.end * size_of(product.dtype)};
  return bind(buffers, touched, {false, false, true});
}

EventPtr GpuStream::multiply_by(const Method& method, bool specialised, const MatrixProduct& product,
                                std::vector<MemoryPtr> buffers, const Events& after) {
  if (method.kind == Method::Tiled)
    return multiply_tiled(method.tiling, specialised, product, std::move(buffers), after);
  if (method.kind == Method::Reduction) {
    emit::Nest nest = emit::as_reduction(product);
    return launch({{LoopNest{device_.program_for(nest.kernel), std::move(nest.arguments)}}},
                  std::move(buffers), after);
  }
  const Binding binding = bind(product, buffers);
  follow(after, buffers, binding.places);
  EventPtr event = driver_->multiply(product, binding.places);
  if (!event) throw Unsupported("no library has this product");
  return track(std::move(event), buffers, binding.places);
}

GpuStream::Recipe GpuStream::recipe_for(const emit::Tiling& tiling, bool specialised,
                                        const MatrixProduct& product,
                                        std::span<const std::int64_t> starts) const {
  return {shared_->products[index_of(product.dtype)],
          [&tiling, &product, specialised, starts](emit::Target limits) {
            if (specialised) limits.least_specialised = 0;
            return emit::plan_product(product, tiling, starts, limits);
          },
          [&](const emit::Launch& launch) {
            return emit::product_source(product.dtype, launch, driver_->dialect());
          }};
}

void GpuStream::warm_up_library(DType dtype) {
  constexpr std::int64_t kSide = 256;
  const Layout square = c_layout({kSide, kSide});
  const MemoryPtr in = pool().allocate(square.size() * size_of(dtype));
  const MemoryPtr out = pool().allocate(square.size() * size_of(dtype));
  const std::array<Place, 3> places{{{in->address()}, {in->address()}, {out->address()}}};
  if (EventPtr event = driver_->multiply({dtype, square, square, square}, places)) {
    queue_.track(std::move(event), {})->wait();
    shared_->library_works[index_of(dtype)] = true;
  }
}

// It follows the choices of `multiply`, but not as far as a method that fails.
Events GpuStream::precompile(const MatrixProduct& product) {
  std::optional<Method> method = tuning_file::find(facts_.identity, product);
  const bool is_tuned = method && serves(*method, product, target());
  if (is_tuned ? method->kind == Method::Library : driver_->prefers_library() && suits_blas(product)) {
    EventPtr& warm_up = shared_->warm_ups[index_of(product.dtype)];
    if (!warm_up)
      warm_up = background::preparation([this, dtype = product.dtype] { warm_up_library(dtype); });
    if (!warm_up->done()) return {warm_up};
    if (shared_->library_works[index_of(product.dtype)]) return {};
  }
  if (product.dtype == DType::F16) return {};
  if (!is_tuned || method->kind == Method::Library) method = default_method(product, target());

  const auto precompile_nest = [&](emit::Nest nest) {
    return precompile({{LoopNest{device_.program_for(nest.kernel), std::move(nest.arguments)}}});
  };
  if (method->kind == Method::Reduction) return precompile_nest(emit::as_reduction(product));
  const std::int64_t parts = emit::parts_of(product, method->tiling);
  Events compiles = parts > 1 ? precompile_nest(emit::sum_of_parts(product, parts)) : Events{};
  MatrixProduct first = product;
  if (parts > 1) first.out = c_layout(product.out.shape);
  precompile(recipe_for(method->tiling, is_tuned, first, std::array<std::int64_t, 3>{}), compiles);
  return compiles;
}

EventPtr GpuStream::multiply_tiled(const emit::Tiling& tiling, bool specialised, const MatrixProduct& product,
                                   std::vector<MemoryPtr> buffers, const Events& after) {
  if (const std::string limit = emit::limit_passed(tiling, product.dtype, target()); !limit.empty())
    throw Unsupported(limit);
  const std::int64_t parts = emit::parts_of(product, tiling);
  const MemoryPtr result = buffers[2];
  MatrixProduct first = product;
  if (parts > 1) {
    first.out = c_layout(product.out.shape);
    buffers[2] = device_.allocate(parts * product.out.size() * size_of(product.dtype));
  }
  const Binding binding = bind(first, buffers, parts);
  EventPtr event =
      submit({prepare(recipe_for(tiling, specialised, first, binding.starts))}, binding, buffers, after);
  if (parts == 1) return event;

  // If this fails, nothing but our own memory has been written.
  emit::Nest sum = emit::sum_of_parts(product, parts);
  return launch({{LoopNest{device_.program_for(sum.kernel), std::move(sum.arguments)}}}, {buffers[2], result},
                {});
}

std::pair<EventPtr, double> GpuStream::measure_peak_flops(DType dtype, std::int32_t steps, Events after) {
  const std::int64_t elements = emit::peak_elements(dtype, target());
  const std::int64_t bytes = elements * size_of(dtype);
  // Zeros, since a subnormal would slow some devices.
  std::vector buffers{reserve_zeros(bytes)};
  if (!driver_->uses_host_memory()) {
    const MemoryPtr zeros = std::exchange(buffers[0], pool().allocate(bytes));
    upload(buffers[0], zeros, {bytes}, {});
  }
  const Binding binding = bind(buffers, {{{0, bytes}}}, {true});
  const std::vector<Ready> all{prepare(
      {shared_->peaks[index_of(dtype)],
       [&](const emit::Target& limits) { return emit::plan_peak(dtype, steps, binding.starts[0], limits); },
       [&](const emit::Launch& launch) { return emit::peak_source(dtype, launch, driver_->dialect()); }})};
  return {submit(all, binding, std::move(buffers), after), static_cast<double>(elements) * steps};
}

}  // namespace omnum::gpu
