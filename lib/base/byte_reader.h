/* Reading bytes by their position, for code that works alike on a file, on /proc/PID/mem and on a core file. */
#pragma once

#include <stdint.h>
#include <unistd.h>

struct byte_reader {
    /* Returns how many bytes it read, which is fewer than `size` if the rest cannot be read. */
    size_t (*read)(void *context, uint64_t position, void *bytes, size_t size);
    void *context;
};

static inline size_t byte_reader_read(struct byte_reader reader, uint64_t position, void *bytes, size_t size)
{
    return reader.read(reader.context, position, bytes, size);
}

static inline size_t byte_reader_pread(void *descriptor, uint64_t position, void *bytes, size_t size)
{
    ssize_t count = pread((int)(intptr_t)descriptor, bytes, size, (off_t)position);

    return count > 0 ? (size_t)count : 0;
}

/* Borrows the descriptor. */
static inline struct byte_reader byte_reader_of_descriptor(int descriptor)
{
    return (struct byte_reader){byte_reader_pread, (void *)(intptr_t)descriptor};
}
