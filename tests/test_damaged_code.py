"""Seeded runs of the fuzz targets that read machine code and what describes it."""
import re
import struct

from harness import build, execute, fuzz


def test_damaged_call_frames(tmp_path):
    program = build("code.cc")
    sections = {name: [int(number, 16) for number in numbers] for name, *numbers in re.findall(
        r"\] (\S+) +\w+ +(\w{16}) (\w+) (\w+)", execute(["readelf", "-SW", program]).stdout)}

    def contents(first, last):
        return program.read_bytes()[sections[first][1]:sum(sections[last][1:])]

    (tmp_path / "frames").write_bytes(struct.pack("<Q", sections[".eh_frame_hdr"][0]) +
                                      contents(".eh_frame_hdr", ".gcc_except_table"))
    (tmp_path / "notes").write_bytes(contents(".note.gnu.build-id", ".note.gnu.build-id"))
    fuzz("call_frames", 300, tmp_path / "frames", tmp_path / "notes")


def test_damaged_functions():
    fuzz("code", 40, build("code.cc", "-g0"))


def runtime_memory():
    """A method with unwind data, compiled and precompiled, and an emitted module that has Shop.Add()."""
    base, memory = 0x10000, bytearray(0x2000)
    header, code, unwind_info, image, assembly, importer, store = 0x40, 0x80, 0xa0, 0x100, 0x200, 0x280, 0x800

    def put(at, layout, *values):
        struct.pack_into("<" + layout, memory, at, *values)

    def put_pool(at, place, contents):
        put(at, "3Q2I", 1, base + place, 0, len(contents), len(contents))
        memory[place:place + len(contents)] = contents

    put(0, "3Q", base + code, base, base + assembly)
    put(header + 32, "4I", 1, code, code + 32, unwind_info)
    put(code - 8, "Q11s", base + header, bytes.fromhex("55 4883ec20 4883c420 5d c3"))
    put(unwind_info, "8s", bytes.fromhex("01 05 02 00 0532 0150"))
    put(0x3c, "I", image)
    put(image + 0xa0, "2I3I", image + 0xa8, 12, code, code + 32, unwind_info)

    put(assembly + 8, "Q", base + importer)
    put(importer + 16, "Q", base + store)
    put(store + 12, "B", 2)
    put(store + 216, "I", 45)
    for table, layout, row in [(0, "5H", [0, 1, 0, 0, 0]), (2, "I5H", [0, 1, 0, 0, 1, 1]),
                               (6, "I5H", [0, 0, 0, 6, 1, 1])]:
        place, columns = 0x300 + 0x40 * table, layout.replace("5H", "HHHHH")
        put(store + 32 + 4 * table, "I", 1)
        put(store + 224 + 16 * table, "Q3B", base + place, len(row), 0, struct.calcsize("<" + columns))
        for i, column in enumerate(columns):
            put(place + 3 * i, "3B", 0, struct.calcsize("<" + columns[:i]), struct.calcsize(column))
        put_pool(store + 1368 + 80 * table, place + 0x20, struct.pack("<" + layout, *row))
    put_pool(store + 5328, 0x600, b"\0Shop\0Add\0")
    put_pool(store + 5456, 0x620, b"\0\3\0\0\1")
    put_pool(store + 5576, 0x640, b"\0")
    return memory


def test_damaged_memory_of_a_runtime(tmp_path):
    (tmp_path / "memory").write_bytes(runtime_memory())
    fuzz("runtime_memory", 5000, tmp_path / "memory")
