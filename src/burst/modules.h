/* The ELF files whose code runs in bursts, shared by all the processes that map them. */
#pragma once

#include "burst/translator/code_cache.h"
#include "os/task_maps.h"
#include "symbols/symbolizer.h"

/* All addresses are ELF addresses. */
typedef struct {
	uint32_t id; /* From 1, in the order of opening. */
	Binary *binary;
	Symbolizer *symbolizer;
	uint64_t inode; /* 0 for the vDSO. */
	bool is_program;
	bool has_read_bounds;  /* Whether the first, slow look-up of a function is behind us. */
	GArray *hot_addresses; /* Those (uint64_t) that an earlier trace of this build saw, hottest first. */
	AddressRange code;     /* Spans all that a process has had executable. */
	GArray *excluded;      /* AddressRange: what is unsafe to translate in some process, and so in all. */
	/* A word that identifies a library that could be unloaded, and its address. Or 0. */
	uint64_t guard_address;
	uint64_t guard_value;
} BurstModule;

typedef struct BurstModules BurstModules;

BurstModules *burst_modules_new(void);
void burst_modules_free(BurstModules *modules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BurstModules, burst_modules_free)

/* Adds to the `hot_addresses` of any module with this build id that is opened later. */
void burst_modules_expect(BurstModules *modules, const char *build_id, uint64_t elf_address);

BurstModule *burst_modules_get(const BurstModules *modules, uint32_t id);

/* NULL if the mapping's file has not been opened, or has been overwritten since. */
BurstModule *burst_modules_find(const BurstModules *modules, const MapsLine *mapping);

/* The file behind a thread's mapping, or NULL if that is no ELF file. It lives as long as `modules`. */
BurstModule *burst_modules_open(BurstModules *modules, pid_t tid, const MapsLine *mapping);

/* Returns whether any of the range is new. */
bool burst_module_exclude(BurstModule *module, AddressRange range);

/* Narrows a range around `address` to what may be translated. False if the address itself may not be. */
bool burst_module_clip(const BurstModule *module, uint64_t address, AddressRange *range);

/* Translations made before this are not to be run. */
void burst_modules_revise(BurstModules *modules);
unsigned burst_modules_revision(const BurstModules *modules);

/* A module's image has room on both sides for whatever its code can reach directly. */
#define MODULE_MARGIN (UINT64_C(1) << 32)
#define MODULE_MAX_ADDRESS ((UINT64_C(1) << CODE_IMAGE_BITS) - 2 * MODULE_MARGIN)

static inline uint64_t lasting_address(const BurstModule *module, uint64_t elf_address)
{
	return ((uint64_t)module->id << CODE_IMAGE_BITS) + MODULE_MARGIN + elf_address;
}

static inline uint32_t lasting_module_id(uint64_t address)
{
	return address >> CODE_IMAGE_BITS;
}

static inline uint64_t lasting_elf_address(uint64_t address)
{
	return address ? address % (UINT64_C(1) << CODE_IMAGE_BITS) - MODULE_MARGIN : 0;
}
