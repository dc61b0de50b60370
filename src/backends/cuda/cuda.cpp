#include "backends/cuda/cuda.h"

#include <algorithm>
#include <bit>
#include <climits>

#include "backends/cuda/api.h"
#include "backends/cuda_like/driver.h"
#include "backends/emit/text.h"

namespace omnum::cuda {
namespace {

using cuda_like::Status;
using emit::format;
using system::VendorLibrary;

constexpr const char* kPrelude =
#include "cuda_prelude.cu.inc"
    ;

// The first NVRTC that says which cards it knows. Versions are 1000 * major + 10 * minor.
constexpr int kOldestVersion = 11020;
constexpr int kOldestMajor = kOldestVersion / 1000;
constexpr int kNewestExtra = 13;

gpu::Folders folders(const char* wheel) {
  gpu::Folders all = gpu::package_folders({"nvidia/cu13", wheel});
  for (auto& folder : gpu::toolkit_folders({"CUDA_HOME", "CUDA_PATH"}, VendorLibrary::Nvrtc))
    all.push_back(std::move(folder));
  return all;
}

std::string advice(int major) {
  return format("Run \"pip install 'omnum[cuda{}]'\", or set CUDA_HOME to a toolkit",
                std::min(major, kNewestExtra));
}

// How kernels are compiled for one card. Capabilities are 10 * major + minor.
struct Toolchain {
  Nvrtc nvrtc;
  int major;
  std::string version, architecture;
};

// Machine code runs on the later cards of one generation. For a newer generation the driver compiles PTX.
std::optional<Toolchain> toolchain_of(const gpu::Library& library, int capability) {
  Nvrtc nvrtc(library);
  int major = 0;
  int minor = 0;
  int count = 0;
  const auto check = [&](Status status) {
    if (status != 0)
      throw Unavailable(format("{} fails with status {}", system::text_of(library.path()), status));
  };
  check(nvrtc.version(&major, &minor));
  check(nvrtc.nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtc.nvrtcGetSupportedArchs(known.data()));
  // The code for a Tegra chip runs on that chip alone.
  constexpr std::array kTegras{32, 53, 62, 72, 87, 88, 101, 110};
  std::erase_if(known, [&](int each) {
    return each > capability || (each < capability && std::ranges::count(kTegras, each) > 0);
  });
  if (known.empty()) return std::nullopt;
  const int nearest = std::ranges::max(known);
  const bool is_native = nearest / 10 == capability / 10;
  if (!is_native) {
    nvrtc.binary_size = nvrtc.nvrtcGetPTXSize;
    nvrtc.binary = nvrtc.nvrtcGetPTX;
  }
  return Toolchain{nvrtc, major, format("NVRTC {}.{}", major, minor),
                   format(is_native ? "sm_{}" : "compute_{}", nearest)};
}

// A driver runs the code of its own major version and of older ones, and each NVRTC drops some old cards.
Toolchain find_toolchain(int driver_major, int capability) {
  gpu::Search search =
      gpu::search_for(VendorLibrary::Nvrtc, folders("nvidia/cuda_nvrtc"), driver_major, kOldestMajor);
  int wanted = capability < 75 ? std::min(driver_major, 12) : driver_major;
  try {
    while (true) {
      const gpu::Library library(search);
      if (std::optional<Toolchain> found = toolchain_of(library, capability)) return *found;
      search.names.erase(search.names.begin());
      if (search.names.empty())
        throw Unavailable(format("{} is too new for sm_{}", system::text_of(library.path()), capability));
      wanted = std::min<int>(wanted, kOldestMajor + search.names.size() - 1);
    }
  } catch (const Unavailable& error) {
    throw Unavailable(format("the driver works, but {}. {}", error.what(), advice(wanted)));
  }
}

class CudaDriver final : public cuda_like::Driver {
 public:
  CudaDriver(const Api& api, const Toolchain& toolchain, const cuda_like::Listed& listed)
      : Driver(api, toolchain.nvrtc, listed.ordinal), api_(api), toolchain_(toolchain), listed_(listed) {
    // The primary context is the one that PyTorch and CuPy use, so pointers can pass between us.
    api.check(api.cuDevicePrimaryCtxRetain(&context_, listed.device), "opening the device");
    create_stream();
  }

  std::unique_ptr<gpu::Driver> sibling() override {
    auto other = std::make_unique<CudaDriver>(api_, toolchain_, listed_);
    other->mark_each_command();
    return other;
  }

  const emit::Dialect& dialect() const override {
    static const emit::Dialect kCuda = [] {
      emit::Dialect dialect = cuda_like::make_dialect(".cu", kPrelude);
      // Without the second bound, ptxas spills a few registers to fit one more block.
      dialect.kernel = "extern \"C\" __global__ void __launch_bounds__({}, {})";
      dialect.load_part = "load_vector<{0}>({1}, valid)";
      return dialect;
    }();
    return kCuda;
  }

