/*
 * The code of one process that is safe to translate: private, read-only mappings of ELF files, less the pages that
 * have been written to and the critical sections of restartable sequences.
 */
#pragma once

#include "burst/modules.h"

typedef struct {
	MapsLine mapping;
	BurstModule *module; /* NULL until the region is opened. */
	uint64_t load_bias;  /* An address less this is an ELF address. */
	bool is_opened;
	bool is_prefilled; /* Left to the caller. */
	GArray *excluded;  /* AddressRange */
	/* A word that identifies a library that could be unloaded, and its address. Or 0. */
	uint64_t guard_address;
	uint64_t guard_value;
} CodeRegion;

typedef struct Regions Regions;

Regions *regions_new(BurstModules *modules);
void regions_free(Regions *map);

typedef enum {
	REGIONS_SAME,
	REGIONS_STALE, /* Code in an opened region has since changed or gone. */
	REGIONS_UNREADABLE,
} RegionsChange;

/* Reads the mappings again, through a living thread. Regions found before are no longer valid. */
RegionsChange regions_refresh(Regions *map, pid_t tid);

/*
 * The region that holds an address, or NULL. It may still exclude that address. The thread of the last refresh must be
 * stopped and about to run that code, which proves that the module has been relocated.
 */
CodeRegion *regions_open(Regions *map, uint64_t address);

/* The same at any time, among the regions that have been opened. */
CodeRegion *regions_find(const Regions *map, uint64_t address);

/* Narrows a range around `address` to what may be translated. False if the address itself may not be. */
bool code_region_clip(const CodeRegion *region, uint64_t address, AddressRange *range);

bool regions_overlaps(const Regions *map, AddressRange range);

/* As of the last refresh. */
const TaskMaps *regions_maps(const Regions *map);
