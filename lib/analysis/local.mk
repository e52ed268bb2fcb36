analysis_sources = \
	lib/analysis/analysis.c lib/analysis/analysis.h \
	lib/analysis/filter.c lib/analysis/filter.h \
	lib/analysis/groups.c lib/analysis/groups.h \
	lib/analysis/heap_changes.c lib/analysis/heap_changes.h \
	lib/analysis/line_sums.c lib/analysis/line_sums.h \
	lib/analysis/sums.h \
	lib/analysis/window.c lib/analysis/window.h \
	lib/analysis/findings/advice.c lib/analysis/findings/advice.h \
	lib/analysis/findings/blocks.c lib/analysis/findings/blocks.h \
	lib/analysis/findings/contents.c lib/analysis/findings/contents.h \
	lib/analysis/findings/earlier_holders.c lib/analysis/findings/earlier_holders.h \
	lib/analysis/findings/finding.c lib/analysis/findings/finding.h \
	lib/analysis/findings/findings.c lib/analysis/findings/findings.h \
	lib/analysis/findings/holder_advice.c lib/analysis/findings/holder_advice.h \
	lib/analysis/findings/holders.c lib/analysis/findings/holders.h \
	lib/analysis/findings/line_table.c lib/analysis/findings/line_table.h \
	lib/analysis/findings/out_of_memory.c lib/analysis/findings/out_of_memory.h \
	lib/analysis/findings/resident.c lib/analysis/findings/resident.h \
	lib/analysis/findings/wording.c lib/analysis/findings/wording.h \
	lib/analysis/growth/growth.c lib/analysis/growth/growth.h \
	lib/analysis/growth/history.h \
	lib/analysis/growth/history_loader.c lib/analysis/growth/history_loader.h \
	lib/analysis/growth/imports.c lib/analysis/growth/imports.h \
	lib/analysis/growth/row_trends.c lib/analysis/growth/row_trends.h \
	lib/analysis/growth/steady_state.c lib/analysis/growth/steady_state.h \
	lib/analysis/growth/trend.c lib/analysis/growth/trend.h \
	lib/analysis/growth/work_clock.c lib/analysis/growth/work_clock.h \
	lib/analysis/holders/holder_list.c lib/analysis/holders/holder_list.h \
	lib/analysis/holders/holder_shares.c lib/analysis/holders/holder_shares.h \
	lib/analysis/holders/named_holders.c lib/analysis/holders/named_holders.h \
	lib/analysis/holders/snapshot_set.c lib/analysis/holders/snapshot_set.h \
	lib/analysis/holders/type_list.c lib/analysis/holders/type_list.h \
	lib/analysis/leaks/leaks.c lib/analysis/leaks/leaks.h \
	lib/analysis/leaks/reference_chain.c lib/analysis/leaks/reference_chain.h \
	lib/analysis/leaks/row_holders.c lib/analysis/leaks/row_holders.h \
	lib/analysis/leaks/suppressions.c lib/analysis/leaks/suppressions.h \
	lib/analysis/peak/peak_contents.c lib/analysis/peak/peak_contents.h \
	lib/analysis/peak/peak_lines.c lib/analysis/peak/peak_lines.h \
	lib/analysis/peak/process_peak.c lib/analysis/peak/process_peak.h \
	lib/analysis/reports/blind_spots.c lib/analysis/reports/blind_spots.h \
	lib/analysis/reports/diff.c lib/analysis/reports/diff.h \
	lib/analysis/reports/error_summary.c lib/analysis/reports/error_summary.h \
	lib/analysis/reports/heap_snapshots.c lib/analysis/reports/heap_snapshots.h \
	lib/analysis/reports/histograms.c lib/analysis/reports/histograms.h \
	lib/analysis/reports/module_timeline.c lib/analysis/reports/module_timeline.h \
	lib/analysis/reports/modules.c lib/analysis/reports/modules.h \
	lib/analysis/reports/ranks.c lib/analysis/reports/ranks.h \
	lib/analysis/reports/selection.c lib/analysis/reports/selection.h \
	lib/analysis/reports/site_table.c lib/analysis/reports/site_table.h \
	lib/analysis/reports/top_rows.c lib/analysis/reports/top_rows.h \
	lib/analysis/rss/earlier.c lib/analysis/rss/earlier.h \
	lib/analysis/rss/free_space.c lib/analysis/rss/free_space.h \
	lib/analysis/rss/resident.c lib/analysis/rss/resident.h \
	lib/analysis/rss/rss_breakdown.c lib/analysis/rss/rss_breakdown.h \
	lib/analysis/stacks/attribution.c lib/analysis/stacks/attribution.h \
	lib/analysis/stacks/call_tree.c lib/analysis/stacks/call_tree.h \
	lib/analysis/stacks/labels.c lib/analysis/stacks/labels.h \
	lib/analysis/stacks/names.c lib/analysis/stacks/names.h \
	lib/analysis/stacks/python_files.c lib/analysis/stacks/python_files.h \
	lib/analysis/stacks/user_lines.c lib/analysis/stacks/user_lines.h \
	lib/analysis/stacks/wrappers.c lib/analysis/stacks/wrappers.h

noinst_LIBRARIES += libanalysis.a
libanalysis_a_SOURCES = $(analysis_sources)

# The assembler embeds these files, out of sight of the compiler's dependency tracking.
analysis_data = data/advice.txt data/components.txt data/contents.txt data/suppressions.txt data/wrappers.txt
dist_pkgdata_DATA += $(analysis_data)
$(libanalysis_a_OBJECTS): $(analysis_data)
