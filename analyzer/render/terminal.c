#include "analyzer/render/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "analyzer/base/strings.h"
#include "analyzer/base/utf8.h"
#include "analyzer/render/wrap.h"

#define HAND_WRAPPED_COLUMNS 100

static bool takes_colour(FILE *out)
{
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && !text_equal(getenv("TERM"), "dumb") && isatty(fileno(out));
}

__attribute__((format(printf, 4, 0))) static void
line_print(FILE *out, const char *colour, size_t width, const char *format, va_list arguments)
{
    char *line = text_vformat(format, arguments);
    char *escaped = utf8_escape(line, true);
    char *wrapped = wrap_line(escaped, width);
    size_t label = strcspn(wrapped, ":");
    if (colour && takes_colour(out))
        fprintf(out, "\033[%sm%.*s\033[0m%s\n", colour, (int)label, wrapped, wrapped + label);
    else
        fprintf(out, "%s\n", wrapped);
    free(wrapped);
    free(escaped);
    free(line);
}

void terminal_line(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    line_print(out, NULL, terminal_width(out), format, arguments);
    va_end(arguments);
}

void terminal_labelled(FILE *out, const char *colour, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    line_print(out, colour, terminal_width(out), format, arguments);
    va_end(arguments);
}

void terminal_unbroken(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    line_print(out, NULL, 0, format, arguments);
    va_end(arguments);
}

void terminal_page(FILE *out, const char *text)
{
    unsigned width = terminal_width(out);
    if (!width || width >= HAND_WRAPPED_COLUMNS) {
        fputs(text, out);
        return;
    }
    char *joined = wrap_undo(text);
    string_list lines = strings_split(joined, "\n");
    list_each(line, &lines)
        if (**line || line != &lines.items[lines.count - 1])
            terminal_line(out, "%s", *line);
    strings_free(&lines);
    free(joined);
}

unsigned terminal_width(FILE *out)
{
    struct winsize size;
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

struct figure figure_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = {{0}};
    char *out = figure.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

// Three significant digits, in the first of the four units in which the value is below 1,000.
static struct figure figure_scaled(uint64_t amount, double step, const char *const units[4])
{
    double value = (double)amount;
    int unit = 0;
    for (; unit < 3 && value >= 999.5; unit++)
        value /= step;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, units[unit]);
    return figure;
}

struct figure figure_duration(uint64_t ns)
{
    return figure_scaled(ns, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

struct figure figure_age(uint64_t ns)
{
    double seconds = (double)ns / 1e9;
    struct figure figure = figure_duration(ns);
    if (seconds >= 2 * 3600)
        snprintf(figure.text, sizeof figure.text, "%.1f h", seconds / 3600);
    else if (seconds >= 5 * 60)
        snprintf(figure.text, sizeof figure.text, "%.0f min", seconds / 60);
    else if (seconds >= 2)
        snprintf(figure.text, sizeof figure.text, "%.0f s", seconds);
    return figure;
}

struct figure figure_bytes(uint64_t bytes)
{
    return figure_scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"});
}

struct figure figure_share(double fraction)
{
    struct figure figure;
    double percent = 100 * fraction;
    bool is_small = percent > -9.95 && percent < 9.95 && percent != 0;
    snprintf(figure.text, sizeof figure.text, "%.*f%%", is_small, percent);
    return figure;
}
