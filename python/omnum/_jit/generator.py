"""Turns LLVM's IR into machine code, for src/backends/cpu/jit/generator.h, which describes the channel.

It is run as a script, and imports nothing of omnum. Its argument is the folder that has llvmlite.
"""

import functools
import gc
import os
import struct
import sys
from typing import Any, NamedTuple


class Section(NamedTuple):
    """An entry of an ELF file's table of sections."""

    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    applies_to: int
    alignment: int
    entry_size: int


RELOCATIONS, IS_LOADED, IS_CODE = 4, 2, 4
X86_64_PC32, AARCH64_PAGE = 2, 275
# The relocations of the low 12 bits of an address, each with the bits that its instruction leaves out.
AARCH64_LOW_BITS = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}


def relocated(word: int, kind: int, place: int, target: int) -> int:
    if kind == X86_64_PC32:
        return (target - place) % 2**32
    if kind == AARCH64_PAGE:
        pages = (target >> 12) - (place >> 12)
        return word | (pages & 3) << 29 | (pages >> 2) % 2**19 << 5
    if kind in AARCH64_LOW_BITS:
        return word | (target % 4096) >> AARCH64_LOW_BITS[kind] << 10
    raise ValueError(f"the code has a relocation of type {kind}")


def link(elf: bytes) -> bytes:
    """The object file's one function, followed by its constants."""
    table, count = struct.unpack_from("<Q12xH", elf, 40)
    sections = [Section(*struct.unpack_from("<IIQQQQIIQQ", elf, table + 64 * i)) for i in range(count)]
    image, starts = bytearray(), {}
    for number, section in sorted(enumerate(sections), key=lambda each: not each[1].flags & IS_CODE):
        if section.flags & IS_LOADED:
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[number] = len(image)
            image += elf[section.offset : section.offset + section.size]
    for section in sections:
        if section.kind != RELOCATIONS or section.applies_to not in starts:
            continue
        entries = elf[section.offset : section.offset + section.size]
        for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", entries):
            home, value = struct.unpack_from("<6xHQ", elf, sections[section.link].offset + 24 * symbol)
            if home not in starts:
                raise ValueError("the code calls a library")
            place = starts[section.applies_to] + offset
            (word,) = struct.unpack_from("<I", image, place)
            struct.pack_into("<I", image, place, relocated(word, kind, place, starts[home] + value + addend))
    return bytes(image)


@functools.cache
def load_llvm() -> Any:
    # Releases of llvmlite before 0.45 must be asked to read `ptr`.
    os.environ["LLVMLITE_ENABLE_OPAQUE_POINTERS"] = "1"
    from llvmlite import binding

    if binding.llvm_version_info < (15,):
        binding.set_option("omnum", "-opaque-pointers")
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding


@functools.cache
def machine_for(triple: str) -> Any:
    """The function's own attributes name its instruction set."""
    return load_llvm().Target.from_triple(triple).create_target_machine(opt=2, reloc="pic", codemodel="small")


def machine_code(ir: str) -> bytes:
    with load_llvm().parse_assembly(ir) as module:
        module.verify()
        return link(machine_for(module.triple).emit_object(module))


def serve() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while length := requests.read(4):
        ir = requests.read(int.from_bytes(length, sys.byteorder))
        try:
            succeeded, reply = True, machine_code(ir.decode())
        except Exception as error:
            succeeded, reply = False, f"{type(error).__name__}: {error}".encode()
        replies.write(struct.pack("=?I", succeeded, len(reply)) + reply)
        replies.flush()


if __name__ == "__main__":
    gc.disable()
    os.chdir("/")  # It must not keep the program's folder in use.
    sys.path.append(sys.argv[1])
    serve()
