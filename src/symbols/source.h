/* What is known of one code address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
	const char *function;      /* Demangled, without parameters or compiler suffixes. Never NULL. */
	const char *linkage_name;  /* As the compiler spelled it, or NULL. */
	const char *file;          /* Or NULL. */
	const char *function_file; /* Where the function is declared, or NULL. */
	uint32_t line;             /* 0 if unknown, like the next two. */
	uint32_t function_line;    /* Where the function is declared. */
	uint32_t discriminator;
	bool is_system; /* Part of a C library that was linked into the binary. */
} SourceLocation;

typedef struct {
	/* The contiguous piece of machine code around the address. Its size is 0 if the bounds are unknown. */
	uint64_t function_start;
	uint64_t function_size;
	/* At least one. The real function comes first, then each one inlined into it. */
	const SourceLocation *locations;
	uint32_t location_count;
} SourceInfo;
