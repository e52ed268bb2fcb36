#include "tracer/record/record.h"

#include <string.h>

#include "tracer/transport/transport.h"

/* The daemon is asked to read this many times while a ring fills once. */
enum { NOTIFICATIONS_PER_RING = 8 };

bool record_make_room(struct thread *thread, uint32_t words)
{
    uint32_t size = thread->mask + 1;
    uint32_t stride = MAX(size / NOTIFICATIONS_PER_RING, words);
    uint32_t unread = thread->head - atomic_load_explicit(&thread->ring->tail, memory_order_acquire);

    if (unread > size - stride) {
        if (!transport_wait_for_room(thread->ring, thread->head + stride - size))
            return false;
    } else if (unread >= stride / 2) {
        transport_notify();
    }
    thread->limit = thread->head + stride;
    return true;
}

void record_flush(void)
{
    KEEP_ERRNO;

    /* A vfork child has its own descriptors, and has often closed them; its parent will flush. */
    if (system_pid() == session.pid)
        transport_check_in();
}

static uint32_t put_bytes(struct thread *thread, uint32_t position, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, bytes + done, MIN(size - done, sizeof word));
        thread->buffer[position++ & thread->mask] = word;
    }
    return position;
}

void record_write_note(struct thread *thread, enum wire_type type, const void *body, size_t body_size, const char *text,
                       size_t text_size)
{
    text_size = MIN(text_size, WIRE_MAX_TEXT);
    uint32_t words = WIRE_PREFIX_WORDS + (uint32_t)((body_size + text_size + sizeof(uint64_t) - 1) / sizeof(uint64_t));

    if (!record_reserve(thread, words))
        return;
    uint64_t prefix[WIRE_PREFIX_WORDS] = {
        (union wire_header){.type = type, .words = words, .text_size = text_size}.word,
        stamp_record(thread),
    };
    uint32_t position = put_bytes(thread, thread->head, (const char *)prefix, sizeof prefix);
    position = put_bytes(thread, position, body, body_size);
    put_bytes(thread, position, text, text_size);
    record_publish(thread, words, prefix[1], false);
}

void record_note(enum wire_type type, const void *body, size_t body_size, const char *text, size_t text_size)
{
    struct thread *common = thread_acquire_common();

    if (!common)
        return;
    record_write_note(common, type, body, body_size, text, text_size);
    lock_release();
}

void record_number(enum wire_type type, uint64_t number)
{
    record_note(type, &number, sizeof number, NULL, 0);
}

void record_problem(enum wire_problem_kind kind, int error_number, uintptr_t address, const char *detail)
{
    struct wire_problem problem = {kind, error_number, address};

    record_note(WIRE_PROBLEM, &problem, sizeof problem, detail, strlen(detail));
}

uint32_t record_request(enum wire_type type)
{
    static uint32_t requests; /* under the lock */

    if (!thread_acquire_common())
        return 0;
    uint32_t request = ++requests;
    record_number(type, request);
    lock_release();
    return request;
}
