#include "preload/cuda/session.h"

#include "preload/arch/arch.h"
#include "preload/cuda/imports.h"

void session_after_fork(void)
{
}
void session_end(void)
{
}
void imports_hook(void)
{
}
bool imports_may_substitute(const char *symbol)
{
    return symbol[0] == 'c' && symbol[1] == 'u';
}
void *imports_substitute(const char *symbol, void *address, const void *caller)
{
    (void)symbol, (void)caller;
    return address;
}
uint64_t thunk_called(unsigned index, const struct arguments *arguments)
{
    return arguments->integer[index];
}
