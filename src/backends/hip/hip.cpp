#include "backends/hip/hip.h"

#include "backends/cuda_like/driver.h"
#include "backends/emit/text.h"
#include "backends/hip/api.h"
#include "backends/hip/probe.h"

namespace omnum::hip {
namespace {

using cuda_like::Status;
using cuda_like::Vendor;
using emit::format;
using system::VendorLibrary;

constexpr const char* kPrelude =
#include "hip_prelude.cu.inc"
    ;

// Versions are 10^7 * major + 10^5 * minor + a build's number.
constexpr int kOldestVersion = 50'700'000;
constexpr int kOldestMajor = kOldestVersion / 10'000'000, kNewestMajor = 7;

// The libraries of one ROCm must not be mixed with another's, so the runtime's own folder comes first.
gpu::Folders folders(const std::filesystem::path& runtime = {}) {
  gpu::Folders all = gpu::toolkit_folders({"ROCM_PATH", "HIP_PATH"}, VendorLibrary::Hip);
  // AMD's wheels have rocBLAS in a package that is named for a family of cards.
  for (auto& folder : gpu::package_folders({"_rocm_sdk_core"})) all.push_back(std::move(folder));
  for (auto& folder : gpu::folders_of_packages_starting_with("_rocm_sdk_libraries"))
    all.push_back(std::move(folder));
  if (!runtime.empty()) std::erase(all, runtime.parent_path());
  if (!runtime.empty()) all.insert(all.begin(), runtime.parent_path());
  return all;
}

struct Rocm {
  explicit Rocm(const gpu::Search& search) : runtime(search), api(runtime) {
    api.check(api.version(&version), "asking for HIP's version");
    if (version < kOldestVersion)
      throw Unavailable(system::text_of(runtime.path()) + " is older than ROCm 5.7");
  }

  int major() const { return version / 10'000'000; }

  gpu::Search search_for(VendorLibrary library) const {
    return gpu::search_for(library, folders(runtime.path()), major());
  }

  // Until ROCm 7 it is in the runtime as well.
  cuda_like::CompilerApi compiler() const {
    try {
      return {gpu::Library(search_for(VendorLibrary::Hiprtc)), Vendor::Hip};
    } catch (const Unavailable&) {
      if (!runtime.has("hiprtcCompileProgram")) throw;
      return {runtime, Vendor::Hip};
    }
  }

  // It may call itself another card, under HSA_OVERRIDE_GFX_VERSION, and then runs that one's code.
  std::string architecture(int device) const {
    const auto ask = [&]<class Properties>(Status (*get)(Properties*, int)) {
      Properties properties{};
      api.check(get(&properties, device), "asking about a device");
      properties.architecture.back() = '\0';
      return std::string(properties.architecture.data());
    };
    return api.hipGetDeviceProperties != nullptr ? ask(api.hipGetDeviceProperties)
                                                 : ask(api.hipGetDevicePropertiesR0600);
  }

  gpu::Library runtime;
  Api api;
  int version = 0;
};

emit::Dialect dialect_for(const Rocm& rocm) {
  // Before ROCm 6, the float32 square root is the card's own, which is not correctly rounded.
  constexpr const char* kExactRoot =
      "static __device__ inline double sqrt(double a) { return ::sqrt(a); }\n"
      "static __device__ inline float sqrt(float a) {\n"
      "  const volatile double wide = a;  // Else the compiler would narrow it again.\n"
      "  return (float)::sqrt((double)wide);\n"
      "}\n";
  emit::Dialect dialect =
      cuda_like::make_dialect(".hip", kPrelude + std::string(rocm.major() < 6 ? kExactRoot : ""));
  dialect.kernel = "extern \"C\" __global__ void __launch_bounds__({})";
  return dialect;
}

// Earlier cards have no matrix cores, except for gfx908 and gfx90a, whose cores may flush float16 subnormals.
bool has_exact_float16_cores(std::string_view architecture) {
  return std::ranges::any_of(std::array{"gfx11", "gfx12", "gfx94", "gfx95"},
                             [&](const char* family) { return architecture.starts_with(family); });
}

class HipDriver final : public cuda_like::Driver {
 public:
  // Without a trusted library, each is looked for and probed when it is first wanted.
  HipDriver(const Rocm& rocm, int ordinal, std::string identity, std::string trusted_library = "")
      : Driver(rocm.api, rocm.compiler(), ordinal),
        rocm_(rocm),
        dialect_(dialect_for(rocm)),
        ordinal_(ordinal),
        architecture_(rocm.architecture(ordinal)),
        identity_(std::move(identity)),
        trusted_library_(std::move(trusted_library)) {
    create_stream();
  }

