#include "backends/opencl/compiler.h"

#include "runtime/disk_cache.h"
#include "runtime/faults.h"

namespace omnum::opencl {
namespace {

// Each holds a driver's program, of some hundreds of kilobytes.
constexpr std::size_t kMostKnown = 2048;
constexpr std::size_t kLongestLog = 2000;

std::string binary_of(ProgramId program) {
  size_t size = 0;
  if (api().GetProgramInfo(program, cl::PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != cl::SUCCESS)
    return "";
  std::string binary(size, '\0');
  char* start = binary.data();
  return api().GetProgramInfo(program, cl::PROGRAM_BINARIES, sizeof start, &start, nullptr) == cl::SUCCESS
             ? binary
             : "";
}

}  // namespace

const emit::Dialect& dialect() {
  static constexpr emit::Dialect kOpenCl{
      // OpenCL contracts a * b + c unless it is told not to.
      .preamble = "#pragma OPENCL FP_CONTRACT OFF\n",
      .float64_preamble = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
      .kernel = "__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
      .function = "static inline",
      .global = "__global",
      .local = "__local",
      .restrict = "restrict",
      .item_in_group = "get_local_id(0)",
      .group = "get_group_id(0)",
      .second_group = "get_group_id(1)",
      .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
  };
  return kOpenCl;
}

Compiled Compiler::finish(ProgramHandle program, const std::string& options, std::string& log) const {
  Compiled result{std::move(program)};
  Status status = api().BuildProgram(result.program.get(), 1, &facts_.id, options.c_str(), nullptr, nullptr);
  if (status == cl::SUCCESS)
    result.kernel.reset(api().CreateKernel(result.program.get(), emit::kEntryPoint, &status));
  if (result.kernel) {
    api().GetKernelWorkGroupInfo(result.kernel.get(), facts_.id, cl::KERNEL_WORK_GROUP_SIZE,
                                 sizeof result.largest_group, &result.largest_group, nullptr);
  } else {
    log = "error " + std::to_string(status) + ". " +
          text_of(api().GetProgramBuildInfo, result.program.get(), facts_.id, cl::PROGRAM_BUILD_LOG);
  }
  return result;
}

Compiled Compiler::from_binary(const std::string& binary, const std::string& options) const {
  const char* start = binary.data();
  const size_t size = binary.size();
  Status status = cl::SUCCESS;
  ProgramHandle program(
      api().CreateProgramWithBinary(context_, 1, &facts_.id, &size, &start, nullptr, &status));
  std::string log;
  return status == cl::SUCCESS ? finish(std::move(program), options, log) : Compiled{};
}

Compiled Compiler::from_source(const std::string& source, const std::string& options,
                               const std::string& key) const {
  const char* text = source.c_str();
  std::string log;
  ++stats().compiles;
  Compiled result = finish(create<ProgramHandle>("clCreateProgramWithSource", api().CreateProgramWithSource,
                                                 context_, 1, &text, nullptr),
                           options, log);
  if (!result.kernel) {
    report_notice(facts_.name + " could not compile a kernel, which runs on the CPU instead: " +
                  log.substr(0, kLongestLog));
  } else if (disk_cache::is_writable()) {
    if (const std::string binary = binary_of(result.program.get()); !binary.empty())
      disk_cache::store(key, binary);
  }
  return result;
}

std::shared_ptr<const Compiled> Compiler::compile(const std::string& source, bool fast_math) {
  std::string options = "-cl-std=CL1.2 -w";
  if (fast_math) options += " -cl-mad-enable";
  // Without this, a GPU's float32 division is 2.5 ULP off.
  if (!fast_math && facts_.capabilities.has_exact_division)
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  const std::string key = "// " + facts_.identity + "\n// " + options + "\n" + source;
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  disk_cache::dump(key, ".cl");
  const std::optional<std::string> binary = disk_cache::load(key);
  Compiled result = binary ? from_binary(*binary, options) : Compiled{};
  if (!result.kernel) result = from_source(source, options, key);
  if (known_.size() >= kMostKnown) known_.clear();
  return known_[key] = std::make_shared<const Compiled>(std::move(result));
}

}  // namespace omnum::opencl
