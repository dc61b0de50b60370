// Windows passes only four arguments in registers. So a trampoline goes to a stub, whose frame has the fifth and the sixth.
#include "runtime/trampoline_table.h"

namespace omnum::system {

[[gnu::used]] std::array<TrampolineEntry, OMNUM_TRAMPOLINES> omnum_entries;

const std::size_t kTrampolineBytes = 16;

// The frame has 32 bytes that belong to the callee, the two arguments, and 8 for alignment. A caller with fewer than five
// arguments has something else in that place of its stack, which is copied and ignored.
// clang-format off
asm(".text\n"
    ".def omnum_trampoline_stub; .scl 3; .type 32; .endef\n"
    ".seh_proc omnum_trampoline_stub\n"
    "omnum_trampoline_stub:\n"
    "subq $56, %rsp\n"
    ".seh_stackalloc 56\n"
    ".seh_endprologue\n"
    "movq 96(%rsp), %r10\n"
    "movq %r10, 32(%rsp)\n"
    "movq %rax, 40(%rsp)\n"
    "callq *(%rax)\n"
    "nop\n"  // The unwinder would take a return to the epilogue for one that has begun.
    "addq $56, %rsp\n"
    "retq\n"
    ".seh_endproc\n"
    OMNUM_EACH_TRAMPOLINE("leaq omnum_entries + .LENTRY_OFFSET(%rip), %rax\n"
                          "jmp omnum_trampoline_stub\n"
                          ".balign 16, 0xcc\n"));
// clang-format on

}  // namespace omnum::system
