/* One cause of memory that was lost, grew, or is kept for nothing. findings.h gathers them all. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/holders/named_holders.h"

enum finding_kind {
    FINDING_LOST,
    FINDING_GROWING,
    FINDING_GREW,
    FINDING_GARBAGE,
    FINDING_ALLOCATOR_FREE,
    FINDING_POOL_FREE,
    FINDING_FILLING,
    FINDING_COPY_ON_WRITE,
    FINDING_SHARED,
    FINDING_STACKS,
    FINDING_UNEXPLAINED,
    FINDING_OUT_OF_MEMORY,
    FINDING_KINDS
};

extern const char *const finding_kind_names[FINDING_KINDS];

#define GARBAGE_HEADLINE "of garbage piles up before Python's collector frees it"

/* Fields that do not apply are 0 or NULL. A finding owns its texts that are not const. */
struct finding {
    enum finding_kind kind;
    const struct process *process; /* if several have this cause, the one that has most */
    size_t processes;              /* how many processes have this cause; their bytes are added up */
    uint64_t bytes;
    uint64_t blocks;
    uint64_t pinned_bytes;     /* free memory that these blocks keep from being given back; not part of `bytes` */
    uint64_t bytes_per_second; /* if it has stopped rising, the mean over all the process's work */
    int64_t from_ms;           /* when it began to rise */
    int64_t to_ms;             /* when it stopped, or when the request failed */
    bool is_rising;            /* it rose for as long as the program worked */
    bool is_trivial;           /* too small to list, so it is only counted */
    bool is_estimate;          /* some of the blocks were sampled */
    const char *heap;
    uint32_t stack_id;              /* the heaviest stack */
    uint32_t suppressible_stack_id; /* if set, a suppression that matches this stack drops the whole finding */
    const char *module;             /* the native code that asked for the memory */
    struct frame line;              /* the user's own line, in Python if there is one */
    bool is_inferred;               /* a library's worker thread allocated while that line was calling the library */
    char *source;                   /* the text of that line */
    char *what;                     /* what the memory is: "bytearray", "thread stacks" */
    char *headline; /* what happened, as it follows the amount: "keeps growing", "is free, but kept by glibc" */
    VECTOR(char *) advice;
    struct named_holders holders;
    uint32_t line_row; /* the row of its process's line table that has its blocks, plus one; or 0 */
    uint32_t guesses;  /* a bit for each sentence of advice that is given only for want of a holder */
    bool is_vague;     /* `what` says only where the blocks are from */
};

struct finding_list {
    VECTOR(struct finding);
};

/* The result stays valid until another finding is added. */
struct finding *finding_add(struct finding_list *list, enum finding_kind kind, const struct process *process,
                            uint64_t bytes);
/* Removes a finding, and moves the later ones up. */
void finding_remove(struct finding_list *list, struct finding *finding);
/* Fills in the stack, the module and the user's line. */
void finding_locate(struct finding *finding, struct analysis *analysis, uint32_t stack_id);
/* Adds one sentence of advice. */
void finding_advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
/* Adds a sentence that a known holder makes needless. */
void finding_guess(struct finding *finding, const char *sentence);
/* Drops those sentences, and puts this one before all others. It takes ownership of the sentence. */
void finding_replace_guesses(struct finding *finding, char *sentence);
void finding_deinit(struct finding *finding);

/* Whether two findings would be shown with the same line, or both with none. This is looser than an owner's `line_id`:
 * it also joins a native line that was compiled into several functions or binaries. */
bool finding_shares_line(const struct finding *one, const struct finding *other);

/* Whether a finding is about blocks that piled up, whether they are lost or not. */
static inline bool finding_is_of_blocks(const struct finding *finding)
{
    return finding->kind == FINDING_LOST || finding->kind == FINDING_GROWING || finding->kind == FINDING_GREW;
}

/* The rate that is shown, or 0. */
static inline uint64_t finding_rate(const struct finding *finding)
{
    return finding->is_rising ? finding->bytes_per_second : 0;
}

/* For example "190 MiB keeps growing, by 60 MiB a second". The caller frees the result. */
char *finding_describe(const struct finding *finding);
/* For example "handle at app.py:9", or NULL if there is no line. The caller frees the result. */
char *finding_describe_line(const struct finding *finding);
