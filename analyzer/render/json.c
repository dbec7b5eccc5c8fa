#include "analyzer/render/json.h"

#include "analyzer/base/utf8.h"

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    char *valid = utf8_escape(text, false);
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

json_t *json_texts(const string_list *texts)
{
    json_t *array = json_array();
    list_each(text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

json_t *json_count(uint64_t count)
{
    return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

void json_print(FILE *out, json_t *document)
{
    // As ASCII, so that no traced character steers a terminal.
    json_dumpf(document, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    fputc('\n', out);
    json_decref(document);
}
