dist_man_MANS = docs/memtrack.1 docs/memtrack-player.1 docs/memtrackd.1

# The manual is installed with the folders of the source tree, so that its relative links still work.
nobase_dist_doc_DATA = NEWS README.md docs/design.md docs/reference.md docs/viewer.png \
	docs/tasks/guard-in-ci.md \
	docs/tasks/job-keeps-growing.md \
	docs/tasks/killed-for-memory.md \
	docs/tasks/rss-is-high.md \
	docs/tasks/server-has-grown.md \
	docs/tasks/which-library.md \
	$(manual_examples)
