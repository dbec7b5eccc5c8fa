// observe [FLAGS CALLER NAME]...
// Makes those dlopen calls and prints what the real loader did, as predict.c prints what the model
// expects. CALLER is "" for this program, or a loaded library that was built from this file too.
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The result goes through memory, so that the call is no jump and this file is the caller.
void open_from_here(const char *name, int flags, void **handle)
{
    *handle = dlopen(name, flags);
}

static uintptr_t table_of(const struct link_map *map, int64_t tag)
{
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

static void bindings_print(const struct link_map *map)
{
    const Elf64_Rela *relocations = (const void *)table_of(map, DT_RELA);
    const Elf64_Sym *symbols = (const void *)table_of(map, DT_SYMTAB);
    const char *names = (const void *)table_of(map, DT_STRTAB);
    if (!relocations || !symbols || !names)
        return;
    for (size_t i = 0; i < table_of(map, DT_RELASZ) / sizeof *relocations; i++) {
        const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        if (strncmp(name, "sym", strlen("sym")) != 0)
            continue;
        Dl_info provider;
        bool is_bound = dladdr(*(void **)(map->l_addr + relocations[i].r_offset), &provider);
        printf("bound %s %s %s\n", name, map->l_name, is_bound ? provider.dli_fname : "/");
    }
}

// Prints the objects after `last`, and returns the new last one.
static const struct link_map *objects_print(const struct link_map *last)
{
    puts("loaded");
    while (last->l_next) {
        last = last->l_next;
        if (*last->l_name && !strstr(last->l_name, "vdso") && !strstr(last->l_name, "ld-linux")) {
            printf("object %s\n", last->l_name);
            bindings_print(last);
        }
    }
    return last;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    const struct link_map *last = objects_print(_r_debug.r_map);
    for (int i = 1; i + 2 < argc; i += 3) {
        __typeof__(open_from_here) *open = open_from_here;
        if (*argv[i + 1])
            open = dlsym(dlopen(argv[i + 1], RTLD_LAZY | RTLD_NOLOAD), "open_from_here");
        void *handle;
        open(argv[i + 2], (int)strtol(argv[i], NULL, 10), &handle);
        if (handle)
            last = objects_print(last);
        else
            printf("failed\nmessage %s\n", dlerror());
    }
    return 0;
}
