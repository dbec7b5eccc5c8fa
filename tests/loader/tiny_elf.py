"""Writes shared libraries directly, since a linker would take an hour over 10,000 graphs.

They hold no code and no section headers: only what the loader reads.
"""

import platform
import struct
from dataclasses import dataclass, field

DT = {
    "NEEDED": 1, "PLTRELSZ": 2, "PLTGOT": 3, "HASH": 4, "STRTAB": 5, "SYMTAB": 6, "RELA": 7,
    "RELASZ": 8, "RELAENT": 9, "STRSZ": 10, "SONAME": 14, "RPATH": 15, "PLTREL": 20, "JMPREL": 23,
    "RUNPATH": 29, "VERSYM": 0x6FFFFFF0, "FLAGS_1": 0x6FFFFFFB, "VERDEF": 0x6FFFFFFC,
    "VERNEED": 0x6FFFFFFE,
}  # fmt: skip
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK, READ_WRITE = 1, 2, 0x6474E551, 6
GLOBAL_FUNCTION, WEAK_FUNCTION = 0x12, 0x22
CPUS = {"x86_64": (62, 6, 7), "aarch64": (183, 1025, 1026)}
MACHINE, GLOB_DAT, JUMP_SLOT = CPUS[platform.machine()]
VERSION_BASE, VERSION_WEAK, VERSION_HIDDEN = 1, 2, 0x8000
HEADERS_SIZE = 64 + 3 * 56


@dataclass
class Definition:
    name: str
    version: str | None = None
    hidden: bool = False


@dataclass
class Import:
    name: str
    need: tuple[str, str] | None = None  # the file and the version
    weak: bool = False
    lazy: bool = False


@dataclass
class Library:
    strings: dict = field(default_factory=dict)  # by tag: SONAME, RPATH, RUNPATH
    needed: list = field(default_factory=list)
    flags_1: int = 0
    versions: list = field(default_factory=list)
    definitions: list = field(default_factory=list)
    imports: list = field(default_factory=list)
    weak_needs: bool = False


def elf_hash(name):
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value


class Writer:
    def __init__(self, library):
        self.library = library
        self.body = bytearray(HEADERS_SIZE)
        self.names = bytearray(1)
        self.dynamic = []
        self.needs = sorted({each.need for each in library.imports if each.need})
        self.indices = {name: i + 2 for i, name in enumerate([*library.versions, *self.needs])}

    def name(self, text):
        self.names += text.encode() + b"\0"
        return len(self.names) - len(text) - 1

    def table(self, tag, data):
        self.body += bytes(-len(self.body) % 8)
        address = len(self.body)
        self.body += data
        if tag:
            self.dynamic.append((tag, address))
        return address

    def symbols(self):
        entries, versions = [bytes(24)], [0]
        for each in self.library.imports:
            info = WEAK_FUNCTION if each.weak else GLOBAL_FUNCTION
            entries.append(struct.pack("<IBBHQQ", self.name(each.name), info, 0, 0, 0, 0))
            versions.append(self.indices.get(each.need, 1))
        for each in self.library.definitions:
            entries.append(
                struct.pack("<IBBHQQ", self.name(each.name), GLOBAL_FUNCTION, 0, 1, 8, 1)
            )
            versions.append(self.indices.get(each.version, 1) | VERSION_HIDDEN * each.hidden)
        count = len(entries)
        self.table("SYMTAB", b"".join(entries))
        self.table("HASH", struct.pack(f"<{count + 3}I", 1, count, count - 1, 0, *range(count - 1)))
        if self.indices:
            self.table("VERSYM", struct.pack(f"<{count}H", *versions))

    def versions(self):
        names = ["base", *self.library.versions]
        definitions = needs = b""
        for index, name in enumerate(names, 1):
            flags, step = VERSION_BASE * (index == 1), 28 * (index < len(names))
            fields = (1, flags, index, 1, elf_hash(name), 20, step, self.name(name), 0)
            definitions += struct.pack("<4H5I", *fields)
        for file, name in self.needs:
            step = 32 * ((file, name) != self.needs[-1])
            flags, index = VERSION_WEAK * self.library.weak_needs, self.indices[file, name]
            needs += struct.pack("<2H3I", 1, 1, self.name(file), 16, step)
            needs += struct.pack("<I2H2I", elf_hash(name), flags, index, self.name(name), 0)
        if self.library.versions:
            self.table("VERDEF", definitions)
        if needs:
            self.table("VERNEED", needs)

    def relocations(self):
        slots = self.table("PLTGOT", bytes(8 * (3 + len(self.library.imports))))
        tables = {False: b"", True: b""}
        for index, each in enumerate(self.library.imports, 1):
            kind = JUMP_SLOT if each.lazy else GLOB_DAT
            tables[each.lazy] += struct.pack("<QIIQ", slots + 8 * (2 + index), kind, index, 0)
        self.table("RELA", tables[False])
        self.dynamic += [("RELASZ", len(tables[False])), ("RELAENT", 24)]
        if tables[True]:
            self.table("JMPREL", tables[True])
            self.dynamic += [("PLTRELSZ", len(tables[True])), ("PLTREL", DT["RELA"])]

    def file(self):
        library = self.library
        self.dynamic += [("NEEDED", self.name(name)) for name in library.needed]
        self.dynamic += [(tag, self.name(text)) for tag, text in library.strings.items()]
        self.dynamic.append(("FLAGS_1", library.flags_1))
        self.symbols()
        self.versions()
        self.relocations()
        self.table("STRTAB", self.names)
        self.dynamic.append(("STRSZ", len(self.names)))
        entries = b"".join(struct.pack("<QQ", DT[tag], value) for tag, value in self.dynamic)
        start = self.table(None, entries + bytes(16))
        size = len(self.body)
        header = b"\x7fELF\2\1\1" + bytes(9)
        header += struct.pack("<HHIQQQI6H", 3, MACHINE, 1, 0, 64, 0, 0, 64, 56, 3, 0, 0, 0)
        for kind, at, length in [
            (PT_LOAD, 0, size),
            (PT_DYNAMIC, start, size - start),
            (PT_GNU_STACK, 0, 0),
        ]:
            header += struct.pack("<II6Q", kind, READ_WRITE, at, at, at, length, length, 4096)
        return header + self.body[HEADERS_SIZE:]
