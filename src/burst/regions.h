/*
 * Where one process has the modules, and what it has done to them. Only private, read-only mappings of ELF files are
 * safe to translate, less the pages that have been written to and the critical sections of restartable sequences.
 */
#pragma once

#include "burst/modules.h"

typedef struct {
	BurstModule *module;
	uint64_t load_bias; /* An address less this is an ELF address. */
	uint64_t checked;   /* The ELF address up to which its code has been looked at. */
} CodeRegion;

typedef struct {
	BurstModules *modules;
	pid_t tid;
	TaskMaps maps;
	bool is_readable;
	GArray *regions; /* CodeRegion: the modules that have been opened, by any process. */
} Regions;

Regions regions_new(BurstModules *modules);
void regions_clear(Regions *map);

/*
 * Reads the mappings of a living thread's process, which may be another than before, and excludes from the modules
 * what is not safe there. Regions found before are no longer valid.
 */
bool regions_refresh(Regions *map, pid_t tid);

/* The region that holds an address, or NULL. Its module may still exclude that address. */
const CodeRegion *regions_find(const Regions *map, uint64_t address);

/*
 * Opens the module at an address that has no region, and refreshes. The thread must be stopped and about to run that
 * code, which proves that the module has been relocated. False if there is none to open.
 */
bool regions_open(Regions *map, uint64_t address);

/* Whether any region is in this range. */
bool regions_overlap(const Regions *map, AddressRange range);
