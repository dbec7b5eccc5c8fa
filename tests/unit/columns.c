// format/columns.c: events read back as they were written, whatever frames came before.
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "format/columns.h"

#define MOST_EVENTS 300

static struct columns_writer writer;
static struct buffer written;

static void assert_reads_back(const struct event *events, size_t count)
{
    static uint8_t bytes[MOST_EVENTS * EVENT_MAX_BYTES];
    static struct columns columns;
    uint8_t *end = bytes;
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;
    for (const struct event *event = events; event < events + count; event++) {
        end = event_store(end, event);
        first_ns = event->time_ns < first_ns ? event->time_ns : first_ns;
        last_ns = event->time_ns > last_ns ? event->time_ns : last_ns;
    }
    columns_write(&writer, cursor_over(bytes, (size_t)(end - bytes)), &written);
    assert_int_equal(writer.first_ns, first_ns);
    assert_int_equal(writer.last_ns, last_ns);

    assert_true(columns_open(&columns, cursor_over(written.data, written.size)));
    struct event copy;
    for (size_t i = 0; i < count; i++) {
        assert_true(columns_next(&columns, &copy));
        assert_int_equal(copy.kind, events[i].kind);
        assert_memory_equal(copy.fields, events[i].fields, sizeof copy.fields);
    }
    assert_false(columns_next(&columns, &copy));
    assert_false(columns.kinds.failed);
}

static uint64_t random_number(void)
{
    return (uint64_t)random() << 33 ^ (uint64_t)random() << 11 ^ (uint64_t)random();
}

// Later frames have more fields, and fewer zeros at the low end of each.
static void random_frames_read_back(void **state)
{
    (void)state;
    static struct event events[MOST_EVENTS];
    for (unsigned frame = 0; frame < 640; frame++) {
        size_t count = random_number() % MOST_EVENTS;
        for (struct event *event = events; event < events + count; event++) {
            *event = (struct event){.kind = EVENT_CORRELATION + random_number() % 3,
                                    .field_count = 1 + random_number() % (1 + frame / 27)};
            for (unsigned i = 0; i < event->field_count; i++)
                event->fields[i] = random_number() >> random_number() % 64 << (63 - frame / 10);
        }
        assert_reads_back(events, count);
    }
}

static void low_zero_bits_take_no_room(void **state)
{
    (void)state;
    static struct event events[MOST_EVENTS];
    assert_reads_back(&(struct event){EVENT_WAIT, 2, .fields = {1, 1}}, 1);
    for (uint64_t i = 0; i < MOST_EVENTS; i++)
        events[i] = (struct event){EVENT_WAIT, 2, .fields = {i << 40, i % 100 << 20}};
    assert_reads_back(events, MOST_EVENTS);
    assert_in_range(written.size, 3 * MOST_EVENTS, 3 * MOST_EVENTS + 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_frames_read_back),
        cmocka_unit_test(low_zero_bits_take_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
