/* Reads the names and line tables of a JVM's methods. */
#pragma once

#include "runtime/hotspot/layout.h"
#include "symbols/source.h"

typedef struct {
	SourceLocation function; /* Without a line. Equal strings are the same string, and outlive the method. */
	uint64_t bytecode_address;
	uint32_t bytecode_size; /* 0 for a native method. */
	bool is_permanent;      /* Its class is never unloaded. */
	uint32_t sightings;     /* How many reads in a row have found it at its address. */
	int64_t first_read_ns, read_ns;
	int64_t used_ns; /* The time of the stack for which it was read. */
	GArray *lines;
} JavaMethod;

typedef struct JavaMethods JavaMethods;

JavaMethods *java_methods_new(Jvm *jvm);
void java_methods_free(JavaMethods *methods);

/* The method that was at an address at that time, or NULL if none surely was. Valid until the next call. */
const JavaMethod *java_methods_find(JavaMethods *methods, uint64_t address, int64_t time_ns);

/* 0 if unknown. A negative index stands for the method's entry. */
uint32_t java_method_line(const JavaMethod *method, int64_t bytecode_index);
