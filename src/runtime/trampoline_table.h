// Pieces of machine code that each have an address of their own, and differ only in the entry that they pass on.
// They are assembled in advance, by the system's calling convention: no memory is ever made executable.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// SciPy, pandas, scikit-learn, OpenCV and PyTorch together take about a third. Pages that are not used cost nothing.
#define OMNUM_TRAMPOLINES 32768
#define OMNUM_QUOTED(number) #number
#define OMNUM_TEXT_OF(number) OMNUM_QUOTED(number)

// The assembly of them all. In the code of one, .LENTRY_OFFSET is the place of its entry.
#define OMNUM_EACH_TRAMPOLINE(code)                                                                         \
  ".balign 16\n.globl omnum_trampolines\nomnum_trampolines:\n.set .LENTRY_OFFSET, 0\n.rept " OMNUM_TEXT_OF( \
      OMNUM_TRAMPOLINES) "\n" code ".set .LENTRY_OFFSET, .LENTRY_OFFSET + 32\n.endr\n"

namespace omnum::system {

// Its first word is a function. A trampoline calls that with its own five integer arguments, and then the entry's address.
struct alignas(32) TrampolineEntry {
  std::array<std::uintptr_t, 4> words;
};

extern "C" {
[[gnu::visibility("hidden")]] extern std::array<TrampolineEntry, OMNUM_TRAMPOLINES> omnum_entries;
[[gnu::visibility("hidden")]] extern char omnum_trampolines[];
}

// 0 on a processor for which none are assembled.
extern const std::size_t kTrampolineBytes;

}  // namespace omnum::system
