// Reading dlerror's text. It names only the first problem, but it is what really happened.
#pragma once

#include "analyzer/loader/linker.h"

struct problem message_parse(const char *message);
// Whether the model's problem is the one that the message tells of.
bool message_matches(const struct problem *told, const struct problem *modelled);
