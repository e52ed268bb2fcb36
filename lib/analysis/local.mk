analysis_sources = \
	lib/analysis/activity.c lib/analysis/activity.h \
	lib/analysis/advice.c lib/analysis/advice.h \
	lib/analysis/analysis.c lib/analysis/analysis.h \
	lib/analysis/blind_spots.c lib/analysis/blind_spots.h \
	lib/analysis/changes.c lib/analysis/changes.h \
	lib/analysis/courses.c lib/analysis/courses.h \
	lib/analysis/difference.c lib/analysis/difference.h \
	lib/analysis/filter.c lib/analysis/filter.h \
	lib/analysis/findings/blocks.c lib/analysis/findings/blocks.h \
	lib/analysis/findings/contents.c lib/analysis/findings/contents.h \
	lib/analysis/findings/finding.c lib/analysis/findings/finding.h \
	lib/analysis/findings/findings.c lib/analysis/findings/findings.h \
	lib/analysis/findings/lines.c lib/analysis/findings/lines.h \
	lib/analysis/findings/resident.c lib/analysis/findings/resident.h \
	lib/analysis/findings/out_of_memory.c lib/analysis/findings/out_of_memory.h \
	lib/analysis/findings/side_effects.c lib/analysis/findings/side_effects.h \
	lib/analysis/findings/wording.c lib/analysis/findings/wording.h \
	lib/analysis/footprint.c lib/analysis/footprint.h \
	lib/analysis/groups.c lib/analysis/groups.h \
	lib/analysis/growth.c lib/analysis/growth.h \
	lib/analysis/histograms.c lib/analysis/histograms.h \
	lib/analysis/history.c lib/analysis/history.h \
	lib/analysis/holders.c lib/analysis/holders.h \
	lib/analysis/imports.c lib/analysis/imports.h \
	lib/analysis/keepers.c lib/analysis/keepers.h \
	lib/analysis/layers.c lib/analysis/layers.h \
	lib/analysis/leaks.c lib/analysis/leaks.h \
	lib/analysis/line_sums.c lib/analysis/line_sums.h \
	lib/analysis/misuses.c lib/analysis/misuses.h \
	lib/analysis/modules.c lib/analysis/modules.h \
	lib/analysis/names.c lib/analysis/names.h \
	lib/analysis/owners.c lib/analysis/owners.h \
	lib/analysis/python_files.c lib/analysis/python_files.h \
	lib/analysis/user_lines.c lib/analysis/user_lines.h \
	lib/analysis/peak_holdings.c lib/analysis/peak_holdings.h \
	lib/analysis/peak_lines.c lib/analysis/peak_lines.h \
	lib/analysis/periods.c lib/analysis/periods.h \
	lib/analysis/process_peak.c lib/analysis/process_peak.h \
	lib/analysis/counter_snapshot.c lib/analysis/counter_snapshot.h \
	lib/analysis/ranks.c lib/analysis/ranks.h \
	lib/analysis/replayed.h \
	lib/analysis/resident.c lib/analysis/resident.h \
	lib/analysis/series.c lib/analysis/series.h \
	lib/analysis/scannable.c lib/analysis/scannable.h \
	lib/analysis/site_table.c lib/analysis/site_table.h \
	lib/analysis/snapshots.c lib/analysis/snapshots.h \
	lib/analysis/steady.c lib/analysis/steady.h \
	lib/analysis/suppressions.c lib/analysis/suppressions.h \
	lib/analysis/trend.c lib/analysis/trend.h \
	lib/analysis/window.c lib/analysis/window.h \
	lib/analysis/wrappers.c lib/analysis/wrappers.h

noinst_LIBRARIES += libanalysis.a
libanalysis_a_SOURCES = $(analysis_sources)

# The assembler embeds these files, out of sight of the compiler's dependency tracking.
analysis_data = data/advice.txt data/components.txt data/contents.txt data/suppressions.txt data/wrappers.txt
dist_pkgdata_DATA += $(analysis_data)
$(libanalysis_a_OBJECTS): $(analysis_data)
