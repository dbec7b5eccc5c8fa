#include "analyzer/checks/catalogue.h"

#include "analyzer/base/text.h"

#define HEADING "\n### `"

__asm__(".pushsection .rodata\n"
        "findings_page: .incbin \"" FINDINGS_PAGE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char findings_page[] __attribute__((visibility("hidden")));

string_list catalogue_codes(void)
{
    string_list codes = {0};
    for (const char *at = findings_page; (at = strstr(at, HEADING));) {
        at += strlen(HEADING);
        list_push(&codes, text_copy(at, strcspn(at, "`")));
    }
    return codes;
}

char *catalogue_entry(const char *code)
{
    char *heading = text_format(HEADING "%s`\n", code);
    const char *start = strstr(findings_page, heading);
    if (start)
        start += strlen(heading);
    free(heading);
    if (!start)
        return NULL;
    start += strspn(start, "\n");
    const char *end = strstr(start, "\n##");
    return text_copy(start, end ? (size_t)(end - start) : strlen(start));
}
