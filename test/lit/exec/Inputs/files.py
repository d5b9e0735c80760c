"""Makes and shows the files of the tools' tests, with the standard library alone.

npy FILE CODE SHAPE VALUE...  writes a tensor; CODE is i or f
show FILE                     prints an i32 tensor
patch IN OUT WORD             copies a binary, with WORD as its first instruction
"""

import struct
import sys
import zlib
from pathlib import Path


def npy(path, code, shape, *values):
    header = f"{{'descr': '<{code}4', 'fortran_order': False, 'shape': ({shape},)}}\n".encode()
    data = struct.pack(f"<{len(values)}{code}", *map(int, values))
    Path(path).write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data)


def show(path):
    header, data = Path(path).read_bytes()[10:].split(b"\n", 1)
    print(header.decode().strip(), *struct.unpack(f"<{len(data) // 4}i", data))


def patch(source, target, word):
    set_stack_pointer = struct.pack("<I", 0xFFB01137)
    binary = bytearray(Path(source).read_bytes().replace(set_stack_pointer, struct.pack("<I", int(word, 16)), 1))
    struct.pack_into("<I", binary, 12, zlib.crc32(binary[24:]))
    Path(target).write_bytes(binary)


{"npy": npy, "show": show, "patch": patch}[sys.argv[1]](*sys.argv[2:])
