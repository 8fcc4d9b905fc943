/*
 * The code of one process that is safe to translate: private, read-only mappings of ELF files, less the pages that
 * have been written to and the critical sections of restartable sequences.
 */
#pragma once

#include "burst/modules.h"

typedef struct {
	uint64_t start;
	uint64_t end;
} AddressRange;

typedef struct {
	MapsLine mapping;
	CodeModule *module; /* NULL until the region is opened. */
	uint64_t load_bias; /* An address less this is an ELF address. */
	bool is_opened;
	bool is_prefilled; /* Left to the caller. */
	GArray *excluded;  /* AddressRange */
	/* Where a library that could be unloaded has its build id, or 0. */
	uint64_t guard_address;
	uint64_t guard_value;
} CodeRegion;

typedef struct CodeMap CodeMap;

CodeMap *code_map_new(pid_t pid, CodeModules *modules);
void code_map_free(CodeMap *map);

typedef enum {
	CODE_MAP_SAME,
	CODE_MAP_STALE, /* Code in an opened region has since changed or gone. */
	CODE_MAP_UNREADABLE,
} CodeMapChange;

/* Reads the mappings again, through a living thread. Regions found before are no longer valid. */
CodeMapChange code_map_refresh(CodeMap *map, pid_t tid);

/*
 * The region that holds an address, or NULL. It may still exclude that address. The thread of the last refresh must be
 * stopped and about to run that code, which proves that the module has been relocated.
 */
CodeRegion *code_map_open(CodeMap *map, uint64_t address);

/* The same at any time, among the regions that have been opened. */
CodeRegion *code_map_find(const CodeMap *map, uint64_t address);

/* Narrows a range around `address` to what may be translated. False if the address itself may not be. */
bool code_region_clip(const CodeRegion *region, uint64_t address, AddressRange *range);

bool code_map_overlaps(const CodeMap *map, AddressRange range);

/* The mapping that starts at an address, or the one with a name such as "[vdso]". NULL if there is none. */
const MapsLine *code_map_mapping_at(const CodeMap *map, uint64_t start);
const MapsLine *code_map_mapping_named(const CodeMap *map, const char *name);