  // NVRTC contracts a * b + c unless it is told not to.
  std::string options(bool fast_math) const override {
    return format(
        "--std=c++17 -w --ftz=false --fmad={0} --prec-div={1} --prec-sqrt={1} --gpu-architecture={2}",
        fast_math ? "true" : "false", fast_math ? "false" : "true", toolchain_.architecture);
  }

 protected:
  Context own_context() const override { return std::bit_cast<Context>(context_); }
  Status get_context(Context& context) const override {
    ContextId current = nullptr;
    const Status status = api_.cuCtxGetCurrent(&current);
    context = std::bit_cast<Context>(current);
    return status;
  }
  Status set_context(Context context) const override {
    return api_.cuCtxSetCurrent(std::bit_cast<ContextId>(context));
  }

  cuda_like::Blas open_blas(cuda_like::StreamId stream) override try {
    const gpu::Search search =
        gpu::search_for(VendorLibrary::Cublas, folders("nvidia/cublas"), toolchain_.major, kOldestMajor);
    return {gpu::Library(search), cuda_like::Vendor::Cuda, stream};
  } catch (const Unavailable& error) {
    throw Unavailable(format("{}. {}", error.what(), advice(toolchain_.major)));
  }

  std::unique_ptr<cuda_like::Fft> open_fft(cuda_like::StreamId stream) override try {
    const gpu::Search search =
        gpu::search_for(VendorLibrary::Cufft, folders("nvidia/cufft"), toolchain_.major, kOldestMajor);
    return cuda_like::Fft::open(gpu::Library(search), cuda_like::Vendor::Cuda, stream);
  } catch (const Unavailable& error) {
    throw Unavailable(format("{}. {}", error.what(), advice(toolchain_.major)));
  }

 private:
  Api api_;
  Toolchain toolchain_;
  cuda_like::Listed listed_;
  ContextId context_ = nullptr;
};

struct Started {
  Api api;
  int version = 0;
  std::vector<cuda_like::Listed> devices;
};

Started start_driver() try {
  const system::Path root = system::usual_root_of(VendorLibrary::CudaDriver);
  const gpu::Library library(
      gpu::search_for(VendorLibrary::CudaDriver,
                      root.empty() ? gpu::Folders() : gpu::Folders{system::library_folders(root).back()}));
  Started started{Api(library)};
  const Api& api = started.api;
  const Status status = api.init(0);
  if (status == CUDA_ERROR_STUB_LIBRARY)
    throw Unavailable(system::text_of(library.path()) + " is the toolkit's stub, and no driver");
  if (status == api.no_device) throw Unavailable("the driver has no device");
  api.check(status, "starting the driver");
  api.check(api.version(&started.version), "asking for the driver's version");
  if (started.version < kOldestVersion) throw Unavailable("the driver is older than CUDA 11.2");
  started.devices = cuda_like::list_devices(api);
  return started;
} catch (const Unavailable& error) {
  throw Unavailable(format("{}. For an NVIDIA card, install NVIDIA's driver, 460 or later", error.what()));
}

int capability_of(const Api& api, int device) {
  int major = 0;
  int minor = 0;
  api.check(api.device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
            "asking about a device");
  api.check(api.device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device),
            "asking about a device");
  return 10 * major + minor;
}

}  // namespace

gpu::Devices find_devices() {
  auto [api, version, all] = start_driver();
  gpu::Devices devices;
  std::vector<std::string> problems;
  for (cuda_like::Listed& listed : all) {
    try {
      const int capability = capability_of(api, listed.device);
      const Toolchain toolchain = find_toolchain(version / 1000, capability);
      gpu::Facts& facts = listed.facts;
      facts.description += format(" (sm_{}, CUDA {}.{}, {})", capability, version / 1000, version % 1000 / 10,
                                  toolchain.version);
      facts.identity = facts.description;
      facts.capabilities.card.vendor = Card::kNvidia;
      facts.capabilities.multiplies_float16 = true;
      facts.target.architecture = emit::Architecture::Nvidia;
      facts.target.needs_alignment = facts.target.shifts_vectors = true;
      facts.target.has_float_atomics = capability >= 60;
      facts.target.most_groups = INT_MAX;
      devices.push_back(
          gpu::make_device(format("cuda:{}", listed.ordinal), facts, [=, api = api](const gpu::Facts&) {
            return std::make_unique<CudaDriver>(api, toolchain, listed);
          }));
    } catch (const Unavailable& error) {
      // Beside a card that works, it is listed with its reason.
      problems.emplace_back(error.what());
      devices.push_back(
          gpu::make_device(format("cuda:{}", listed.ordinal), listed.facts,
                           [why = problems.back()](const gpu::Facts&) -> std::unique_ptr<gpu::Driver> {
                             throw Unavailable(why);
                           }));
    }
  }
  if (problems.size() == devices.size()) throw Unavailable(problems[0]);
  return devices;
}

}  // namespace omnum::cuda
