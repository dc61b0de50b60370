// The handles of the C interface, and the one place where exceptions become statuses.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "omnum/omnum.h"
#include "tensor/tensor.h"

namespace omnum::capi {

struct Counted {
  std::atomic<std::int64_t> references{1};
};

}  // namespace omnum::capi

// NOLINTBEGIN(readability-identifier-naming): the C header names them.
struct om_array : omnum::capi::Counted {
  omnum::tensor::Array tensor;  // It has no buffer in a number.
  omnum::Scalar number;
};

struct om_stream : omnum::capi::Counted {
  omnum::execute::StreamPtr stream;
};
// NOLINTEND(readability-identifier-naming)

namespace omnum::capi {

// For the exception in flight.
om_status translate_exception() noexcept;
void issue_warnings() noexcept;

template <class Body> om_status guarded(const Body& body) noexcept {
  om_status status = OM_OK;
  try {
    body();
  } catch (...) {
    status = translate_exception();
  }
  issue_warnings();
  return status;
}

template <class T> T& given(T* pointer, const char* what) {
  if (pointer == nullptr) throw InvalidArgument(std::string(what) + " is null");
  return *pointer;
}

// Calls that give one result. Even if they fail, it is set.
template <class T, class Make> om_status giving(T* out, const Make& make) noexcept {
  return guarded([&] {
    given(out, "the place for the result") = T{};
    *out = make();
  });
}

template <class Make> om_status giving_array(om_array** out, const Make& make) noexcept {
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `giving` handles it.
  return giving(out, [&] { return new om_array{{}, make(), {}}; });
}

template <class Handle> om_status retain(Handle* handle) noexcept {
  return guarded([&] { ++given(handle, "the handle").references; });
}

template <class Handle> void release(Handle* handle) noexcept {
  if (handle != nullptr && --handle->references == 0) delete handle;
}

Device& device_in(const char* name);
DType dtype_in(om_dtype dtype);
Dims dims_in(std::int32_t count, const std::int64_t* values, const char* what);
const tensor::Array& tensor_in(const om_array* array);
tensor::Operand operand_in(const om_array* array);
std::vector<tensor::Operand> operands_in(std::int32_t count, const om_array* const* arrays);
inline tensor::UserStream* stream_in(om_stream* stream) {
  return stream != nullptr ? stream->stream.get() : nullptr;
}

}  // namespace omnum::capi
