/* A live process as a source.
 *
 * It is read through /proc/PID/mem, and never with process_vm_readv. That call is faster, but it pins the pages, which
 * makes the kernel copy each page that the process shares with a forked parent or child. The open files also belong to
 * one address space, so they give nothing after an exec, or once another process has the pid. */
#pragma once

#include "snapshot/source/source_state.h"

struct live_process {
    struct credentials user;  /* as whom its files are opened; root stands for our own user */
    struct page_reader pages; /* its `tid` is a thread that has not ended */
    int memory;               /* /proc/PID/mem */
};

/* Makes the source fail if the process has ended or called exec. */
void process_source_check_for_end(struct memory_source *source);
/* Says so, and returns false. */
bool process_source_report_end(struct error *error);
/* Reads the mappings, the stacks and the regions again. */
void process_source_read_again(struct memory_source *source, bool with_modules);