  std::unique_ptr<gpu::Driver> sibling() override {
    auto other = std::make_unique<HipDriver>(rocm_, ordinal_, identity_);
    other->mark_each_command();
    return other;
  }

  const emit::Dialect& dialect() const override { return dialect_; }

  // Clang contracts a * b + c unless it is told not to. Its division and its subnormals are exact by default.
  std::string options(bool fast_math) const override {
    return format("-std=c++17 -w -O3 -ffp-contract={} --offload-arch={}", fast_math ? "fast" : "off",
                  architecture_);
  }

 protected:
  Context own_context() const override { return ordinal_; }
  Status get_context(Context& context) const override {
    int current = 0;
    const Status status = rocm_.api.hipGetDevice(&current);
    context = current;
    return status;
  }
  Status set_context(Context context) const override {
    return rocm_.api.hipSetDevice(static_cast<int>(context));
  }

  cuda_like::Blas open_blas(cuda_like::StreamId stream) override {
    if (!trusted_library_.empty()) return {gpu::Library({{trusted_library_}}), Vendor::Hip, stream};
    const gpu::Library rocblas(rocm_.search_for(VendorLibrary::Rocblas));
    probe_library(ordinal_, identity_, rocm_.runtime.path(), rocblas.path());
    return {rocblas, Vendor::Hip, stream};
  }

  std::unique_ptr<cuda_like::Fft> open_fft(cuda_like::StreamId stream) override {
    gpu::Search search = rocm_.search_for(VendorLibrary::Hipfft);
    if (!trusted_library_.empty()) search.names = {trusted_library_};
    const gpu::Library hipfft(search);
    if (trusted_library_.empty()) probe_library(ordinal_, identity_, rocm_.runtime.path(), hipfft.path());
    return cuda_like::Fft::open(hipfft, Vendor::Hip, stream);
  }

 private:
  Rocm rocm_;
  emit::Dialect dialect_;
  int ordinal_;
  std::string architecture_, identity_, trusted_library_;
};

}  // namespace

gpu::Devices find_devices() try {
  const Rocm rocm(gpu::search_for(VendorLibrary::Hip, folders(), kNewestMajor, kOldestMajor));
  std::vector<cuda_like::Listed> all = cuda_like::list_devices(rocm.api);
  rocm.compiler();
  gpu::Devices devices;
  for (cuda_like::Listed& listed : all) {
    gpu::Facts& facts = listed.facts;
    facts.description += format(" ({}, ROCm {}.{})", rocm.architecture(listed.ordinal), rocm.major(),
                                rocm.version / 100'000 % 100);
    facts.identity = format("{}; {}", facts.description, rocm.version);
    facts.capabilities.card.vendor = Card::kAmd;
    facts.target.architecture = emit::amd_architecture(rocm.architecture(listed.ordinal));
    facts.capabilities.multiplies_float16 = has_exact_float16_cores(rocm.architecture(listed.ordinal));
    facts.target.most_local_bytes = 64 << 10;
    facts.target.has_float_atomics = true;
    // A grid's work-items are counted in 32 bits.
    facts.target.most_groups = UINT32_MAX / facts.target.group_size;
    devices.push_back(gpu::make_device(format("hip:{}", listed.ordinal), facts,
                                       [rocm, ordinal = listed.ordinal](const gpu::Facts& own) {
                                         return std::make_unique<HipDriver>(rocm, ordinal, own.identity);
                                       }));
  }
  return devices;
} catch (const Unavailable& error) {
  throw Unavailable(format("{}. For an AMD card, {}", error.what(), system::how_to_get_hip()));
}

std::unique_ptr<gpu::Driver> open_trusting(int ordinal, const std::string& runtime,
                                           const std::string& library) {
  return std::make_unique<HipDriver>(Rocm({{runtime}, folders(), system::companion_of(VendorLibrary::Hip)}),
                                     ordinal, "", library);
}

}  // namespace omnum::hip
