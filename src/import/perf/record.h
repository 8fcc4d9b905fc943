/* The kernel's records in perf.data, whose layout depends on the event that they belong to. */
#pragma once

#include "import/perf/file.h"

typedef struct {
	uint32_t type;
	uint16_t misc;
	Cursor body;

	/* Set by perf_record_identify(). An id that the record lacks is -1, and a time 0. */
	PerfEvent *event;
	int32_t pid, tid, cpu;
	uint64_t time_ns;
	uint64_t ip, period; /* Of a sample. */
} PerfFileRecord;

typedef struct {
	uint64_t from, to;
	uint64_t flags;
} PerfBranch;

/* The parts of a sample that vary in size. One that it lacks is empty. */
typedef struct {
	Cursor counters; /* Entries of `counter_size` bytes that begin with a value and an id, if a group was read. */
	size_t counter_size;
	Cursor chain;     /* Addresses, innermost first, between PERF_CONTEXT marks. */
	Cursor raw;       /* A tracepoint's fields. */
	Cursor branches;  /* PerfBranch, newest first. */
	Cursor registers; /* Of a 64-bit process in user mode. */
	Cursor stack;
} PerfSample;

/* Reads the fields that say who and when, and leaves the rest in `body`. False if the record is too short. */
bool perf_record_identify(const PerfFile *file, PerfFileRecord *record);

/* False if the sample is too short. */
bool perf_record_sample(const PerfFileRecord *record, PerfSample *sample);

typedef struct {
	int32_t pid;
	uint64_t start, size, file_offset;
	bool executable;
	bool in_kernel;
	const char *path;
	const char *build_id; /* From the record or the file's table. "" if neither has one. */
	/* 0 in the older kind of record, and in one that has a build id. */
	uint64_t inode, generation;
} PerfMapping;

/* For PERF_RECORD_MMAP and PERF_RECORD_MMAP2. */
bool perf_record_mapping(PerfFile *file, const PerfFileRecord *record, PerfMapping *mapping);
