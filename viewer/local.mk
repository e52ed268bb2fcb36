memtrack_SOURCES += \
	viewer/viewer.h \
	viewer/server/flame_tree.c viewer/server/flame_tree.h \
	viewer/server/measurement.c viewer/server/measurement.h \
	viewer/server/query.c viewer/server/query.h \
	viewer/server/replies.c viewer/server/replies.h \
	viewer/server/saved_page.c \
	viewer/server/server.c \
	viewer/server/session.c viewer/server/session.h \
	viewer/server/parts/breakdowns.c \
	viewer/server/parts/flame.c \
	viewer/server/parts/holders.c \
	viewer/server/parts/overview.c \
	viewer/server/parts/parts.c viewer/server/parts/parts.h \
	viewer/server/parts/problems.c \
	viewer/server/parts/sites.c \
	viewer/server/parts/timeline.c \
	viewer/server/parts/verdicts.c
memtrack_LDADD += $(MICROHTTPD_LIBS)

page_sources = \
	$(srcdir)/viewer/bundle.js \
	$(srcdir)/viewer/package-lock.json \
	$(srcdir)/viewer/package.json \
	$(srcdir)/viewer/page/breakdowns.js \
	$(srcdir)/viewer/page/colours.js \
	$(srcdir)/viewer/page/controls.css \
	$(srcdir)/viewer/page/controls.js \
	$(srcdir)/viewer/page/dom.js \
	$(srcdir)/viewer/page/flame.js \
	$(srcdir)/viewer/page/format.js \
	$(srcdir)/viewer/page/holders.css \
	$(srcdir)/viewer/page/holders.js \
	$(srcdir)/viewer/page/index.html \
	$(srcdir)/viewer/page/main.js \
	$(srcdir)/viewer/page/measures.js \
	$(srcdir)/viewer/page/objects.js \
	$(srcdir)/viewer/page/panels.css \
	$(srcdir)/viewer/page/problems.js \
	$(srcdir)/viewer/page/sites.js \
	$(srcdir)/viewer/page/snapshots.js \
	$(srcdir)/viewer/page/source.js \
	$(srcdir)/viewer/page/stack.js \
	$(srcdir)/viewer/page/state.js \
	$(srcdir)/viewer/page/style.css \
	$(srcdir)/viewer/page/themes.css \
	$(srcdir)/viewer/page/timeline.js \
	$(srcdir)/viewer/page/verdicts.js \
	$(srcdir)/viewer/page/window.js

EXTRA_DIST += $(page_sources) viewer/bundle.sh viewer/install-packages.sh viewer/page/types.d.ts \
	viewer/lint/eslint.config.js viewer/lint/package-lock.json viewer/lint/package.json viewer/lint/run.sh \
	viewer/lint/tsconfig.json
CLEANFILES += viewer/bundle.html

# The assembler embeds the page, out of sight of the compiler's dependency tracking.
viewer/server/replies.$(OBJEXT): viewer/bundle.html
viewer/bundle.html: $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) viewer && $(srcdir)/viewer/bundle.sh $@ $(page_sources)

dist-hook: dist-page
dist-page: viewer/bundle.html
	cp viewer/bundle.html $(distdir)/viewer/prebuilt.html

distclean-local: distclean-page
distclean-page:
	rm -rf viewer/packages viewer/lint-packages

.PHONY: dist-page distclean-page
