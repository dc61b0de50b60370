// Windows' own headers, and the owner of a handle.
#pragma once

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <memory>
#include <string>
#include <system_error>

namespace omnum::system {

struct CloseIt {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, CloseIt>;

// Some calls fail with a null handle, and others with an invalid one. Here both are null.
inline Handle owned(HANDLE handle) { return Handle(handle != INVALID_HANDLE_VALUE ? handle : nullptr); }

inline std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

}  // namespace omnum::system
