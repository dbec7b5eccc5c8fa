// Where each version of CPython keeps what a stack is made of, in an ordinary 64-bit build.
// tests/python/programs/check_layout.c holds these numbers against that version's headers.
#pragma once

#include <stdint.h>

#include "preload/stack/python/lines.h"

// The same in every version.
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16, // of a str or a bytes
    BYTES_DATA = 32,
    STRING_HASH = 24,
    STRING_STATE = 32,
    TYPE_NAME = 24,
    TYPE_FLAGS = 168,
    THREAD_NEXT = 8,
};

#define TYPE_IS_READY (1U << 12)
#define STRING_WIDTH(state) ((state) >> 2 & 7)
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40
// Owners from this one on mark where C entered the interpreter. Their frames run no Python.
#define OWNER_FIRST_INTERNAL 3

// Offsets in bytes. Those marked "if any" are 0 in a version without the field.
struct python_layout {
    uint8_t minor;
    enum line_format lines;
    uint8_t thread_cframe; // if any
    uint8_t current_frame; // in the cframe if there is one, else in the thread state
    uint8_t frame_previous;
    uint8_t frame_code;
    uint8_t frame_instruction; // a pointer if there is code_instructions, else an int
    uint8_t frame_owner;       // if any
    uint8_t instruction_shift; // turns that int into bytes
    uint8_t code_file;
    uint8_t code_name;
    uint8_t code_first_line;
    uint8_t code_lines;
    uint8_t code_version;         // if any
    uint8_t code_first_traceable; // if any
    uint8_t code_instructions;    // if any
    uint8_t ascii_data;
    uint8_t compact_data; // a string that is not compact has a pointer there
};

// For what Py_GetVersion returns. NULL for an unknown version, an alpha or a beta.
const struct python_layout *layout_for_version(const char *version);
