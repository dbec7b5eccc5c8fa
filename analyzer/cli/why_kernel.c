#include "analyzer/cli/why_kernel.h"

#include "analyzer/base/text.h"
#include "analyzer/render/gpu_report.h"
#include "analyzer/render/gpu_why.h"
#include "analyzer/render/terminal.h"

#define OTHERS_SHOWN 10

static kernel_list kernels_matching(const struct gpu_summary *summary, const char *name)
{
    kernel_list matches = {0};
    list_each(kernel, &summary->kernels)
        if (text_equal((*kernel)->short_name, name))
            list_push(&matches, *kernel);
    if (matches.count)
        return matches;
    list_each(kernel, &summary->kernels)
        if (gpu_filter_matches_name(&(struct gpu_filter){.name = name}, (*kernel)->mangled))
            list_push(&matches, *kernel);
    return matches;
}

static void matches_print(const struct gpu_summary *summary, const kernel_list *matches)
{
    terminal_line(stdout, "Trace %s", summary->recording->trace.path);
    kernel_why_print(stdout, summary, matches->items[0]);
    if (matches->count > 1) {
        putchar('\n');
        terminal_line(stdout,
                      "That is the hottest of %zu kernels that match. Next come:", matches->count);
    }
    for (size_t i = 1; i < matches->count && i <= OTHERS_SHOWN; i++)
        terminal_line(stdout, "  %s", matches->items[i]->short_name);
    gpu_caveats_print(stdout, summary);
}

bool why_kernel(struct recording *recording, const char *name, bool as_json)
{
    const struct gpu_summary *summary = gpu_summarize(recording, NULL);
    kernel_list matches = kernels_matching(summary, name);
    if (!matches.count)
        return false;
    if (as_json) {
        json_t *document = gpu_document_json(summary);
        json_t *kernels = json_array();
        list_each(kernel, &matches)
            json_array_append_new(kernels, kernel_why_json(summary, *kernel));
        json_object_set_new(document, "kernels", kernels);
        json_print(stdout, document);
    } else {
        matches_print(summary, &matches);
    }
    list_free(&matches);
    return true;
}
