#include "analyzer/loader/soname.h"

#include <ctype.h>

#include "analyzer/base/list.h"
#include "analyzer/base/path.h"
#include "analyzer/base/text.h"

static size_t stem_length(const char *base)
{
    const char *suffix = strstr(base, ".so");
    return suffix ? (size_t)(suffix - base) : strlen(base);
}

char *soname_stem(const char *path)
{
    return text_copy(path_base(path), stem_length(path_base(path)));
}

bool soname_same_stem(const char *a, const char *b)
{
    size_t length = stem_length(path_base(a));
    return length == stem_length(path_base(b)) && memcmp(path_base(a), path_base(b), length) == 0;
}

const char *soname_release(const char *path)
{
    const char *suffix = strstr(path_base(path), ".so.");
    return suffix && isdigit((unsigned char)suffix[strlen(".so.")]) ? suffix + strlen(".so.") : "";
}

long soname_major(const char *path)
{
    return *soname_release(path) ? strtol(soname_release(path), NULL, 10) : -1;
}

bool soname_is_glibc(const char *path)
{
    static const char *const STEMS[] = {
        "libc",    "libm",    "libdl",     "libpthread",      "librt",
        "libutil", "libmvec", "libresolv", "ld-linux-x86-64", "ld-linux-aarch64"};
    for (size_t i = 0; i < COUNT_OF(STEMS); i++)
        if (soname_same_stem(path, STEMS[i]))
            return true;
    return false;
}

bool soname_is_driver(const char *path)
{
    return soname_same_stem(path, "libcuda");
}

bool soname_is_python_module(const char *path)
{
    return strstr(path_base(path), ".cpython-") || text_ends_with(path, ".abi3.so");
}

bool soname_is_importable(const char *path)
{
    return soname_is_python_module(path) ||
           (text_ends_with(path, ".so") && !text_starts_with(path_base(path), "lib"));
}
