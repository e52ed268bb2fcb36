/* A snapshot of a corrupt heap ends, and gives blocks that do not overlap and holders that form a forest.
 *
 * The heaps are those of two real programs, which are stopped for good. An input overwrites words in one of them: the
 * headers and fields of blocks of each type, and the allocators' own records. They are put back afterwards. */
#include <fcntl.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "snapshot/snapshot.h"
#include "tests/fuzz/fuzz.h"

const unsigned fuzz_rounds = 30;
const size_t fuzz_longest = 8192;

enum { SKIPPED = 77, PLACES_OF_TYPE = 200 };

static const char script[] = "import collections, ctypes, functools, threading\n"
                             "class Node:\n"
                             "    def __init__(self, other): self.other = other; self.cycle = self\n"
                             "class Slots:\n"
                             "    __slots__ = 'one', 'two'\n"
                             "@functools.lru_cache(1000)\n"
                             "def cached(key): return [key] * 300\n"
                             "def closure(cell): return lambda: cell\n"
                             "def generator(local): yield\n"
                             "def fail(local):\n"
                             "    try: 1 / 0\n"
                             "    except Exception as error: return error\n"
                             "def wait(local): threading.Event().wait()\n"
                             "def large(): return [bytes(3000) for _ in range(100)]\n"
                             "NODES = {str(key): Node({key, cached(key)[0] / 3}) for key in range(300)}\n"
                             "CLOSURE, GENERATOR, ERROR = closure(large()), generator(large()), fail(large())\n"
                             "QUEUE, SLOTS, Node.shared = collections.deque(large()), Slots(), large()\n"
                             "SLOTS.one = large()\n"
                             "Node(large())\n"
                             "threading.Thread(target=wait, args=(large(),)).start()\n"
                             "ctypes.CDLL('tests/programs/native/libpredictor.so').plugin_run()\n";

struct place {
    uint64_t start;
    uint64_t words;
};

struct subject {
    const char *const command[6];
    pid_t pid;
    int memory;
    VECTOR(struct place) places;
};

static struct subject subjects[] = {
    {.command = {"tests/programs/native/known_chunks", "everything"}},
    {.command = {"python3", "-BS", "-c", script}},
};

/* With the same addresses in every run, an input that fails can be run again. */
static _Noreturn void run_subject(const struct subject *subject, int channel)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    personality(ADDR_NO_RANDOMIZE);
    setenv("PYTHONHASHSEED", "0", true);
    dup2(channel, STDIN_FILENO);
    dup2(channel, STDOUT_FILENO);
    execvp(subject->command[0], (char *const *)subject->command);
    _exit(EXIT_FAILURE);
}

static void start(struct subject *subject)
{
    char line[64] = "";
    int channel[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0, "no socket");
    subject->pid = fork();
    REQUIRE(subject->pid >= 0, "no process");
    if (!subject->pid)
        run_subject(subject, channel[1]);
    close(channel[1]);
    FILE *output = fdopen(channel[0], "r");
    while (strcmp(line, "waiting\n") != 0)
        REQUIRE(fgets(line, sizeof line, output), subject->command[0]);
    kill(subject->pid, SIGSTOP);
    waitpid(subject->pid, NULL, WUNTRACED);
    fclose(output);

    AUTO_FREE char *path = text_format("/proc/%d/mem", subject->pid);
    subject->memory = open(path, O_RDWR | O_CLOEXEC);
    if (subject->memory < 0) {
        perror(path);
        exit(SKIPPED);
    }
}

static void take(struct snapshot *snapshot, const struct subject *subject)
{
    CLEANUP(memory_source_deinit) struct memory_source source = {0};
    struct error error;

    REQUIRE(memory_source_open_process(&source, &(struct scan_target){.pid = subject->pid}, &error), error.message);
    source.is_still = true;
    REQUIRE(snapshot_take(snapshot, &source, UINT64_MAX, &error), error.message);
}

/* A common type gets no more places than a rare one. Each place takes in the two words before it, a chunk's header. */
static void find_places(struct subject *subject)
{
    enum { HEADER_WORDS = 2, RECORD_WORDS = 16, CLAIM_WEIGHT = 8 };
    CLEANUP(snapshot_deinit) struct snapshot snapshot = {0};
    const struct heap_map *map = &snapshot.map;

    take(&snapshot, subject);
    AUTO_FREE unsigned *taken = memory_allocate(map->types.count, sizeof *taken);
    for (size_t number = 1; number < map->blocks.count; number++) {
        const struct heap_block *block = &map->blocks.items[number];

        if (taken[block->type]++ < PLACES_OF_TYPE)
            *VECTOR_ADD(&subject->places) =
                (struct place){heap_block_address(block) - HEADER_WORDS * WORD, HEADER_WORDS + block->words};
    }
    VECTOR_EACH (claim, &map->claims)
        for (uint64_t words = RECORD_WORDS; words < RECORD_WORDS << CLAIM_WEIGHT; words *= 2)
            *VECTOR_ADD(&subject->places) = (struct place){claim->start, words};
    REQUIRE(snapshot.result.holders.count && subject->places.count > PLACES_OF_TYPE, "the heap was not read");
}

