// Building a text file into the program.
#pragma once

// Defines `name` as the file's content and a NUL. The build must list the file in OBJECT_DEPENDS.
#define EMBED_TEXT(name, path)                                                              \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden"))) // NOLINT(bugprone-macro-*)
