#include "analyzer/render/gpu/why.h"

#include <inttypes.h>

#include "analyzer/base/figure.h"
#include "analyzer/base/strings.h"
#include "analyzer/base/units.h"
#include "analyzer/base/utf8.h"
#include "analyzer/gpu/occupancy.h"
#include "analyzer/render/gpu/kernels.h"
#include "analyzer/render/table.h"
#include "analyzer/render/terminal.h"
#include "analyzer/system/packages.h"

#define CALLERS_SHOWN 5
#define SHAPES_SHOWN 8
#define FRAMES_SHOWN 12
#define NAME_SHOWN_BYTES 400
#define MEDIAN 0.5

// Innermost first. `brief` leaves out the framework's frames, but for the one that made the call.
static string_list stack_lines(const struct site *site, bool brief)
{
    string_list lines = {0};
    for (const struct python_frame *frame = site->python_frame; frame; frame = frame->caller)
        if (!brief || !lines.count || !python_frame_is_framework(frame))
            list_push(&lines,
                      text_format("%s:%u in %s", frame->file, frame->line, frame->function));
    const struct native_frame *first = site->python_frame ? NULL : site_first_native_frame(site);
    if (!first)
        return lines;
    list_each(frame, &site->native_stack->frames) {
        if (frame < first || !frame->object || (brief && native_frame_is_plumbing(site, frame)))
            continue;
        const char *function = native_frame_function(site->process, frame);
        list_push(&lines,
                  text_format("%s+0x%" PRIx64 "%s%s",
                              object_tidy_path(site->process, frame->object), frame->offset - 1,
                              function ? " in " : "", function ? function : ""));
    }
    return lines;
}

static bool function_is_unique(const struct gpu_summary *summary, const struct kernel *kernel,
                               const char *function)
{
    list_each(other, &summary->kernels)
        if (*other != kernel && strstr((*other)->name, function))
            return false;
    return true;
}

// Profiles one launch after warm-up.
static char *ncu_command(const struct gpu_summary *summary, const struct kernel *kernel)
{
    char *plain = text_equal(kernel->name, kernel->mangled) ? text_format("%s", kernel->name)
                                                            : function_plain_name(kernel->name);
    const char *function = strrchr(plain, ':') ? strrchr(plain, ':') + 1 : plain;
    bool is_unique = function_is_unique(summary, kernel, function);
    char *name = shell_quote(is_unique ? function : kernel->mangled);
    const struct process *root = kernel->process;
    while (process_starter(root))
        root = process_starter(root);
    char *program = shell_line(&root->arguments);
    const struct site_group *group = &kernel->group;
    uint64_t skipped = group->steady.count
                           ? (group->all.count - group->steady.count) / summary->processes.count
                           : 0;
    char *command =
        text_format("ncu --set full --target-processes all %s--kernel-name %s "
                    "--launch-skip %" PRIu64 " --launch-count 1 %s",
                    is_unique ? "" : "--kernel-name-base mangled ", name, skipped, program);
    free(program);
    free(name);
    free(plain);
    return command;
}

static char *library_package(const struct kernel *kernel)
{
    return kernel->library
               ? package_label(machine_package(kernel->process->machine, kernel->library))
               : NULL;
}

static void origin_print(FILE *out, const struct kernel *kernel)
{
    const struct kernel_code *code = kernel->code;
    if (!kernel->library) {
        terminal_line(out, "  code      from an unknown file");
        return;
    }
    char *package = library_package(kernel);
    terminal_line(out, "  code      %s %s%s%s%s",
                  code->origin == CODE_IN_MEMORY ? "compiled or unpacked at run time by" : "from",
                  kernel->library, package ? "  (" : "", package ? package : "",
                  package ? ")" : "");
    free(package);
    if (code->machine_architecture)
        terminal_line(out, "  built     for sm_%u, from the PTX of compute_%u",
                      code->machine_architecture, code->ptx_architecture);
}

static void callers_print(FILE *out, const struct kernel *kernel)
{
    group_list callers = sites_group(&kernel->group.sites, BY_LINE_AND_OPERATION);
    terminal_line(out, "Launched at:");
    for (size_t i = 0; i < MIN(callers.count, CALLERS_SHOWN); i++) {
        const struct site_group *caller = callers.items[i];
        char *total = group_total_label(caller);
        terminal_line(out, "  %s: %s time%s%s%s%s", caller->label,
                      figure_count(caller->all.count).text, plural(caller->all.count),
                      caller->all.timed ? ", " : "", caller->all.timed ? total : "",
                      caller->sites.items[0]->in_graph ? ", replayed in a graph" : "");
        free(total);
        string_list lines = stack_lines(caller->sites.items[0], true);
        for (size_t line = 0; line < MIN(lines.count, FRAMES_SHOWN); line++)
            terminal_line(out, "      %s", lines.items[line]);
        strings_free(&lines);
    }
    if (callers.count > CALLERS_SHOWN)
        terminal_line(out, "  and %zu more", callers.count - CALLERS_SHOWN);
    groups_free(&callers);
}

