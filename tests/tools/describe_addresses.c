/*
 * Usage: describe_addresses BINARY [ROOT] < ADDRESSES
 * Prints a line for each hexadecimal ELF address: function, file and line of each location, separated by tabs.
 * Says on standard error why any debug information could not be read.
 */
#include "symbols/symbolizer.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Binary) binary = argc > 1 ? binary_open(argv[1], &error) : NULL;
	if (!binary) {
		fprintf(stderr, "%s\n", error ? error->message : "usage: describe_addresses BINARY [ROOT] < ADDRESSES");
		return 1;
	}
	g_autoptr(Symbolizer) symbolizer = symbolizer_new(binary, argc > 2 ? open(argv[2], O_PATH) : -1);
	for (char line[64]; fgets(line, sizeof line, stdin);) {
		SourceInfo info = symbolizer_describe(symbolizer, strtoull(line, NULL, 16));
		for (uint32_t i = 0; i < info.location_count; i++) {
			const SourceLocation *location = &info.locations[i];
			printf("%s%s\t%s\t%u", i ? "\t" : "", location->function, location->file ?: "", location->line);
		}
		putchar('\n');
	}
	if (symbolizer_fault(symbolizer))
		fprintf(stderr, "%s\n", symbolizer_fault(symbolizer));
	return 0;
}
