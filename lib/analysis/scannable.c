#include "analysis/scannable.h"

#include "base/text.h"
#include "store/inspections.h"

static bool has_failed_to_scan(const struct recording *recording, const struct process *process)
{
    VECTOR_EACH (warning, &recording->warnings)
        if (warning->process_id == process->row.id && text_starts_with(warning->message, SCAN_FAILURE))
            return true;
    return false;
}

bool analysis_can_scan(const struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;

    if (!recording->being_written || !recording->socket || recording->scans_only_at_exit)
        return false;
    VECTOR_EACH (process, &recording->processes)
        if (process->row.ended_ms == STORE_UNKNOWN && !process->row.sample_bytes &&
            filter_has_process(&analysis->filter, process) && !has_failed_to_scan(recording, process))
            return true;
    return false;
}
