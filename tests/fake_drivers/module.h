// Runs a kernel that the stand-in compiler has made into a shared library: see shim.cu.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "thread.h"

namespace stand_in {

// An image is this, then its architecture and its size on one line, and then the library. An empty one does nothing.
inline constexpr std::string_view kImageStart = "stand-in ";

using Extents = decltype(Thread::block);

struct Launch {
  Extents blocks, threads;
  int device;
  std::vector<std::array<std::uint64_t, 2>> arguments;
};

class Module {
 public:
  explicit Module(const std::string& library);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Copies the arguments, as a launch does before it returns.
  Launch capture(Extents blocks, Extents threads, void** arguments) const;
  void run(Launch launch) const;

 private:
  void* handle_ = nullptr;
  const Kernel* kernel_ = nullptr;
};

}  // namespace stand_in
