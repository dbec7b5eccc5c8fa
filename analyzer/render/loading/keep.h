// A fix as the lines that make it last: in a shell, a batch script, a conda environment, an image.
#pragma once

#include <stdio.h>

#include "analyzer/fix/fix.h"

void keep_print(FILE *out, const struct fix *fix);
