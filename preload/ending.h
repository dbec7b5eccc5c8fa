// How processes end: this one's exit status, and the fate of the children that it waits for.
#pragma once

void ending_init(void);
