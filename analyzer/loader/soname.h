// What a library's file name says about it. Strings returned are newly allocated.
#pragma once

#include <stdbool.h>

// "libcublas" for /lib/libcublas.so.12.4
char *soname_stem(const char *path);
bool soname_same_stem(const char *a, const char *b);
// "12.4" for that, within `path`; "" if there is no number.
const char *soname_release(const char *path);
// 12 for that; -1 if there is none.
long soname_major(const char *path);
// Whether it is one of the libraries that must come from the same glibc as ld.so.
bool soname_is_glibc(const char *path);
bool soname_is_driver(const char *path);
bool soname_is_python_module(const char *path);
// The same for a file in a Python package, where a plain NAME.so is one too.
bool soname_is_importable(const char *path);