static void shape_add(struct table *table, const struct site_group *shape)
{
    const struct site *site = shape->sites.items[0];
    uint64_t shared_bytes = (uint64_t)site->static_shared_bytes + site->shape.dynamic_shared_bytes;
    table_cell(table, "%s", shape->label);
    table_cell(table, "%s", figure_count(shape->all.count).text);
    table_cell(table, "%s",
               shape->all.timed
                   ? figure_duration(histogram_quantile(&shape->durations, MEDIAN)).text
                   : "");
    table_cell(table, "%s", site->registers ? figure_count(site->registers).text : "");
    table_cell(table, "%s", shared_bytes ? figure_bytes(shared_bytes).text : "");
    struct occupancy occupancy = site_occupancy(site);
    table_cell(table, "%s", occupancy.limiter ? figure_share(occupancy.share).text : "");
    table_cell(table, "%s", occupancy.limiter ? occupancy.limiter : "");
    table_cell(table, "%s", occupancy.limiter ? text_format("%.3g", occupancy.waves) : "");
}

static void shapes_print(FILE *out, const struct kernel *kernel)
{
    group_list shapes = sites_group(&kernel->group.sites, BY_SHAPE);
    terminal_line(out, "Shapes:");
    struct table table = {.alignment = "lrrrrrlr", .indent = 2};
    table_heading(&table, "shape count median registers shared occupancy limited_by waves");
    for (size_t i = 0; i < MIN(shapes.count, SHAPES_SHOWN); i++)
        shape_add(&table, shapes.items[i]);
    table_print(out, &table);
    if (shapes.count > SHAPES_SHOWN)
        terminal_line(out, "  and %zu more", shapes.count - SHAPES_SHOWN);
    groups_free(&shapes);
}

void kernel_why_print(FILE *out, const struct gpu_summary *summary, const struct kernel *kernel)
{
    const struct site_group *group = &kernel->group;
    terminal_line(out, "Kernel %s: %s launch%s", kernel->short_name,
                  figure_count(group->all.count).text, plural_es(group->all.count));
    char *name = utf8_shorten(kernel->name, NAME_SHOWN_BYTES);
    if (!text_equal(kernel->name, kernel->short_name))
        terminal_line(out, "  name      %s%s", name,
                      text_equal(name, kernel->name) ? "" : " (--json has it all)");
    free(name);
    char *total = group_total_label(group);
    if (group->all.timed)
        terminal_line(out, "  time      %s, %s of all kernels'; from %s to %s, median %s", total,
                      figure_share(ratio(group->total_ns, summary->kernel_ns)).text,
                      figure_duration(group->durations.min_ns).text,
                      figure_duration(group->durations.max_ns).text,
                      figure_duration(histogram_quantile(&group->durations, MEDIAN)).text);
    free(total);
    origin_print(out, kernel);
    fputc('\n', out);
    callers_print(out, kernel);
    fputc('\n', out);
    shapes_print(out, kernel);
    // ncu replays a kernel alone, and a collective then waits for ever.
    if (kernel->category == CATEGORY_COMMUNICATION)
        return;
    char *command = ncu_command(summary, kernel);
    fputc('\n', out);
    terminal_line(out,
                  "For what limits it inside, such as memory or arithmetic, run Nsight Compute:");
    terminal_unbroken(out, "  %s", command);
    free(command);
}

static json_t *callers_json(const struct gpu_summary *summary, const struct kernel *kernel)
{
    json_t *array = json_array();
    group_list callers = sites_group(&kernel->group.sites, BY_LINE_AND_OPERATION);
    list_each(caller, &callers) {
        struct site *site = (*caller)->sites.items[0];
        string_list lines = stack_lines(site, false);
        json_t *object = place_json(group_json(summary, *caller), site_place(site));
        json_object_set_new(object, "operation", json_text(site_operation(site)));
        json_object_set_new(object, "stack", json_texts(&lines));
        json_array_append_new(array, object);
        strings_free(&lines);
    }
    groups_free(&callers);
    return array;
}

static json_t *shapes_json(const struct gpu_summary *summary, const struct kernel *kernel)
{
    json_t *array = json_array();
    group_list shapes = sites_group(&kernel->group.sites, BY_SHAPE);
    list_each(shape, &shapes) {
        const struct site *site = (*shape)->sites.items[0];
        struct occupancy occupancy = site_occupancy(site);
        json_t *object = shape_json(&site->shape);
        json_object_update_new(object, group_json(summary, *shape));
        json_object_update_new(
            object,
            json_pack("{so so so so so}", "registers", json_count(site->registers),
                      "static_shared_bytes", json_count(site->static_shared_bytes), "occupancy",
                      occupancy.limiter ? json_real(occupancy.share) : json_null(), "limiter",
                      json_text(occupancy.limiter), "waves",
                      occupancy.limiter ? json_real(occupancy.waves) : json_null()));
        json_array_append_new(array, object);
    }
    groups_free(&shapes);
    return array;
}

json_t *kernel_why_json(const struct gpu_summary *summary, const struct kernel *kernel)
{
    uint32_t architecture = kernel->code ? kernel->code->machine_architecture : 0;
    char *package = library_package(kernel);
    char *command =
        kernel->category == CATEGORY_COMMUNICATION ? NULL : ncu_command(summary, kernel);
    json_t *object = kernel_json(summary, kernel);
    json_object_update_new(
        object, json_pack("{so so so so so}", "package", json_text(package), "architecture",
                          architecture ? json_count(architecture) : json_null(), "callers",
                          callers_json(summary, kernel), "shapes", shapes_json(summary, kernel),
                          "ncu", json_text(command)));
    free(package);
    free(command);
    return object;
}
