// The C interface's devices, streams, kernels and native handles.
#include "devices/registry.h"

#include <set>

#include "capi/boundary.h"
#include "dispatch/submit.h"
#include "execute/device_export.h"
#include "tensor/native_loan.h"
#include "tensor/user_kernel.h"

using namespace omnum;
using namespace omnum::capi;
using std::int32_t;
using std::int64_t;

// NOLINTBEGIN(readability-identifier-naming): the C header names them.
struct om_event : Counted {
  execute::UserEvent event;
};

struct om_kernel : Counted {
  tensor::UserKernel kernel;
};

struct om_loan : Counted {
  tensor::NativeLoan loan;
};
// NOLINTEND(readability-identifier-naming)

namespace {

// A card is named once.
std::vector<Device*> usable_devices() {
  std::vector<Device*> devices;
  for (const devices::DeviceEntry& entry : devices::device_entries(true)) {
    if (entry.problem.empty() && entry.twin == nullptr) devices.push_back(entry.device);
  }
  return devices;
}

tensor::UserStream& named(om_stream* stream) { return *given(stream, "the stream").stream; }
const execute::UserEvent& event_in(const om_event* event) { return given(event, "an event").event; }

}  // namespace

om_status om_device_count(int32_t* count) {
  return giving(count, [] { return static_cast<int32_t>(usable_devices().size()); });
}

om_status om_device_name(int32_t index, const char** name) {
  return giving(name, [&] {
    const std::vector<Device*> devices = usable_devices();
    if (index < 0 || index >= std::ssize(devices))
      throw InvalidArgument("there is no device " + std::to_string(index));
    return devices[index]->name().c_str();
  });
}

om_status om_device_description(const char* device, const char** description) {
  return giving(description, [&] {
    static auto& kept = *new std::set<std::string>;
    const std::string text = device_in(device).description();
    const Lock lock;
    return kept.insert(text).first->c_str();
  });
}

om_status om_synchronize() { return guarded(dispatch::synchronize); }

om_status om_stream_create(const char* device, om_stream** out) {
  return giving(out, [&] {
    return new om_stream{
        {}, std::make_shared<tensor::UserStream>(device != nullptr ? &device_in(device) : nullptr)};
  });
}

om_status om_stream_retain(om_stream* stream) { return retain(stream); }
void om_stream_release(om_stream* stream) { release(stream); }

om_status om_stream_synchronize(om_stream* stream) {
  return guarded([&] { named(stream).synchronize(); });
}

om_status om_stream_is_idle(om_stream* stream, int32_t* is_idle) {
  return giving(is_idle, [&] { return static_cast<int32_t>(named(stream).is_idle()); });
}

om_status om_stream_wait(om_stream* stream, const om_event* event) {
  return guarded([&] { named(stream).wait_for(event_in(event)); });
}

om_status om_event_record(const char* device, om_stream* stream, om_event** out) {
  return giving(out, [&] {
    return new om_event{
        {}, stream != nullptr ? named(stream).record() : execute::record_event(device_in(device))};
  });
}

om_status om_event_retain(om_event* event) { return retain(event); }
void om_event_release(om_event* event) { release(event); }

om_status om_event_synchronize(const om_event* event) {
  return guarded([&] { event_in(event).synchronize(); });
}

om_status om_event_elapsed(const om_event* start, const om_event* end, double* seconds) {
  return giving(seconds, [&] { return event_in(end).seconds_since(event_in(start)); });
}

om_status om_kernel_create(const char* source, const char* name, const char* language, om_kernel** out) {
  return giving(out, [&] {
    return new om_kernel{{},
                         {&given(source, "the source"), name != nullptr ? name : "",
                          language != nullptr ? language : "portable", ""}};
  });
}

om_status om_kernel_retain(om_kernel* kernel) { return retain(kernel); }
void om_kernel_release(om_kernel* kernel) { release(kernel); }

om_status om_kernel_launch(om_kernel* kernel, int32_t count, const om_array* const* arguments, int32_t axes,
                           const int64_t* grid, const int64_t* group, om_stream* stream) {
  return guarded([&] {
    given(kernel, "the kernel")
        .kernel.launch(operands_in(count, arguments),
                       {.grid = dims_in(axes, grid, "the grid"),
                        .group = dims_in(group != nullptr ? axes : 0, group, "the group"),
                        .stream = stream_in(stream)});
  });
}

om_status om_native_handles(const char* device, om_stream* stream, uintptr_t* context,
                            uintptr_t* device_handle, uintptr_t* queue) {
  return giving(queue, [&] {
    Device& own = device_in(device);
    const NativeHandles handles =
        stream != nullptr ? named(stream).native(own) : own.default_stream().native();
    given(context, "the place for the context") = handles.context;
    given(device_handle, "the place for the device") = handles.device;
    return handles.queue;
  });
}

om_status om_array_lend(om_array* array, uintptr_t* buffer, int64_t* offset, om_loan** out) {
  return giving(out, [&] {
    // NOLINTNEXTLINE(modernize-make-unique): a loan can't be moved into place.
    std::unique_ptr<om_loan> lent(new om_loan{{}, {tensor_in(array), tensor::device_of(tensor_in(array))}});
    given(buffer, "the place for the buffer") = lent->loan.buffer;
    given(offset, "the place for the offset") = lent->loan.offset;
    return lent.release();
  });
}

void om_loan_release(om_loan* loan) { release(loan); }
