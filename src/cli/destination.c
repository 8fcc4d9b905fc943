#include "cli/destination.h"

#include <sys/stat.h>

OutputFile *destination_open(const char *path, const char *input_path, GError **error)
{
	struct stat output, input;
	if (stat(path, &output) == 0 && stat(input_path, &input) == 0 && output.st_dev == input.st_dev &&
	    output.st_ino == input.st_ino) {
		fail_usage(error, "%s is the input itself; name another file for the output", path);
		return NULL;
	}
	return output_file_open(path, error);
}
