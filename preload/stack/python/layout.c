#include "preload/stack/python/layout.h"

#include <stdlib.h>
#include <string.h>

#define FRAMES_AS_OBJECTS                                                          \
    .current_frame = 24, .frame_previous = 24, .frame_code = 32, .code_file = 104, \
    .code_name = 112, .code_first_line = 40, .code_lines = 120, .ascii_data = 48,  \
    .compact_data = 72

#define FRAMES_IN_CHUNKS                                                                   \
    .lines = LINES_LOCATIONS, .frame_instruction = 56, .code_file = 112, .code_name = 120, \
    .code_lines = 136

#define SINCE_3_12                                                                 \
    FRAMES_IN_CHUNKS, .frame_code = 0, .frame_previous = 8, .code_first_line = 68, \
                      .code_version = 92, .ascii_data = 40, .compact_data = 56

static const struct python_layout layouts[] = {
    {.minor = 8, FRAMES_AS_OBJECTS, .lines = LINES_LNOTAB, .frame_instruction = 104},
    {.minor = 9, FRAMES_AS_OBJECTS, .lines = LINES_LNOTAB, .frame_instruction = 104},
    {.minor = 10,
     FRAMES_AS_OBJECTS,
     .lines = LINES_RANGES,
     .frame_instruction = 96,
     .instruction_shift = 1},
    {.minor = 11,
     FRAMES_IN_CHUNKS,
     .thread_cframe = 56,
     .current_frame = 8,
     .frame_previous = 48,
     .frame_code = 32,
     .code_first_line = 72,
     .code_first_traceable = 168,
     .code_instructions = 184,
     .ascii_data = 48,
     .compact_data = 72},
    {.minor = 12,
     SINCE_3_12,
     .thread_cframe = 56,
     .current_frame = 0,
     .frame_owner = 70,
     .code_first_traceable = 176,
     .code_instructions = 192},
    {.minor = 13,
     SINCE_3_12,
     .current_frame = 72,
     .frame_owner = 70,
     .code_first_traceable = 184,
     .code_instructions = 200},
    {.minor = 14,
     SINCE_3_12,
     .current_frame = 72,
     .frame_owner = 74,
     .code_first_traceable = 192,
     .code_instructions = 208},
};

const struct python_layout *layout_for_version(const char *version)
{
    if (strncmp(version, "3.", 2) != 0)
        return NULL;
    char *rest;
    unsigned long minor = strtoul(version + 2, &rest, 10);
    // Layouts are frozen at the first release candidate.
    rest += strspn(rest, ".0123456789");
    if (*rest == 'a' || *rest == 'b')
        return NULL;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}
