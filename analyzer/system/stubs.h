// The toolkit's stand-ins for driver libraries, which are only for linking.
#pragma once

#include "analyzer/system/machine.h"

// By its directory or, for a copy of libcuda's that lies elsewhere, by its code.
bool machine_is_stub(struct machine *machine, const char *path);
