// A layer for the OpenCL loader, through which a CPU implementation claims to be a card on the PCI bus.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <cstring>
#include <fstream>
#include <map>
#include <string>

#include "machine.h"

namespace stand_in {
namespace {

const cl_icd_dispatch* below = nullptr;

cl_int give(const void* answer, std::size_t size, void* to, std::size_t* size_given) {
  if (to != nullptr) std::memcpy(to, answer, size);
  if (size_given != nullptr) *size_given = size;
  return CL_SUCCESS;
}

cl_int device_info(cl_device_id device, cl_device_info name, std::size_t size, void* to,
                   std::size_t* size_given) {
  const cl_device_type type = CL_DEVICE_TYPE_GPU;
  const cl_uint vendor = setting("OPENCL_VENDOR", 0);
  const cl_device_pci_bus_info_khr address{0, static_cast<cl_uint>(setting("OPENCL_BUS", 0)), 0, 0};
  const std::string extensions = "cl_khr_fp64 cl_khr_pci_bus_info";
  switch (name) {
    case CL_DEVICE_TYPE: return give(&type, sizeof type, to, size_given);
    case CL_DEVICE_VENDOR_ID: return give(&vendor, sizeof vendor, to, size_given);
    case CL_DEVICE_PCI_BUS_INFO_KHR: return give(&address, sizeof address, to, size_given);
    case CL_DEVICE_EXTENSIONS: return give(extensions.c_str(), extensions.size() + 1, to, size_given);
    default: return below->clGetDeviceInfo(device, name, size, to, size_given);
  }
}

// Those buffers that are copies, and the host memory of each.
std::map<cl_mem, char*> copies;

bool is_files(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const auto at = reinterpret_cast<std::uintptr_t>(address);
    if (std::stoul(line, nullptr, 16) <= at && at < std::stoul(line.substr(line.find('-') + 1), nullptr, 16))
      return line.find('/') != std::string::npos;
  }
  return false;
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host, cl_int* status) {
  const bool is_copied = (flags & CL_MEM_USE_HOST_PTR) != 0 && is_files(host);
  if (is_copied) flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
  cl_mem buffer = below->clCreateBuffer(context, flags, size, host, status);
  copies.erase(buffer);
  if (is_copied) copies[buffer] = static_cast<char*>(host);
  return buffer;
}

// A copy that is mapped for writing takes the host's bytes here already, as omnum writes nothing before it unmaps.
void* map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                 std::size_t offset, std::size_t size, cl_uint count, const cl_event* after, cl_event* event,
                 cl_int* status) {
  if (const auto copy = copies.find(buffer); copy != copies.end()) {
    char* const host = copy->second + offset;
    flags == CL_MAP_READ
        ? below->clEnqueueReadBuffer(queue, buffer, 1, offset, size, host, 0, nullptr, nullptr)
        : below->clEnqueueWriteBuffer(queue, buffer, 1, offset, size, host, 0, nullptr, nullptr);
  }
  return below->clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, count, after, event, status);
}

}  // namespace
}  // namespace stand_in

cl_int clGetLayerInfo(cl_layer_info param_name, std::size_t /*size*/, void* param_value,
                      std::size_t* param_value_size_ret) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return stand_in::give(&version, sizeof version, param_value, param_value_size_ret);
}

cl_int clInitLayer(cl_uint /*entries*/, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  static cl_icd_dispatch own{};
  stand_in::below = target_dispatch;
  own.clGetDeviceInfo = stand_in::device_info;
  stand_in::require(stand_in::setting("OPENCL_ABORTS", 0) == 0, "two copies of LLVM in one process");
  if (stand_in::setting("OPENCL_COPIES", 0) != 0) {
    own.clCreateBuffer = stand_in::create_buffer;
    own.clEnqueueMapBuffer = stand_in::map_buffer;
  }
  *layer_dispatch_ret = &own;
  *num_entries_ret = sizeof own / sizeof(void*);
  return CL_SUCCESS;
}
