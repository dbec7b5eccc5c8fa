// Reading a trace's journals into its processes.
#pragma once

#include "analyzer/model/recording.h"

// Fills `processes`, in no particular order, and notes what is damaged.
void images_read(struct recording *recording);
