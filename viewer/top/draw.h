/* The parts of the screen. */
#pragma once

#include "viewer/top/screen.h"
#include "viewer/top/view.h"

/* Lines of the screen, up to just before `end`. */
struct area {
    int first;
    int end;
};

/* Returns how many lines it took. */
int heading_draw(const struct view *view);
void keys_draw(const struct view *view, int line);

void list_draw(struct view *view, struct area area);
/* "12.5 MiB", "+3.0 KiB" or "1,200", as the vital is shown everywhere. The caller frees it. */
char *vital_format(enum vital vital, double value);
/* Without its module, unless that is all. The caller frees it. */
char *membership_describe(struct analysis *analysis, const struct membership *group);

/* Any page but the list. */
void page_draw(struct view *view, struct area area);
/* As much of a stack as fits, with room kept for its lines of Python. */
void preview_draw(struct analysis *analysis, uint32_t stack_id, const char *title, struct area area);
