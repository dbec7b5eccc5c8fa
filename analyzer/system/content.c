#include "analyzer/system/content.h"

#include "analyzer/base/text.h"
#include "analyzer/system/disk.h"
#include "analyzer/system/image.h"
#include "analyzer/system/query.h"
#include <ctype.h>
#include <sys/param.h>

#define SOURCE_MAX_BYTES (256 << 10)
// Texts lie before the GPU code, which is most of a large library.
#define SEARCH_MAX_BYTES ((size_t)64 << 20)
#define VERSION_MAX_BYTES 32
#define DIGITS "0123456789"
#define X86_MOV_EAX 0xb8
#define ARM_MOVE_MASK 0x7fe0001f
#define ARM_MOVE_LOW 0x52800000
#define ARM_MOVE_HIGH 0x72a00000
#define ARM_MOVE_SHIFT 5

static void content_probe(struct buffer *out, const char *path, const char *text)
{
    struct mapping file = disk_map(path);
    enum answer answer = ANSWER_UNKNOWN;
    if (file.data)
        answer = memmem(file.data, file.size, text, strlen(text)) ? ANSWER_YES : ANSWER_NO;
    buffer_number(out, answer);
    disk_unmap(&file);
}

enum answer machine_file_holds(struct machine *machine, const char *path, const char *text)
{
    static const struct query QUERY = {QUESTION_CONTENT, content_probe, answer_decode_plain};
    return machine_ask_plain(machine, &QUERY, path, text);
}

static void definition_probe(struct buffer *out, const char *path, const char *start)
{
    char *text = disk_text(path, SOURCE_MAX_BYTES, NULL);
    const char *found = NULL;
    for (char *rest = text, *line; !found && (line = strsep(&rest, "\n"));) {
        char *number = text_starts_with(line, start) ? strpbrk(line + strlen(start), DIGITS) : NULL;
        if (number)
            number[strspn(number, DIGITS ".")] = '\0';
        found = number;
    }
    answer_put_texts(out, &(string_list){.items = &found, .count = found != NULL});
    free(text);
}

const char *machine_definition(struct machine *machine, const char *path, const char *start)
{
    static const struct query QUERY = {QUESTION_DEFINITION, definition_probe, answer_decode_texts};
    const string_list *found = machine_ask_texts(machine, &QUERY, path, start);
    return found->count ? found->items[0] : NULL;
}

static size_t number_length(const struct mapping *file, size_t start)
{
    size_t end = start;
    while (end < file->size && end - start < VERSION_MAX_BYTES &&
           (isdigit(file->data[end]) || (end > start && file->data[end] == '.')))
        end++;
    return end - start;
}

static void number_probe(struct buffer *out, const char *path, const char *text)
{
    struct mapping file = disk_map(path);
    size_t size = MIN(file.size, SEARCH_MAX_BYTES);
    char *number = NULL;
    for (size_t at = 0; !number && at < size;) {
        const uint8_t *found = memmem(file.data + at, size - at, text, strlen(text));
        at = found ? (size_t)(found - file.data) + strlen(text) : size;
        if (found && number_length(&file, at))
            number = text_copy((const char *)file.data + at, number_length(&file, at));
    }
    answer_put_texts(out, &(string_list){.items = (const char **)&number, .count = number != NULL});
    free(number);
    disk_unmap(&file);
}

const char *machine_number_after(struct machine *machine, const char *path, const char *text)
{
    static const struct query QUERY = {QUESTION_NUMBER_AFTER, number_probe, answer_decode_texts};
    const string_list *found = machine_ask_texts(machine, &QUERY, path, text);
    return found->count ? found->items[0] : NULL;
}

// The table does not say where it ends, but what follows it soon has a name that is out of bounds.
static uint64_t function_offset(const struct image *image, const char *function)
{
    struct mapping table = image_table(image, DT_SYMTAB);
    Elf64_Sym symbol;
    for (uint64_t at = 0; MAPPING_READ(&table, at, &symbol) && image_string(image, symbol.st_name);
         at += sizeof symbol) {
        if (!symbol.st_shndx || !text_equal(image_string(image, symbol.st_name), function))
            continue;
        list_each(segment, &image->segments)
            if (segment->p_type == PT_LOAD &&
                symbol.st_value - segment->p_vaddr < segment->p_filesz)
                return symbol.st_value - segment->p_vaddr + segment->p_offset;
    }
    return 0;
}

