/* Whatever a process sends, the daemon lives, writes its file, and every report can read that. */
#include <sys/socket.h>

#include "daemon/image/image.h"
#include "store/cap/size_cap.h"
#include "tests/fuzz/fuzz.h"

const unsigned fuzz_rounds = 60;
const size_t fuzz_longest = 3000;

enum { NO_SUCH_PID = INT32_MAX, RINGS = 3, PAGE = 4096, FEW = 4, SEVERAL = 16, RARELY = 256 };

/* Makes records that are nearly always well formed, since the first that is not ends a recording. */
struct maker {
    struct cursor input;
    struct buffer stream;
    uint64_t stamp;
    size_t depths[RINGS];
    size_t heap_count;
};

#define TEXT(literal)                \
    {                                \
        literal, sizeof(literal) - 1 \
    }

static const struct {
    const char *bytes;
    size_t size;
} texts[] = {
    TEXT("function\0file.py"),
    TEXT(""),
    TEXT("malloc"),
    TEXT("mmap"),
    TEXT("pool"),
    TEXT("/nowhere/../library.so"),
    TEXT("a: alloc f(size)"),
    TEXT("\xff%s'\n"),
};

/* The words before any stack or text. */
static const size_t fixed_words[UINT8_MAX + 1] = {
    [WIRE_ALLOCATE] = 2,
    [WIRE_FREE] = 2,
    [WIRE_MAP] = 2,
    [WIRE_RELEASE] = 2,
    [WIRE_UNMAPPED] = 2,
    [WIRE_DAMAGE] = 2,
    [WIRE_THREAD] = sizeof(struct wire_thread) / WORD,
    [WIRE_LOAD] = sizeof(struct wire_module) / WORD,
    [WIRE_PROBLEM] = sizeof(struct wire_problem) / WORD,
    [WIRE_PYTHON_PLACE] = sizeof(struct wire_python_place) / WORD,
    [WIRE_PARKED] = sizeof(struct wire_parked) / WORD,
    [WIRE_SEGMENT] = sizeof(struct wire_segment) / WORD,
    [WIRE_STATISTICS] = sizeof(struct wire_statistics) / WORD,
};

static size_t choose(struct maker *maker, size_t bound)
{
    return fuzz_choose(&maker->input, bound);
}

static bool rarely(struct maker *maker)
{
    return choose(maker, RARELY) == RARELY - 1;
}

/* There are few values, so that addresses meet and ranges overlap. */
static uint64_t choose_word(struct maker *maker)
{
    uint64_t small = choose(maker, SEVERAL);
    const uint64_t odd[] = {small,
                            UINT64_MAX - small,
                            WIRE_PYTHON_FRAME | small,
                            UINT64_MAX >> FEW * small,
                            small * PAGE * SEVERAL,
                            small * PAGE + SEVERAL};
    size_t kind = choose(maker, SEVERAL);

    return rarely(maker) ? choose(maker, SIZE_MAX) : kind < ARRAY_LENGTH(odd) ? odd[kind] : small * PAGE;
}

static uint64_t choose_field(struct maker *maker, enum wire_type type, size_t index)
{
    if (type == WIRE_PYTHON_PLACE && !index)
        return WIRE_PYTHON_FRAME | choose(maker, SEVERAL);
    if (type == WIRE_HEAP || (type == WIRE_PROBLEM && !index))
        return choose(maker, type == WIRE_HEAP ? WIRE_KINDS : WIRE_PROBLEM_KINDS);
    if (type == WIRE_LOAD && index == offsetof(struct wire_module, flags) / WORD)
        return choose(maker, (size_t)WIRE_MODULE_TRACER * 2);
    return choose_word(maker);
}

static uint8_t choose_heap(struct maker *maker, enum wire_type type)
{
    uint8_t heap = (uint8_t)choose(maker, maker->heap_count);
    bool needs_blocks = type == WIRE_ALLOCATE || type == WIRE_FREE || type == WIRE_RESERVED;

    return heap == WIRE_HEAP_MMAP && needs_blocks ? WIRE_HEAP_MALLOC : heap;
}

static void put_word(struct buffer *buffer, uint64_t word)
{
    buffer_put(buffer, &word, sizeof word);
}

static union wire_header make_body(struct maker *maker, size_t ring, enum wire_type type, struct buffer *body)
{
    union wire_header header = {.type = type, .detail = (uint8_t)choose(maker, UINT8_MAX + 1)};
    bool frees_with_stack = (type == WIRE_FREE || type == WIRE_RELEASE) && header.detail & WIRE_WITH_STACK;
    bool is_stack = type == WIRE_STACK || type == WIRE_WAIT;
    bool is_bare = is_stack || type == WIRE_COMMAND || type == WIRE_HOOKS || type == WIRE_MARK;

