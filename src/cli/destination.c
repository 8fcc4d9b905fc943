#include "cli/destination.h"

#include <sys/stat.h>

OutputFile *destination_open(const char *path, const char *trace_path, GError **error)
{
	struct stat output, trace;
	if (stat(path, &output) == 0 && stat(trace_path, &trace) == 0 && output.st_dev == trace.st_dev &&
	    output.st_ino == trace.st_ino) {
		fail_usage(error, "%s is the trace itself; name another file for the output", path);
		return NULL;
	}
	return output_file_open(path, error);
}
