#include "analyzer/system/stubs.h"

#include "analyzer/base/path.h"
#include "analyzer/base/text.h"
#include "analyzer/system/cpu.h"
#include "analyzer/system/disk.h"
#include "analyzer/system/files.h"
#include "analyzer/system/query.h"

// The driver has tens of megabytes. The stub is hundreds of functions that all return 34.
#define STUB_MAX_BYTES (1 << 20)
#define STUB_LEAST_FUNCTIONS 100

static void stub_probe(struct buffer *out, const char *path, const char *unused)
{
    static const uint8_t RESULT_IS_34[] = {CPU_RESULT_34};
    (void)unused;
    struct mapping file = disk_map(path);
    size_t count = 0;
    for (size_t at = 0; file.size <= STUB_MAX_BYTES && at + sizeof RESULT_IS_34 <= file.size; at++)
        count += memcmp(file.data + at, RESULT_IS_34, sizeof RESULT_IS_34) == 0;
    disk_unmap(&file);
    buffer_number(out, count >= STUB_LEAST_FUNCTIONS ? ANSWER_YES : ANSWER_NO);
}

bool machine_is_stub(struct machine *machine, const char *path)
{
    static const struct query QUERY = {QUESTION_STUB, stub_probe, answer_decode_plain};
    const char *real = machine_file(machine, path)->real;
    return strstr(real ? real : path, "/stubs/") ||
           (text_starts_with(path_base(path), "libcuda.so") &&
            machine_ask_plain(machine, &QUERY, path, "") == ANSWER_YES);
}