    for (size_t index = 0; index < (fixed_words[type] ? fixed_words[type] - frees_with_stack : !is_bare); index++)
        put_word(body, choose_field(maker, type, index));
    if (frees_with_stack || type == WIRE_ALLOCATE || type == WIRE_MAP || is_stack || type == WIRE_DAMAGE) {
        header.kept = (uint16_t)choose(maker, maker->depths[ring] + 1);
        maker->depths[ring] = header.kept + choose(maker, FEW);
        for (size_t depth = header.kept; depth < maker->depths[ring]; depth++)
            put_word(body, choose_word(maker));
    }
    if (type <= WIRE_WAIT || type == WIRE_RESERVED || type == WIRE_TIMING || type == WIRE_DAMAGE) {
        header.heap = choose_heap(maker, type);
        header.backed_heap = (uint8_t)(choose(maker, 2) ? choose(maker, maker->heap_count + 1) : 0);
        return header;
    }
    size_t text = type == WIRE_PYTHON_PLACE ? 0 : choose(maker, ARRAY_LENGTH(texts));
    header.text_size = (uint16_t)texts[text].size;
    buffer_put(body, texts[text].bytes, texts[text].size);
    buffer_put(body, &(uint64_t){0}, -body->count % WORD);
    return header;
}

static void put_record(struct maker *maker, size_t ring, enum wire_type type)
{
    CLEANUP(buffer_deinit) struct buffer body = {0};
    union wire_header header = make_body(maker, ring, type, &body);

    maker->heap_count += type == WIRE_HEAP;
    header.words = (uint16_t)(WIRE_PREFIX_WORDS + body.count / WORD);
    buffer_put(&maker->stream, &(struct wire_stream_frame){(uint32_t)ring, header.words},
               sizeof(struct wire_stream_frame));
    put_word(&maker->stream, header.word);
    put_word(&maker->stream, rarely(maker) ? choose_word(maker) : ++maker->stamp);
    buffer_put(&maker->stream, body.items, body.count);
}

static void make_stream(struct maker *maker)
{
    for (size_t ring = 0; ring < RINGS; ring++)
        put_record(maker, ring, WIRE_THREAD);
    if (choose(maker, FEW) == 1)
        put_record(maker, 0, WIRE_SAMPLING);
    while (cursor_left(&maker->input)) {
        enum wire_type type = 1 + choose(maker, choose(maker, FEW) ? WIRE_UNMAPPED : WIRE_DAMAGE);

        if ((type != WIRE_DETACH && type != WIRE_SAMPLING) || rarely(maker))
            put_record(maker, choose(maker, RINGS), type);
        if (choose(maker, SEVERAL) == 1) {
            buffer_put(&maker->stream, &(struct wire_stream_frame){.ring = WIRE_STREAM_FRAME_END},
                       sizeof(struct wire_stream_frame));
            buffer_put(&maker->stream, &(struct wire_flush){.complete_until = maker->stamp}, sizeof(struct wire_flush));
        }
        if (rarely(maker))
            fuzz_edit(&maker->stream, &maker->input);
    }
}

/* What does not fit the socket is lost, as when a process is killed. */
static struct source *make_source(struct cursor input)
{
    struct maker maker = {.input = input, .stamp = wire_monotonic_ns(), .heap_count = WIRE_FIRST_NAMED_HEAP};
    struct error error;
    int pair[2];

    make_stream(&maker);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0, "a descriptor has leaked");
    send(pair[1], maker.stream.items, maker.stream.count, 0);
    close(pair[1]);
    buffer_deinit(&maker.stream);
    return stream_source_create(pair[0], &error);
}

static void record(const struct services *services, struct source *source)
{
    static uv_async_t on_done;

    if (!on_done.loop)
        uv_async_init(uv_default_loop(), &on_done, NULL);
    struct image *image =
        image_start(services, &(struct image_start){.process_id = 1,
                                                    .pid = NO_SUCH_PID,
                                                    .hello = {.transport = WIRE_TRANSPORT_STREAM, .pid = NO_SUCH_PID},
                                                    .source = source,
                                                    .on_done = &on_done});
    image_end(image, IMAGE_EXITED, EXIT_STATUS_UNKNOWN);
    image_destroy(image);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *path = text_format("%s/memtrack-fuzz.%d.db", temporary ? temporary : "/tmp", getpid());
    struct snapshot_gate snapshot_gate = {0};
    struct services services = {.stack_table = stack_table_create(&(struct append_state){0})};
    struct error error;
    struct store_writer *store = store_writer_create(path, true, &error);

    REQUIRE(store && store_writer_limit(store, SIZE_CAP_DEFAULT_BYTES, &error), error.message);
    timebase_start(0);
    services.snapshot_gate = &snapshot_gate;
    services.planner = planner_create(services.stack_table);
    services.writer = writer_start(store, path, SIZE_CAP_DEFAULT_BYTES, services.stack_table);
    services.launches = launches_create(services.writer, false);
    record(&services, make_source(cursor_over(bytes, size)));
    REQUIRE(writer_finish(services.writer, &error), error.message);
    launches_destroy(services.launches);
    planner_destroy(services.planner);
    stack_table_destroy(services.stack_table);

    CLEANUP(cleanup_recording) struct recording *recording = recording_open(path, &error);
    REQUIRE(recording && fuzz_read_recording(recording, &error), error.message);
    store_writer_remove_file(path);
    return 0;
}
