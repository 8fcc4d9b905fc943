#include "support/imported.h"

#include "base/units.h"
#include "import/import.h"

#include <sys/mman.h>
#include <unistd.h>

Timeline *imported_timeline(const void *bytes, size_t size, bool use_local_files, GError **error)
{
	int fd = memfd_create("imported", MFD_CLOEXEC);
	g_autoptr(TraceWriter) writer = trace_writer_new(fd);
	g_auto(Import) import = import_begin(writer, use_local_files);
	g_autofree void *exact_copy = g_memdup2(bytes, size);
	Timeline *timeline = NULL;
	if (import_any(&import, cursor_over(exact_copy, size), error)) {
		g_autoptr(GError) problem = NULL;
		g_assert_true(trace_writer_finish(writer, NULL));
		g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(fd, FALSE, NULL);
		g_autoptr(GBytes) file = g_mapped_file_get_bytes(mapped);
		Trace *trace = trace_open_bytes(file, &problem);
		timeline = trace ? timeline_new(trace, &problem) : NULL;
		g_assert_no_error(problem);
	}
	close(fd);
	return timeline;
}

void imported_assert_refused(const void *bytes, size_t size, const char *words)
{
	g_autoptr(GError) error = NULL;
	g_assert_null(imported_timeline(bytes, size, false, &error));
	if (!strstr(error->message, words))
		g_error("'%s' lacks '%s'", error->message, words);
}

const Thread *imported_thread(const Timeline *timeline, int32_t tid)
{
	for (ThreadId id = timeline->thread_count - 1; id; id--)
		if (timeline->threads[id].tid == tid)
			return &timeline->threads[id];
	g_error("there is no thread %d", tid);
}

char *imported_story(const Timeline *timeline, int32_t tid)
{
	static const char *const causes[] = { [WAKE_TIMER] = "timer",
		                              [WAKE_DISK] = "disk",
		                              [WAKE_NETWORK] = "network",
		                              [WAKE_INTERRUPT] = "interrupt",
		                              [WAKE_NEVER] = NULL };
	const Thread *thread = imported_thread(timeline, tid);
	GString *story = g_string_new(thread->outside ? "outside" : "");
	for (uint32_t i = 0; i < thread->span_count; i++) {
		const Span *span = &thread->spans[i];
		if (!span_duration_ns(span))
			continue;
		g_string_append_printf(story, "%s%s %g", story->len ? ", " : "",
		                       span->flags & SPAN_UNINTERRUPTIBLE ? "stuck" : span_state_name(span->state),
		                       (double)span_duration_ns(span) / NS_PER_US);
		const char *cause = span->state == SPAN_BLOCKED && span_waker(span)
		                            ? timeline->threads[span_waker(span)].name
		                            : causes[span->cause];
		if (cause)
			g_string_append_printf(story, " by %s", cause);
	}
	g_string_append(story, thread->exited ? ", exit" : "");
	return g_string_free(story, FALSE);
}

void imported_survive_damage(const void *bytes, size_t size, unsigned rounds)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned accepted = 0;
	for (unsigned round = 0; round < rounds; round++) {
		g_autofree uint8_t *copy = g_memdup2(bytes, size);
		for (int changes = g_rand_int_range(random, 1, 8); changes; changes--) {
			uint8_t borrowed = copy[g_rand_int_range(random, 0, size)];
			copy[g_rand_int_range(random, 0, size)] =
				g_rand_boolean(random) ? g_rand_int(random) : borrowed;
		}
		size_t kept = round % 4 ? size : (size_t)g_rand_int_range(random, 0, size);
		g_autoptr(GError) error = NULL;
		g_autoptr(Timeline) timeline = imported_timeline(copy, kept, false, &error);
		g_assert_true(!timeline != !error);
		accepted += timeline != NULL;
	}
	g_assert_cmpuint(accepted, >, rounds / 4);
}
