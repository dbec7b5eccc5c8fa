#include "analyzer/render/report.h"

#include "analyzer/base/figure.h"
#include "analyzer/base/strings.h"
#include "analyzer/render/findings.h"
#include "analyzer/render/gpu/report.h"
#include "analyzer/render/processes.h"
#include "analyzer/render/terminal.h"

#define COMMANDS_SHOWN 4

void report_heading_print(FILE *out, const struct report *report)
{
    const struct recording *recording = report->recording;
    if (!recording) {
        terminal_line(out, "Checked %s: %zu file%s", report->subject, report->libraries,
                      plural(report->libraries));
        return;
    }
    terminal_line(out, "Trace %s: %zu process%s, %zu librar%s", report->subject,
                  recording->processes.count, plural_es(recording->processes.count),
                  report->libraries, report->libraries == 1 ? "y" : "ies");
    size_t roots = 0;
    list_each(process, &recording->processes)
        if (!process_starter(*process) && ++roots <= COMMANDS_SHOWN)
            terminal_line(out, "  %s  (%s)", process_command(*process), process_ending(*process));
    if (roots > COMMANDS_SHOWN)
        terminal_line(out, "  and %zu more", roots - COMMANDS_SHOWN);
}

void report_fix_print(FILE *out, const struct report *report)
{
    if (!report->fix)
        return;
    terminal_labelled(out, COLOUR_GREEN, "Fix: %s", report->fix->summary);
    fix_print_lines(out, report->fix, 2);
    fputc('\n', out);
}

static string_list health_notes(const struct report *report)
{
    string_list notes = strings_copy(&report->caveats);
    if (report->recording)
        list_each(note, &report->recording->damage.notes)
            list_push(&notes, *note);
    return notes;
}

string_list report_health(const struct report *report)
{
    string_list notes = health_notes(report);
    if (report->dropped_events)
        list_push(&notes,
                  text_format("%s event%s dropped", figure_count(report->dropped_events).text,
                              report->dropped_events == 1 ? " was" : "s were"));
    return notes;
}

void report_health_print(FILE *out, const struct report *report)
{
    string_list notes = report_health(report);
    if (notes.count)
        terminal_line(out, "%s:", report->recording ? "Trace health" : "Not known");
    else if (report->recording)
        terminal_line(out, "Trace health: nothing was lost.");
    list_each(note, &notes)
        terminal_line(out, "  %s", *note);
    list_free(&notes);
}

void report_print(FILE *out, const struct report *report)
{
    report_heading_print(out, report);
    terminal_line(out, "%s", report_verdict(report));
    gpu_verdict_print(out, report->gpu);
    fputc('\n', out);
    findings_print(out, &report->findings);
    report_fix_print(out, report);
    gpu_report_print(out, report->gpu);
    report_health_print(out, report);
}

json_t *report_json(const struct report *report)
{
    const struct recording *recording = report->recording;
    string_list notes = health_notes(report);
    json_t *health = json_pack("{sb so so}", "truncated", recording && recording->damage.lost_bytes,
                               "dropped_events", json_count(report->dropped_events), "notes",
                               json_texts(&notes));
    list_free(&notes);
    json_t *document =
        json_pack("{so so so so so}", recording ? "trace" : "checked", json_text(report->subject),
                  "verdict", json_text(report_verdict(report)), "findings",
                  findings_json(&report->findings), "fix", fix_json(report->fix), "health", health);
    if (recording)
        json_object_set_new(document, "gpu", gpu_report_json(report->gpu));
    return document;
}
