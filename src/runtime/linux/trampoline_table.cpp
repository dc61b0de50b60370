// On both processors a sixth argument has a register, so a trampoline sets that and jumps.
#include "runtime/trampoline_table.h"

namespace omnum::system {

[[gnu::used]] std::array<TrampolineEntry, OMNUM_TRAMPOLINES> omnum_entries;

// clang-format off
#if defined(__x86_64__)
const std::size_t kTrampolineBytes = 16;
#define OMNUM_TRAMPOLINE                              \
  "endbr64\n"                                         \
  "leaq omnum_entries + .LENTRY_OFFSET(%rip), %r9\n"  \
  "jmpq *(%r9)\n"                                     \
  "int3\n int3\n"
#elif defined(__aarch64__)
const std::size_t kTrampolineBytes = 20;
#define OMNUM_TRAMPOLINE                                \
  "hint 34\n" /* bti c */                               \
  "adrp x5, omnum_entries + .LENTRY_OFFSET\n"           \
  "add x5, x5, :lo12:omnum_entries + .LENTRY_OFFSET\n"  \
  "ldr x16, [x5]\n"                                     \
  "br x16\n"
#else
const std::size_t kTrampolineBytes = 0;
#define OMNUM_TRAMPOLINE ""
#endif

asm(".pushsection .text\n"
    ".hidden omnum_trampolines\n"
    OMNUM_EACH_TRAMPOLINE(OMNUM_TRAMPOLINE)
    ".popsection\n");
// clang-format on

}  // namespace omnum::system
