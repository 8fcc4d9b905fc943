/* The ELF files whose code runs in bursts, shared by all the processes that map them. */
#pragma once

#include "os/task_maps.h"
#include "symbols/symbolizer.h"

typedef struct {
	uint32_t id; /* From 1, in the order of opening. */
	Binary *binary;
	Symbolizer *symbolizer;
	uint64_t device;
	uint64_t inode;
	bool is_program;
	bool has_read_bounds;  /* Whether the first, slow look-up of a function is behind us. */
	GArray *hot_addresses; /* ELF addresses (uint64_t) that an earlier trace of this build saw, hottest first. */
} BurstModule;

typedef struct BurstModules BurstModules;

BurstModules *burst_modules_new(void);
void burst_modules_free(BurstModules *modules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BurstModules, burst_modules_free)

/* Adds to the `hot_addresses` of any module with this build id that is opened later. */
void burst_modules_expect(BurstModules *modules, const char *build_id, uint64_t elf_address);

BurstModule *burst_modules_get(const BurstModules *modules, uint32_t id);

/* The file behind a thread's mapping, or NULL if that is no ELF file. It lives as long as `modules`. */
BurstModule *burst_modules_open(BurstModules *modules, pid_t tid, const MapsLine *mapping);
