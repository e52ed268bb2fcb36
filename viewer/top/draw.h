/* The functions that draw each part of top's screen. */
#pragma once

#include "viewer/top/screen.h"
#include "viewer/top/view.h"

#define LOOKING_FOR_FINDINGS "Looking for leaks and growth..."

/* Lines of the screen, up to just before `end`. */
struct area {
    int first;
    int end;
};

/* Draws the top of the screen, and returns how many lines that took. */
int heading_draw(const struct view *view);
void keys_draw(const struct view *view, int line);

void list_draw(struct view *view, struct area area);

/* Draws any panel but the list. */
void panel_draw(struct view *view, struct area area);
/* Draws as much of a stack as fits, always with its owner and with the line that `--by python` shows. */
void preview_draw(struct analysis *analysis, uint32_t stack_id, const char *title, struct area area);
