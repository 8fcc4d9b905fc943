/* What mappings.bpf.c tells the recorder. */
#pragma once

#include <stdint.h>

enum {
	MAPPING_PATH_SIZE = 4096,
	MAPPING_NAME_SIZE = 256,
};

typedef enum {
	MAPPING_BIRTH,
	MAPPING_DEATH,
	MAPPING_EXEC,
	MAPPING_FILE,
	MAPPING_ANONYMOUS,
	MAPPING_VDSO,
} MappingKind;

struct mapping_record {
	uint64_t time_ns;
	int32_t pid, tid;
	int32_t parent_pid; /* Of a birth. */
	uint8_t kind;
	uint8_t has_perf_events; /* After an exec. */
	uint16_t names_size;
	uint64_t start, end, file_offset;
	uint64_t inode, modified_ns;
	/* A file's path from the leaf to the root, or the name that an exec gave. Each name ends in a zero. */
	char names[MAPPING_PATH_SIZE + MAPPING_NAME_SIZE];
};
