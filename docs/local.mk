dist_man_MANS = docs/memtrack.1 docs/memtrack-player.1 docs/memtrackd.1
dist_doc_DATA = NEWS README.md docs/viewer.png \
	docs/cluster.md \
	docs/design.md \
	docs/doctor.md \
	docs/errors.md \
	docs/export.md \
	docs/format.md \
	docs/guide.md \
	docs/heaps.md \
	docs/install.md \
	docs/leaks.md \
	docs/limits.md \
	docs/performance.md \
	docs/privacy.md \
	docs/production.md \
	docs/python.md \
	docs/recording.md \
	docs/replay.md \
	docs/reports.md \
	docs/rss.md \
	docs/top.md \
	docs/viewer.md
