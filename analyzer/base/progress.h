// One line on stderr that says how far slow work has come. Only a terminal gets it.
#pragma once

__attribute__((format(printf, 1, 2))) void progress_show(const char *format, ...);
void progress_clear(void);
