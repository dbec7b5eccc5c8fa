#include "analyzer/system/cpu.h"

#if defined(__x86_64__)

#define FIRST_WITH_CPU_PLATFORMS 26
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)

struct cpu_names cpu_names(unsigned minor)
{
    bool is_haswell = HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && HAS("popcnt");
    bool has_avx512 =
        HAS("avx512f") && HAS("avx512cd") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
    bool is_named = minor >= FIRST_WITH_CPU_PLATFORMS && __builtin_cpu_is("intel");
    struct cpu_names names = {.platform = is_named && is_haswell ? "haswell" : "x86_64"};
    if (is_named && has_avx512)
        list_push(&names.hwcaps, "avx512_1");
    if (minor >= FIRST_WITH_CPU_PLATFORMS)
        list_push(&names.hwcaps, "x86_64");
    if (has_avx512)
        list_push(&names.levels, "x86-64-v4");
    if (is_haswell)
        list_push(&names.levels, "x86-64-v3");
    if (HAS("sse4.2") && HAS("ssse3") && HAS("popcnt"))
        list_push(&names.levels, "x86-64-v2");
    return names;
}

#else

#include <sys/auxv.h>

#define FIRST_WITH_ATOMICS 28

struct cpu_names cpu_names(unsigned minor)
{
    struct cpu_names names = {.platform = "aarch64"};
    if (minor >= FIRST_WITH_ATOMICS && getauxval(AT_HWCAP) & HWCAP_ATOMICS)
        list_push(&names.hwcaps, "atomics");
    return names;
}

#endif
