#include "capi/boundary.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <unordered_set>

#include "dispatch/submit.h"
#include "graph/lock.h"
#include "runtime/faults.h"

namespace omnum::capi {
namespace {

// Of a fixed size, since a lack of memory is among the errors.
thread_local std::array<char, 8192> last_error{};
std::atomic<void (*)(const char*)> warning_handler{nullptr};

om_status fail(om_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace

om_status translate_exception() noexcept {
  try {
    throw;
  } catch (const InvalidType& error) {
    return fail(OM_INVALID_TYPE, error.what());
  } catch (const InvalidArgument& error) {
    return fail(OM_INVALID_ARGUMENT, error.what());
  } catch (const InvalidElement& error) {
    return fail(OM_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return fail(OM_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const Unavailable& error) {
    return fail(OM_UNAVAILABLE, error.what());
  } catch (const Unsupported& error) {
    return fail(OM_UNSUPPORTED, error.what());
  } catch (const CompileError& error) {
    return fail(OM_COMPILE_ERROR, error.what());
  } catch (const DeviceLost& error) {
    return fail(OM_DEVICE_LOST, error.what());
  } catch (const std::exception& error) {
    return fail(OM_INTERNAL_ERROR, error.what());
  } catch (...) {
    return fail(OM_INTERNAL_ERROR, "an unknown exception");
  }
}

void issue_warnings() noexcept {
  if (!has_reports()) return;
  for (const std::string& notice : take_notices()) {
    if (const auto handler = warning_handler.load()) {
      handler(notice.c_str());
    } else {
      std::fprintf(stderr, "omnum: %s\n", notice.c_str());
    }
  }
}

Device& device_in(const char* name) {
  Device& device = tensor::device_named(&given(name, "the device"));
  // A driver that is unloaded under a running kernel crashes. Handlers run last to first, so ours must be registered
  // after the driver's own.
  const Lock lock;
  static auto& seen = *new std::unordered_set<const Device*>;
  if (seen.insert(&device).second) std::atexit([] { guarded(dispatch::prepare_for_exit); });
  return device;
}

DType dtype_in(om_dtype dtype) {
  static_assert(OM_COMPLEX128 == kDTypeCount - 1 && OM_FLOAT16 == index_of(DType::F16));
  if (dtype < 0 || dtype > OM_COMPLEX128) throw InvalidArgument(std::to_string(dtype) + " is no dtype");
  return static_cast<DType>(dtype);
}

Dims dims_in(std::int32_t count, const std::int64_t* values, const char* what) {
  if (count < 0 || std::cmp_greater(count, kMaxRank))
    throw InvalidArgument(std::string(what) + " can't have " + std::to_string(count) + " axes");
  return count == 0 ? Dims() : Dims(&given(values, what), values + count);
}

const tensor::Array& tensor_in(const om_array* array) {
  if (!given(array, "an array").tensor.buffer)
    throw InvalidArgument("a number was given where an array is needed");
  return array->tensor;
}

tensor::Operand operand_in(const om_array* array) {
  return given(array, "an operand").tensor.buffer ? tensor::Operand(array->tensor)
                                                  : tensor::Operand(array->number);
}

std::vector<tensor::Operand> operands_in(std::int32_t count, const om_array* const* arrays) {
  constexpr std::int32_t kMost = 1024;
  if (count < 0 || count > kMost)
    throw InvalidArgument("there can't be " + std::to_string(count) + " operands");
  std::vector<tensor::Operand> operands(count);
  for (std::int32_t i = 0; i < count; ++i)
    operands[i] = operand_in((&given(arrays, "the list of operands"))[i]);
  return operands;
}

}  // namespace omnum::capi

const char* om_version() { return OMNUM_VERSION; }
const char* om_last_error() { return omnum::capi::last_error.data(); }
void om_set_warning_handler(void (*handler)(const char*)) { omnum::capi::warning_handler = handler; }
