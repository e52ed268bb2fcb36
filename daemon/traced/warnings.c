#include "daemon/traced/warnings.h"

#include "base/text.h"

enum { MAX_WARNINGS = 200 };

void warnings_add(struct warnings *warnings, bool lost, const char *format, ...)
{
    size_t known = warnings->texts.strings.count;
    bool is_first_loss = lost && !warnings->has_lost; /* it is stored even past the limit */
    AUTO_FREE char *message = TEXT_FORMAT_ARGUMENTS(format);

    warnings->has_lost |= lost;
    if ((known >= MAX_WARNINGS && !is_first_loss) || !interner_add_new(&warnings->texts, message))
        return;
    batch_put_warning(warnings->rows, &(struct warning_row){warnings->process_id, lost, message});
    if (known + 1 == MAX_WARNINGS)
        batch_put_warning(
            warnings->rows,
            &(struct warning_row){warnings->process_id, false, "it has so many warnings that later ones are left out"});
}
