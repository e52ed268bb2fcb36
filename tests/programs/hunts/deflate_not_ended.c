/* Each response is compressed with a new stream, and deflateEnd is never called.
 * Right answer: 77 MiB of zlib's is lost, from the marked line.
 * The cause is that of https://github.com/rakshasa/rtorrent/pull/1974 */
#include "../pacing.h"

#include <zlib.h>

enum { RESPONSES = 300, PAUSE_US = 3500 };

static OPAQUE void send_compressed(unsigned char *body, unsigned size)
{
    unsigned char output[KIB];
    z_stream stream = {.next_in = body, .avail_in = size, .next_out = output, .avail_out = sizeof output};

    CHECK(deflateInit(&stream, Z_DEFAULT_COMPRESSION) == Z_OK); /* @allocates */
    CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
}

int main(void)
{
    static unsigned char body[64 * KIB];

    REPEAT(RESPONSES)
    {
        send_compressed(body, sizeof body);
        usleep(PAUSE_US);
    }
    return 0;
}