static uint64_t code_skip(const struct mapping *file, uint64_t at, const char *code)
{
    const void *bytes = mapping_at(file, at, strlen(code));
    return bytes && memcmp(bytes, code, strlen(code)) == 0 ? at + strlen(code) : at;
}

// [endbr64] [push %rbp; mov %rsp,%rbp] mov $N,%eax [pop %rbp] ret
static uint32_t x86_constant(const struct mapping *file, uint64_t at)
{
    at = code_skip(file, code_skip(file, at, "\xf3\x0f\x1e\xfa"), "\x55\x48\x89\xe5");
    uint8_t operation;
    uint32_t number;
    if (!MAPPING_READ(file, at, &operation) || operation != X86_MOV_EAX ||
        !MAPPING_READ(file, at + 1, &number))
        return 0;
    at = code_skip(file, at + 1 + sizeof number, "\x5d");
    return code_skip(file, at, "\xc3") != at ? number : 0;
}

// Takes the instruction if it is this move into w0 or x0, and gives its 16 bits.
static uint32_t arm_move_take(const struct mapping *file, uint64_t *at, uint32_t move)
{
    uint32_t word;
    if (!MAPPING_READ(file, *at, &word) || (word & ARM_MOVE_MASK) != move)
        return 0;
    *at += sizeof word;
    return (uint16_t)(word >> ARM_MOVE_SHIFT);
}

// [bti c] mov w0,#N [movk w0,#M,lsl 16] ret
static uint32_t arm_constant(const struct mapping *file, uint64_t at)
{
    at = code_skip(file, at, "\x5f\x24\x03\xd5");
    uint32_t number = arm_move_take(file, &at, ARM_MOVE_LOW);
    number |= arm_move_take(file, &at, ARM_MOVE_HIGH) << 16;
    return code_skip(file, at, "\xc0\x03\x5f\xd6") != at ? number : 0;
}

static void constant_probe(struct buffer *out, const char *path, const char *function)
{
    struct image image;
    image_open(&image, path);
    bool is_arm = image.header.e_machine == EM_AARCH64;
    bool is_readable = image.state == ELF_SOUND && (is_arm || image.header.e_machine == EM_X86_64);
    uint64_t offset = is_readable ? function_offset(&image, function) : 0;
    buffer_number(out, offset ? (is_arm ? arm_constant : x86_constant)(&image.file, offset) : 0);
    image_close(&image);
}

static void *constant_decode(struct cursor *in)
{
    uint64_t number = cursor_number(in);
    return memory_copy(&number, sizeof number);
}

uint64_t machine_constant(struct machine *machine, const char *path, const char *function)
{
    static const struct query QUERY = {QUESTION_CONSTANT, constant_probe, constant_decode};
    const uint64_t *number = machine_ask(machine, &QUERY, path, function);
    return number ? *number : 0;
}

static bool region_holds(const struct mapping *region, const char *text)
{
    return region->data && memmem(region->data, region->size, text, strlen(text));
}

// NumPy's import_array() leaves its message in a library, and the name of the module that it opens.
static void numpy_probe(struct buffer *out, const char *path, const char *unused)
{
    (void)unused;
    struct mapping file = disk_map(path);
    struct mapping names = image_section(&file, ".dynstr");
    struct mapping texts = region_holds(&names, "PyCapsule_GetPointer")
                               ? image_section(&file, ".rodata")
                               : (struct mapping){0};
    uint64_t major = 0;
    if (region_holds(&texts, "module compiled against ABI version 0x%x but this version of numpy"))
        major = region_holds(&texts, "numpy._core._multiarray_umath") ? 2 : 1;
    buffer_number(out, major);
    disk_unmap(&file);
}

uint64_t machine_numpy_major(struct machine *machine, const char *path)
{
    static const struct query QUERY = {QUESTION_NUMPY, numpy_probe, constant_decode};
    const uint64_t *major = machine_ask(machine, &QUERY, path, "");
    return major ? *major : 0;
}
