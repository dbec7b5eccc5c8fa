// A recording of one running process that nobody traced: its mapped files, and none of its calls.
#pragma once

#include "analyzer/model/recording.h"

// `deleted` gets the libraries whose files have been replaced or removed since.
bool snapshot_take(unsigned long pid, struct recording *recording, string_list *deleted,
                   struct error *err);
