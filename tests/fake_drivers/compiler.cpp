// Stands in for NVRTC and hipRTC, by way of the host's compiler.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <span>
#include <string_view>

#include "machine.h"
#include "module.h"

namespace stand_in {
namespace {

constexpr int kInvalidInput = 3, kInvalidOption = 5, kCompilationFailed = 6;
constexpr bool kIsHip = STAND_IN_ROCM != 0;

struct Program {
  std::string source, log, image;
  bool is_ptx = false;
};

// What each version of NVRTC compiles for.
std::vector<int> architectures() {
  const int major = setting("NVRTC_MAJOR", 13);
  if (major == 11) return {35, 50, 60, 70, 75, 80, 86, 87};
  return major == 12 ? std::vector{50, 60, 70, 75, 80, 86, 89, 90}
                     : std::vector{75, 80, 86, 89, 90, 100, 120};
}

// The only two instructions that omnum writes in PTX.
void replace_assembly(std::string& source) {
  for (const auto& [start, plain] :
       {std::pair{"asm(\"cvt.f32.f16 ", "value = __builtin_bit_cast(_Float16, bits);"},
        {"asm(\"cvt.rn.f16.f32 ", "bits = __builtin_bit_cast(unsigned short, (_Float16)value);"}}) {
    if (const std::size_t at = source.find(start); at != std::string::npos && !kIsHip)
      source.replace(at, source.find('\n', at) - at, plain);
  }
}

std::string with_entry(std::string source) {
  const std::string bounds = "__launch_bounds__(";
  const std::size_t at = source.find(bounds);
  const std::string threads =
      at == std::string::npos ? "1024" : std::to_string(std::stoi(source.substr(at + bounds.size())));
  const bool cooperates = source.find("__syncthreads", at == std::string::npos ? 0 : at) != std::string::npos;
  replace_assembly(source);
  return source + "\nnamespace omnum {}\nusing namespace omnum;\nusing Own = Entry<omnum_kernel>;\n" +
         "extern \"C\" const stand_in::Kernel stand_in_kernel{" + threads +
         (cooperates ? ", true" : ", false") + ", Own::kParameters, Own::run, &running};\n";
}

std::string read_all(std::FILE* file) {
  std::string text;
  for (int byte = 0; file != nullptr && (byte = std::getc(file)) != EOF;) text += static_cast<char>(byte);
  return text;
}

// As both vendors' compilers do, it contracts unless it is told not to. Undefined behaviour traps.
std::string build(Program& program, bool contracts) {
  std::string path = setting("FOLDER", "/tmp") + "/source-XXXXXX";
  const int file = mkstemp(path.data());
  const std::string source = with_entry(program.source);
  require(write(file, source.data(), source.size()) == std::ssize(source), "a source could not be written");
  close(file);
  const std::string command =
      std::string(
          STAND_IN_CXX
          " -std=c++17 -w -pipe -shared -fPIC -nostdlib -fno-builtin -fno-gnu-unique -fno-strict-aliasing "
          "-fno-exceptions -fno-threadsafe-statics -fvisibility-inlines-hidden -fsanitize=undefined "
          "-fsanitize-undefined-trap-on-error "
          "-include '" STAND_IN_SHIM "' -DSTAND_IN_ROCM=") +
      (kIsHip ? "1" : "0") + (contracts ? " -O2 -march=native -ffp-contract=fast" : " -ffp-contract=off") +
      " -x c++ '" + path + "' -o '" + path + ".so' -lgcc 2>&1";
  std::FILE* const compiler = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
  if (compiler == nullptr) std::abort();
  program.log = read_all(compiler);
  pclose(compiler);
  std::FILE* const result = std::fopen((path + ".so").c_str(), "rb");
  const std::string library = read_all(result);
  if (result != nullptr) std::fclose(result);
  unlink(path.c_str());
  unlink((path + ".so").c_str());
  return library;
}

int compile(Program& program, std::span<const char* const> options) {
  const std::string_view target = kIsHip ? "--offload-arch=" : "--gpu-architecture=";
  std::string architecture;
  bool contracts = true;
  for (const std::string_view option : options) {
    if (option.starts_with(target)) architecture = option.substr(target.size());
    if (option == (kIsHip ? "-ffp-contract=off" : "--fmad=false")) contracts = false;
  }
  if (architecture.empty()) return kInvalidOption;
  if (!kIsHip &&
      std::ranges::count(architectures(), std::stoi(architecture.substr(architecture.find('_') + 1))) == 0)
    return kInvalidOption;
  const bool is_dry = setting("DRY", 0) != 0;
  const std::string library = is_dry ? "" : build(program, contracts);
  if (library.empty() && !is_dry) return kCompilationFailed;
  program.is_ptx = architecture.starts_with("compute_");
  program.image =
      std::string(kImageStart) + architecture + " " + std::to_string(library.size()) + "\n" + library;
  return 0;
}

int give_size(const char* name, const std::string& text, std::size_t* size) {
  return call(name, [&] { return *size = text.size(), 0; });
}

int give(const char* name, const std::string& text, char* to) {
  return call(name, [&] { return text.empty() ? kInvalidInput : (text.copy(to, text.size()), 0); });
}

}  // namespace

STAND_IN_ENTRY(nvrtcVersion, hiprtcVersion)(int* major, int* minor) {
  return call(__func__, [&] { return *major = kIsHip ? 9 : setting("NVRTC_MAJOR", 13), *minor = 2, 0; });
}

STAND_IN_ENTRY(nvrtcCreateProgram, hiprtcCreateProgram)(Program** program, const char* source,
                                                        const char* /*name*/, int /*headers*/,
                                                        const char* const* /*texts*/,
                                                        const char* const* /*names*/) {
  return call(__func__, [&] { return *program = new Program{source, "", ""}, 0; });
}

STAND_IN_ENTRY(nvrtcCompileProgram, hiprtcCompileProgram)(Program* program, int count,
                                                          const char* const* options) {
  return call(__func__, [&] { return compile(*program, {options, options + count}); });
}

STAND_IN_ENTRY(nvrtcGetProgramLogSize, hiprtcGetProgramLogSize)(Program* program, std::size_t* size) {
  return give_size(__func__, program->log, size);
}

STAND_IN_ENTRY(nvrtcGetProgramLog, hiprtcGetProgramLog)(Program* program, char* to) {
  return give(__func__, program->log, to);
}

STAND_IN_ENTRY(nvrtcGetCUBINSize, hiprtcGetCodeSize)(Program* program, std::size_t* size) {
  return give_size(__func__, program->is_ptx ? "" : program->image, size);
}

STAND_IN_ENTRY(nvrtcGetCUBIN, hiprtcGetCode)(Program* program, char* to) {
  return give(__func__, program->is_ptx ? "" : program->image, to);
}

STAND_IN_ENTRY(nvrtcDestroyProgram, hiprtcDestroyProgram)(Program** program) {
  return call(__func__, [&] { return delete *program, 0; });
}

#if !STAND_IN_ROCM
extern "C" int nvrtcGetPTXSize(Program* program, std::size_t* size) {
  return give_size(__func__, program->image, size);
}
extern "C" int nvrtcGetPTX(Program* program, char* to) { return give(__func__, program->image, to); }

extern "C" int nvrtcGetNumSupportedArchs(int* count) {
  return call(__func__, [&] { return *count = static_cast<int>(architectures().size()), 0; });
}

extern "C" int nvrtcGetSupportedArchs(int* all) {
  return call(__func__, [&] { return std::ranges::copy(architectures(), all), 0; });
}
#endif

}  // namespace stand_in
