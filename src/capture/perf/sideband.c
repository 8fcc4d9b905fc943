#include "capture/perf/sideband.h"

#include "symbols/elf/elf_file.h"

typedef struct {
	int32_t pid, tid;
	uint64_t start, size, file_offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t build_id_size, reserved[3];
			uint8_t build_id[20];
		};
	};
	uint32_t protection, flags;
} PerfMapping;

static void apply_mapping(AddressSpaces *spaces, PerfRecord *record)
{
	PerfMapping mapping;
	cursor_copy(&record->body, &mapping, sizeof mapping);
	bool has_build_id = record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	g_autofree char *build_id =
		has_build_id && mapping.build_id_size ? build_id_text(mapping.build_id, mapping.build_id_size) : NULL;
	MappedFile file = {
		.start = mapping.start,
		.end = mapping.start + mapping.size,
		.file_offset = mapping.file_offset,
		.path = (const char *)record->body.at,
		.build_id = build_id,
		.inode = has_build_id ? 0 : mapping.inode,
	};
	address_spaces_map(spaces, mapping.pid, &file, record->time_ns);
}

uint64_t sideband_apply(AddressSpaces *spaces, PerfRecord record)
{
	if (record.type == PERF_RECORD_MMAP2) {
		apply_mapping(spaces, &record);
	} else if (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC) {
		address_spaces_exec(spaces, record.pid, record.time_ns);
	} else if (record.type == PERF_RECORD_FORK) {
		PerfTask task;
		cursor_copy(&record.body, &task, sizeof task);
		if (task.pid == task.tid)
			address_spaces_fork(spaces, task.parent_pid, task.pid, record.time_ns);
	} else if (record.type == PERF_RECORD_LOST) {
		cursor_u64(&record.body);
		return cursor_u64(&record.body);
	}
	return 0;
}
