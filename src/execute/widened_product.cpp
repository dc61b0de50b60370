#include "execute/widened_product.h"

namespace omnum::execute {
namespace {

// Of so many elements, from an offset in buffer 0 to one in buffer 1.
LoopNest cast_nest(Device& device, DType from, DType to, std::int64_t count,
                   std::array<std::int64_t, 2> offsets) {
  const Kernel kernel{
      .rank = 1,
      .code = {{.code = Code::Load, .dtype = from}, {.code = Code::Apply, .dtype = to, .op = Op::Cast}},
      .stores = {{1, 1}},
      .buffer_of_access = {0, 1}};
  KernelArguments arguments{{count}, {{offsets[0], {1}}, {offsets[1], {1}}}};
  arguments.fp_warning_masks.resize(kernel.code.size());
  return {device.compile(kernel), std::move(arguments)};
}

}  // namespace

EventPtr multiply_widened(Device& device, Stream& stream, const MatrixProduct& product,
                          const std::vector<MemoryPtr>& buffers, const Events& after) {
  MatrixProduct widened = product;
  widened.dtype = DType::F32;
  std::vector<MemoryPtr> wide;
  Events casts;
  for (Layout* layout : {&widened.a, &widened.b, &widened.out}) {
    const Range span = reach(*layout);
    layout->offset -= span.begin;
    wide.push_back(device.allocate((span.end - span.begin) * size_of(DType::F32)));
    if (layout == &widened.out) break;
    const LoopNest cast = cast_nest(device, DType::F16, DType::F32, span.end - span.begin, {span.begin, 0});
    casts.push_back(stream.launch({&cast, 1}, {buffers[wide.size() - 1], wide.back()}, after));
  }
  LoopNest back = cast_nest(device, DType::F32, DType::F16, product.out.size(), {0, product.out.offset});
  back.arguments.fp_warning_masks.back() = product.fp_warning_mask;
  // Until this last launch, a failure has written nothing but our own memory.
  return stream.launch({&back, 1}, {wide[2], buffers[2]}, {stream.run(as_routine(widened), wide, casts)});
}

}  // namespace omnum::execute
