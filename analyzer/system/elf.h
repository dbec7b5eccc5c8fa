// What a program or library on the disk asks of the loader.
#pragma once

#include "analyzer/system/linkage.h"
#include "analyzer/system/machine.h"

// Stored in seals: add at the end.
enum elf_state {
    ELF_SOUND,
    ELF_EMPTY, // or not a regular file
    ELF_LFS_POINTER,
    ELF_NOT_ELF,
    ELF_CUT_SHORT,
    ELF_MALFORMED,
    ELF_OTHER_CLASS,
    ELF_OTHER_CPU,
    ELF_LINKER_SCRIPT,
    ELF_STATE_COUNT,
};

struct elf_file {
    enum elf_state state;
    unsigned cpu; // e_machine
    // The rest is zeros unless the file is sound.
    bool is_dynamic;
    bool is_program; // so that it cannot be loaded as a library
    bool binds_now;
    bool needs_executable_stack;
    uint64_t static_tls_bytes; // what it takes of the loader's reserve, if it is loaded late
    uint64_t mapped_bytes;
    const char *interpreter; // may be NULL
    struct linkage linkage;  // without the build id
};

// NULL if unknown.
const struct elf_file *machine_elf(struct machine *machine, const char *path);
// The files named *.so or *.so.* under a directory, sorted: at most 5,000, 8 levels deep.
const string_list *machine_libraries(struct machine *machine, const char *directory);
