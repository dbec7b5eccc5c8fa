#include "format/columns.h"

#include <string.h>

#define FIELD(member) ((offsetof(struct event, member) - offsetof(struct event, fields)) / 8)

static bool field_is_delta(unsigned kind, unsigned field)
{
    return field == FIELD(time_ns) ||
           (kind == EVENT_CORRELATION && field == FIELD(correlation.correlation)) ||
           (event_kind_ran_on_device(kind) && field == FIELD(ran.correlation));
}

static unsigned draft_shift(const struct column_draft *draft)
{
    return draft->bits ? (unsigned)__builtin_ctzll(draft->bits) : 0;
}

static void writer_survey(struct columns_writer *writer, struct cursor events)
{
    writer->first_ns = UINT64_MAX;
    writer->last_ns = 0;
    for (struct event event; cursor_event(&events, &event);) {
        buffer_number(&writer->kinds, event.kind);
        if (event.field_count > writer->field_count[event.kind])
            writer->field_count[event.kind] = (uint8_t)event.field_count;
        for (unsigned i = 0; i < event.field_count; i++)
            writer->column[event.kind][i].bits |= event.fields[i];
        if (event.time_ns < writer->first_ns)
            writer->first_ns = event.time_ns;
        if (event.time_ns > writer->last_ns)
            writer->last_ns = event.time_ns;
    }
}

static void writer_fill(struct columns_writer *writer, struct cursor events)
{
    for (struct event event; cursor_event(&events, &event);) {
        for (unsigned i = 0; i < writer->field_count[event.kind]; i++) {
            struct column_draft *draft = &writer->column[event.kind][i];
            uint64_t value = event.fields[i] >> draft_shift(draft);
            if (field_is_delta(event.kind, i)) {
                uint64_t difference = value - draft->previous;
                draft->previous = value;
                value = (difference << 1) ^ -(difference >> 63);
            }
            buffer_number(&draft->numbers, value);
        }
    }
}

static void buffer_drain(struct buffer *out, struct buffer *part)
{
    buffer_bytes(out, part->data, part->size);
    out->failed |= part->failed;
    part->size = 0;
}

void columns_write(struct columns_writer *writer, struct cursor events, struct buffer *out)
{
    writer_survey(writer, events);
    writer_fill(writer, events);
    out->size = 0;
    buffer_drain(out, &writer->kinds);
    for (unsigned kind = 0; kind < EVENT_MAX_KINDS; kind++) {
        if (!writer->field_count[kind])
            continue;
        buffer_number(out, kind);
        buffer_number(out, writer->field_count[kind]);
        for (unsigned i = 0; i < writer->field_count[kind]; i++) {
            struct column_draft *draft = &writer->column[kind][i];
            buffer_number(out, field_is_delta(kind, i) + 2 * draft_shift(draft));
            buffer_drain(out, &draft->numbers);
            draft->bits = draft->previous = 0;
        }
        writer->field_count[kind] = 0;
    }
}

static void column_add(struct kind_columns *of_kind, struct column column)
{
    const uint8_t *bytes = column.numbers.at;
    size_t size = cursor_left(&column.numbers);
    of_kind->constant.field_count = column.field + 1;
    if (column.delta || !size || bytes[0] >= 0x80 || memcmp(bytes, bytes + 1, size - 1) != 0) {
        of_kind->varying[of_kind->varying_count++] = column;
        return;
    }
    of_kind->constant.fields[column.field] = (uint64_t)bytes[0] << column.shift;
    if (size < of_kind->events_left)
        of_kind->events_left = size;
}

static void kind_reset(struct columns *columns, uint64_t kind)
{
    struct kind_columns *of_kind = &columns->of_kind[kind];
    of_kind->constant = (struct event){.kind = (uint32_t)kind};
    of_kind->events_left = SIZE_MAX;
    of_kind->varying_count = 0;
}

bool columns_open(struct columns *columns, struct cursor in)
{
    for (uint64_t kind = 0; kind < EVENT_MAX_KINDS; kind++)
        kind_reset(columns, kind);
    columns->kinds = cursor_bytes(&in);
    while (cursor_left(&in)) {
        uint64_t kind = cursor_number(&in);
        size_t count = cursor_count(&in);
        if (kind < EVENT_MAX_KINDS)
            kind_reset(columns, kind);
        for (size_t i = 0; i < count; i++) {
            uint64_t coding = cursor_number(&in);
            struct column column = {cursor_bytes(&in), 0, (coding >> 1) & 63, coding & 1,
                                    (uint8_t)i};
            if (kind < EVENT_MAX_KINDS && i < EVENT_MAX_FIELDS)
                column_add(&columns->of_kind[kind], column);
        }
    }
    return !in.failed;
}

static inline uint64_t column_number(struct column *column, bool *failed)
{
    struct cursor *numbers = &column->numbers;
    if (__builtin_expect(numbers->at < numbers->end && *numbers->at < 0x80, 1))
        return *numbers->at++;
    uint64_t value = cursor_number(numbers);
    *failed |= numbers->failed;
    return value;
}

bool columns_next(struct columns *columns, struct event *event)
{
    uint64_t kind;
    do {
        if (!cursor_left(&columns->kinds))
            return false;
        kind = cursor_number(&columns->kinds);
    } while (kind >= EVENT_MAX_KINDS);

    struct kind_columns *of_kind = &columns->of_kind[kind];
    bool failed = columns->kinds.failed || !of_kind->events_left--;
    *event = of_kind->constant;
    struct column *end = of_kind->varying + of_kind->varying_count;
    for (struct column *column = of_kind->varying; column < end; column++) {
        uint64_t value = column_number(column, &failed);
        if (column->delta)
            value = column->previous += (value >> 1) ^ -(value & 1);
        event->fields[column->field] = value << column->shift;
    }
    columns->kinds.failed = failed;
    return !failed;
}
