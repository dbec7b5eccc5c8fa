// What ld.so does differently on each CPU. A sealed trace holds the traced machine's answers, so it
// reads the same on the other CPU.
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "analyzer/base/list.h"

// CPU_CACHE_FLAGS marks this CPU's entries in ld.so.cache. CPU_RESULT_34 is the instruction that
// makes 34 a function's result.
#if defined(__x86_64__)
#define CPU_MACHINE EM_X86_64
#define CPU_INTERPRETER "/lib64/ld-linux-x86-64.so.2"
#define CPU_CACHE_FLAGS 0x0303
#define CPU_RELOCATION(type) R_X86_64_##type
#define CPU_STATIC_TLS_RELOCATION R_X86_64_TPOFF64
#define CPU_RESULT_34 0xb8, 34, 0, 0, 0
#elif defined(__aarch64__)
#define CPU_MACHINE EM_AARCH64
#define CPU_INTERPRETER "/lib/ld-linux-aarch64.so.1"
#define CPU_CACHE_FLAGS 0x0a03
#define CPU_RELOCATION(type) R_AARCH64_##type
#define CPU_STATIC_TLS_RELOCATION R_AARCH64_TLS_TPREL
#define CPU_RESULT_34 0x40, 0x04, 0x80, 0x52
#else
#error "gputrace runs on x86-64 and AArch64 only"
#endif

// The subdirectories that glibc 2.`minor` knows for the CPU that we run on. The lists hold
// constants.
struct cpu_names {
    const char *platform; // $PLATFORM
    string_list hwcaps;   // in the order in which they nest
    string_list levels;   // below glibc-hwcaps/, best first
};

struct cpu_names cpu_names(unsigned minor);
