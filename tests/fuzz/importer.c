#include "fuzz/fuzz.h"

#include "timeline/timeline.h"

#include <sys/mman.h>
#include <unistd.h>

void fuzz_importer(bool (*importer)(Import *import, Cursor input, GError **error), Cursor input)
{
	int fd = memfd_create("imported", MFD_CLOEXEC);
	g_autoptr(TraceWriter) writer = trace_writer_new(fd);
	g_auto(Import) import = import_begin(writer, false);
	g_autoptr(GError) error = NULL;
	if (importer(&import, input, &error) && trace_writer_finish(writer, &error)) {
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
		Trace *trace = trace_open(path, &error);
		g_assert_no_error(error);
		Timeline *timeline = timeline_new(trace, &error);
		g_assert_no_error(error);
		timeline_free(timeline);
	}
	close(fd);
}
