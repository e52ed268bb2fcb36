memtrack_SOURCES += \
	viewer/top/draw.h \
	viewer/top/feed.c viewer/top/feed.h \
	viewer/top/heading.c \
	viewer/top/judging.c viewer/top/judging.h \
	viewer/top/labels.c viewer/top/labels.h \
	viewer/top/list.c \
	viewer/top/pages.c \
	viewer/top/reading.c viewer/top/reading.h \
	viewer/top/screen.c viewer/top/screen.h \
	viewer/top/top.c \
	viewer/top/view.c viewer/top/view.h
memtrack_LDADD += $(NCURSES_LIBS)
# Its other flags choose feature macros for all files, which _GNU_SOURCE covers.
AM_CPPFLAGS += $(filter -I%,$(NCURSES_CFLAGS))
