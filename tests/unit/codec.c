// format/codec.c: what is written reads back, and what is damaged is refused.
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "format/codec.h"

static void numbers_read_back_at_every_width(void **state)
{
    (void)state;
    struct buffer out = {0};
    for (unsigned bit = 0; bit < 64; bit++) {
        buffer_number(&out, 1ULL << bit);
        buffer_number(&out, UINT64_MAX >> bit);
    }
    struct cursor in = cursor_over(out.data, out.size);
    for (unsigned bit = 0; bit < 64; bit++) {
        assert_int_equal(cursor_number(&in), 1ULL << bit);
        assert_int_equal(cursor_number(&in), UINT64_MAX >> bit);
    }
    assert_false(in.failed);
    assert_int_equal(cursor_left(&in), 0);
    free(out.data);
}

static void a_number_without_an_end_is_refused(void **state)
{
    (void)state;
    uint8_t bytes[NUMBER_MAX_BYTES + 1];
    memset(bytes, 0x80, sizeof bytes);
    bytes[NUMBER_MAX_BYTES] = 0;
    for (size_t size = 0; size <= sizeof bytes; size++) {
        struct cursor in = cursor_over(bytes, size);
        assert_int_equal(cursor_number(&in), 0);
        assert_true(in.failed);
    }
}

static void a_length_past_the_input_is_refused(void **state)
{
    (void)state;
    struct cursor in = cursor_over("\4abc", 4);
    struct cursor bytes = cursor_bytes(&in);
    assert_true(in.failed && bytes.failed);
    assert_int_equal(cursor_left(&bytes), 0);
}

static void records_read_back_at_every_length_of_length(void **state)
{
    (void)state;
    static const size_t SIZES[] = {0, 1, 127, 128, 16383, 16384, 70000};
    static uint8_t content[70000];
    for (size_t i = 0; i < sizeof content; i++)
        content[i] = (uint8_t)(i * 7);
    struct buffer out = {0};
    for (unsigned i = 0; i < sizeof SIZES / sizeof *SIZES; i++) {
        size_t mark = record_begin(&out, 126 + i);
        buffer_append(&out, content, SIZES[i]);
        record_end(&out, mark);
    }
    struct cursor in = cursor_over(out.data, out.size);
    uint64_t kind;
    struct cursor payload = {0};
    for (unsigned i = 0; i < sizeof SIZES / sizeof *SIZES; i++) {
        assert_true(cursor_record(&in, &kind, &payload));
        assert_int_equal(kind, 126 + i);
        assert_int_equal(cursor_left(&payload), SIZES[i]);
        assert_memory_equal(payload.at, content, SIZES[i]);
    }
    assert_false(cursor_record(&in, &kind, &payload));
    assert_false(in.failed);
    free(out.data);
}

static void the_largest_event_fits_and_no_part_of_it_reads(void **state)
{
    (void)state;
    struct event event = {.kind = EVENT_MAX_KINDS - 1, .field_count = EVENT_MAX_FIELDS};
    memset(event.fields, 0xff, sizeof event.fields);
    uint8_t bytes[EVENT_MAX_BYTES];
    assert_ptr_equal(event_store(bytes, &event), bytes + sizeof bytes);

    struct event copy;
    struct cursor in = cursor_over(bytes, sizeof bytes);
    assert_true(cursor_event(&in, &copy));
    assert_int_equal(copy.kind, event.kind);
    assert_memory_equal(copy.fields, event.fields, sizeof event.fields);
    for (size_t size = 1; size < sizeof bytes; size++) {
        in = cursor_over(bytes, size);
        assert_false(cursor_event(&in, &copy));
        assert_true(in.failed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_read_back_at_every_width),
        cmocka_unit_test(a_number_without_an_end_is_refused),
        cmocka_unit_test(a_length_past_the_input_is_refused),
        cmocka_unit_test(records_read_back_at_every_length_of_length),
        cmocka_unit_test(the_largest_event_fits_and_no_part_of_it_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
