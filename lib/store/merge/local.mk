store_merge_sources = \
	lib/store/merge/blobs.c lib/store/merge/blobs.h \
	lib/store/merge/merge.c lib/store/merge/merge.h \
	lib/store/merge/shared.c lib/store/merge/shared.h \
	lib/store/merge/source.h \
	lib/store/merge/table_copy.c lib/store/merge/table_copy.h
