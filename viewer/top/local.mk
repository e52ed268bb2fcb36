memtrack_SOURCES += \
	viewer/top/background_job.h \
	viewer/top/cells.c viewer/top/cells.h \
	viewer/top/draw.h \
	viewer/top/feed.c viewer/top/feed.h \
	viewer/top/findings_feed.c viewer/top/findings_feed.h \
	viewer/top/heading.c \
	viewer/top/list.c \
	viewer/top/panels.c \
	viewer/top/refresh.c viewer/top/refresh.h \
	viewer/top/screen.c viewer/top/screen.h \
	viewer/top/top.c \
	viewer/top/view.c viewer/top/view.h
memtrack_LDADD += $(NCURSES_LIBS)
# Only the include paths of ncurses are used. Its other flags set feature macros for all files, which _GNU_SOURCE covers.
AM_CPPFLAGS += $(filter -I%,$(NCURSES_CFLAGS))
