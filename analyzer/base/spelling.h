// Guessing what a mistyped word was meant to be.
#pragma once

#include "analyzer/base/list.h"

// The known word that is a slip or two away from `word`, or that begins with it; else NULL.
const char *spelling_nearest(const string_list *known, const char *word);
