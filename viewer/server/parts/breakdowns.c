#include "analysis/reports/histograms.h"
#include "analysis/rss/rss_breakdown.h"
#include "viewer/server/parts/parts.h"

static void put_bars(struct json *json, const char *key, const struct amount *bars, size_t count)
{
    JSON_FIRST_OBJECTS (json, key, bar, bars, count) {
        json_put_count(json, "blocks", bar->blocks);
        json_put_count(json, "bytes", bar->bytes);
    }
}

bool part_write_histograms(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    struct histograms histograms = {0};

    if (!histograms_count(&histograms, session->report->analysis, query->process, query->heap->number, error))
        return false;
    json_put_flag(json, "is_coarse", histograms.is_coarse);
    put_bars(json, "sizes", histograms.sizes, SIZE_CLASSES);
    put_bars(json, "lifetimes", histograms.lifetimes, LIFETIME_CLASSES);
    return true;
}

bool part_write_rss(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    CLEANUP(rss_breakdown_deinit) struct rss_breakdown breakdown = {0};

    if (!rss_breakdown_load(&breakdown, session->report->analysis, query->process, error))
        return false;
    const struct memory_row *sample = breakdown.sample;
    if (!sample) {
        json_put_null(json, "sample");
        return true;
    }
    JSON_OBJECT (json, "sample") {
        json_put_signed(json, "ms", sample->ms);
        json_put_count(json, "rss", sample->rss);
        json_put_count(json, "pss", sample->pss);
        JSON_ARRAY (json, "parts") {
            for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
                JSON_OBJECT (json, NULL) {
                    json_put_text(json, "name", memory_part_names[part]);
                    json_put_text(json, "meaning", rss_breakdown_describe_part(&breakdown, part));
                    json_put_count(json, "bytes", sample->parts[part]);
                    json_put_count(json, "bytes_per_second", breakdown.trends[part].bytes_per_second);
                }
            }
        }
    }
    return true;
}
