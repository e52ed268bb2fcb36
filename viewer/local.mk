memtrack_SOURCES += \
	viewer/answers.c viewer/answers.h \
	viewer/command.c \
	viewer/flame.c viewer/flame.h \
	viewer/outline.c viewer/outline.h \
	viewer/page.c viewer/page.h \
	viewer/parts/breakdowns.c \
	viewer/parts/graph.c \
	viewer/parts/overview.c \
	viewer/parts/sites.c \
	viewer/parts/timeline.c \
	viewer/parts/troubles.c \
	viewer/parts/verdicts.c \
	viewer/query.c viewer/query.h \
	viewer/saved.c \
	viewer/server.c viewer/server.h \
	viewer/session.c viewer/session.h \
	viewer/values.c viewer/values.h \
	viewer/weighing.c viewer/weighing.h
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
	$(srcdir)/viewer/page/index.html \
	$(srcdir)/viewer/page/main.js \
	$(srcdir)/viewer/page/measures.js \
	$(srcdir)/viewer/page/panels.css \
	$(srcdir)/viewer/page/sites.js \
	$(srcdir)/viewer/page/source.js \
	$(srcdir)/viewer/page/stack.js \
	$(srcdir)/viewer/page/state.js \
	$(srcdir)/viewer/page/style.css \
	$(srcdir)/viewer/page/themes.css \
	$(srcdir)/viewer/page/timeline.js \
	$(srcdir)/viewer/page/troubles.js \
	$(srcdir)/viewer/page/verdicts.js \
	$(srcdir)/viewer/page/window.js

EXTRA_DIST += $(page_sources) viewer/bundle.sh viewer/install-packages.sh viewer/page/types.d.ts \
	viewer/lint/eslint.config.js viewer/lint/package-lock.json viewer/lint/package.json viewer/lint/run.sh \
	viewer/lint/tsconfig.json
dist_doc_DATA += docs/guide.md docs/viewer.md docs/viewer.png
CLEANFILES += viewer/bundle.html

# The assembler embeds the page, out of sight of the compiler's dependency tracking.
viewer/page.$(OBJEXT): viewer/bundle.html
viewer/bundle.html: $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) viewer && $(srcdir)/viewer/bundle.sh $@ $(page_sources)

dist-hook: dist-page
dist-page: viewer/bundle.html
	cp viewer/bundle.html $(distdir)/viewer/prebuilt.html

distclean-local: distclean-page
distclean-page:
	rm -rf viewer/packages viewer/lint-packages

.PHONY: dist-page distclean-page
