// Tables as RFC 4180 text, a file for each.
#include <inttypes.h>

#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/render/export/export.h"
#include "analyzer/render/export/tables.h"

// A spreadsheet runs what begins with one of these, even in quotes. The apostrophe, which makes it
// text, is among them so that removing one always gives the original.
#define FORMULA_OPENINGS "=+-@'"

static void text_print(FILE *out, const char *text)
{
    char first = text[strspn(text, " ")];
    fputs_unlocked(first && strchr(FORMULA_OPENINGS, first) ? "\"'" : "\"", out);
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1)
        fprintf(out, "%.*s\"\"", (int)(quote - text), text);
    fputs_unlocked(text, out);
    putc_unlocked('"', out);
}

static void row_print(enum table_id table, const struct cell *cells, size_t count, void *context)
{
    FILE *out = ((FILE **)context)[table];
    for (size_t i = 0; i < count; i++) {
        if (cells[i].type == CELL_NUMBER)
            fprintf(out, "%" PRId64, cells[i].number);
        else if (cells[i].type == CELL_TEXT)
            text_print(out, cells[i].text);
        putc_unlocked(i + 1 < count ? ',' : '\n', out);
    }
}

static void heading_print(FILE *out, const struct table_form *form)
{
    string_list names = strings_words(form->columns, " $");
    char *line = strings_join(&names, ",");
    fprintf(out, "%s\n", line);
    free(line);
    strings_free(&names);
}

bool export_csv(struct export_job *job)
{
    FILE *streams[TABLE_COUNT];
    struct table_sink sink = {row_print, streams, job->table};
    if (!job->table && !job->into_directory)
        sink.only = &TABLE_FORMS[TABLE_KERNELS];
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        if (!sink_wants(&sink, table))
            continue;
        const struct table_form *form = &TABLE_FORMS[table];
        const struct output *output = export_open(
            job, job->into_directory ? path_join(job->path, text_format("%s.csv", form->name))
                                     : job->path);
        if (!output)
            return false;
        heading_print(streams[table] = output->stream, form);
    }
    tables_stream(job->report, &sink);
    return true;
}