/* The first words of a block matter most. */
static uint64_t choose_address(const struct subject *subject, struct cursor *input)
{
    enum { REACHES = 8 };
    const struct place *place = &subject->places.items[fuzz_choose(input, subject->places.count)];
    uint64_t reach = UINT64_C(8) << fuzz_choose(input, REACHES);

    return place->start + fuzz_choose(input, MIN(place->words, reach)) * WORD;
}

static uint64_t read_word(const struct subject *subject, uint64_t address)
{
    uint64_t word = 0;

    return pread(subject->memory, &word, sizeof word, (off_t)address) == sizeof word ? word : 0;
}

static bool write_word(const struct subject *subject, uint64_t address, uint64_t word)
{
    return pwrite(subject->memory, &word, sizeof word, (off_t)address) == sizeof word;
}

static uint64_t choose_value(const struct subject *subject, uint64_t address, struct cursor *input)
{
    enum { FLIP, SMALL, LARGE, NUDGE, NEARBY, OTHER_ADDRESS, OTHER_WORD, KINDS };
    enum { BITS = 64, BYTE_VALUES = 256, NEAR_WORDS = 16 };

    switch (fuzz_choose(input, KINDS)) {
    case FLIP:
        return read_word(subject, address) ^ UINT64_C(1) << fuzz_choose(input, BITS);
    case SMALL:
        return fuzz_choose(input, BYTE_VALUES) >> fuzz_choose(input, WORD);
    case LARGE:
        return UINT64_MAX >> fuzz_choose(input, BITS);
    case NUDGE:
        return read_word(subject, address) + (fuzz_choose(input, 2 * NEAR_WORDS) - NEAR_WORDS) * WORD;
    case NEARBY:
        return address - fuzz_choose(input, NEAR_WORDS) * WORD;
    case OTHER_ADDRESS:
        return choose_address(subject, input);
    default:
        return read_word(subject, choose_address(subject, input));
    }
}

static void check_snapshot(const struct snapshot *snapshot)
{
    const struct stored_snapshot *result = &snapshot->result;
    const struct heap_map *map = &snapshot->map;
    uint64_t end = 0;
    uint64_t bytes = 0;
    uint64_t retained = 0;

    for (size_t number = 1; number < map->blocks.count; number++) {
        const struct heap_block *block = &map->blocks.items[number];

        REQUIRE(heap_block_address(block) >= end, "blocks overlap");
        REQUIRE(block->type < map->types.count, "a block has a type that does not exist");
        REQUIRE(snapshot->holder_of_block[number] <= result->holders.count, "a holder does not exist");
        end = heap_block_address(block) + heap_map_size(map, block);
        bytes += heap_map_size(map, block);
    }
    VECTOR_EACH (holder, &result->holders) {
        REQUIRE(holder->path && *holder->path, "a holder has no path");
        REQUIRE(holder->parent <= (size_t)(holder - result->holders.items), holder->path);
        retained += holder->parent ? 0 : holder->retained_bytes;
    }
    REQUIRE(retained <= bytes, "a block was charged twice");
    REQUIRE(result->row.understood_bytes <= result->row.anonymous_bytes, "more was understood than there is");
}

struct change {
    uint64_t address;
    uint64_t old_word;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    struct subject *subject = &subjects[fuzz_choose(&input, ARRAY_LENGTH(subjects))];
    CLEANUP(snapshot_deinit) struct snapshot snapshot = {0};
    AUTO_FREE_VECTOR VECTOR(struct change) changes = {0};

    if (!subject->pid) {
        start(subject);
        find_places(subject);
    }
    while (cursor_left(&input)) {
        struct change change = {.address = choose_address(subject, &input)};

        change.old_word = read_word(subject, change.address);
        if (write_word(subject, change.address, choose_value(subject, change.address, &input)))
            *VECTOR_ADD(&changes) = change;
    }
    take(&snapshot, subject);
    check_snapshot(&snapshot);
    for (size_t left = changes.count; left; left--)
        write_word(subject, changes.items[left - 1].address, changes.items[left - 1].old_word);
    return 0;
}
