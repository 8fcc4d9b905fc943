#include "capture/perf/blind_spots.h"

#include "base/text.h"
#include "base/units.h"
#include "capture/perf/sideband.h"
#include "capture/perf/throttling.h"
#include "os/procfs.h"

#include <unistd.h>

#define POLL_INTERVAL_NS (250 * NS_PER_MS)

typedef enum {
	TOPIC_EXEC,
	TOPIC_THROTTLING,
	TOPIC_CPUS,
	TOPIC_SURVIVORS,
	TOPIC_COUNT,
} Topic;

struct BlindSpots {
	const CaptureOptions *options;
	GHashTable *born;  /* By thread id, the process of each living thread that began during the recording. */
	GHashTable *execs; /* By process, the name of a new program that has mapped nothing yet. */
	char *first_lost;
	uint64_t lost_count;
	bool expects_events;
	bool keeps_mappings; /* Of the processes that were lost. */

	int64_t started_ns, polled_ns;
	double allowed_samples; /* For a CPU that was busy throughout. */
	unsigned lowest_limit_hz;
	long first_cpu_count;
	bool gained_cpus;

	bool has_news;
	char *sentences[TOPIC_COUNT];
};

BlindSpots *blind_spots_new(const CaptureOptions *options)
{
	BlindSpots *spots = g_new(BlindSpots, 1);
	*spots = (BlindSpots){ .options = options,
		               .born = g_hash_table_new(NULL, NULL),
		               .execs = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		               .lowest_limit_hz = options->frequency_hz,
		               .first_cpu_count = sysconf(_SC_NPROCESSORS_ONLN) };
	return spots;
}

void blind_spots_free(BlindSpots *spots)
{
	g_hash_table_unref(spots->born);
	g_hash_table_unref(spots->execs);
	g_free(spots->first_lost);
	for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
		g_free(spots->sentences[topic]);
	g_free(spots);
}

void blind_spots_see_birth(BlindSpots *spots, int32_t pid, int32_t tid)
{
	g_hash_table_insert(spots->born, GINT_TO_POINTER(tid), GINT_TO_POINTER(pid));
}

void blind_spots_see_death(BlindSpots *spots, int32_t tid)
{
	g_hash_table_remove(spots->born, GINT_TO_POINTER(tid));
}

static void lose_process(BlindSpots *spots, int32_t pid, const char *program)
{
	if (!spots->lost_count++)
		spots->first_lost = g_strdup_printf("%s (process %d)", program, pid);
	spots->has_news = true;
}

void blind_spots_expect_events(BlindSpots *spots, bool are_expected)
{
	spots->expects_events = are_expected;
}

void blind_spots_see_bare_exec(BlindSpots *spots, int32_t pid, const char *program)
{
	g_autofree char *name = text_clean(program, -1);
	spots->keeps_mappings = true;
	if (spots->expects_events)
		lose_process(spots, pid, name);
}

/* When the kernel drops a process at its exec, it reports an exit before the program's first mapping. */
static void see_exit(BlindSpots *spots, const PerfRecord *record)
{
	const char *program = g_hash_table_lookup(spots->execs, GINT_TO_POINTER(record->tid));
	if (program)
		lose_process(spots, record->pid, program);
	else
		blind_spots_see_death(spots, record->tid);
	g_hash_table_remove(spots->execs, GINT_TO_POINTER(record->tid));
}

void blind_spots_see(BlindSpots *spots, PerfRecord record)
{
	if (record.type == PERF_RECORD_FORK) {
		PerfTask task;
		cursor_copy(&record.body, &task, sizeof task);
		blind_spots_see_birth(spots, task.pid, task.tid);
	} else if (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC) {
		cursor_u64(&record.body);
		g_hash_table_insert(spots->execs, GINT_TO_POINTER(record.pid),
		                    text_clean((const char *)record.body.at, -1));
	} else if (record.type == PERF_RECORD_MMAP2) {
		g_hash_table_remove(spots->execs, GINT_TO_POINTER(record.pid));
	} else if (record.type == PERF_RECORD_LOST) {
		g_hash_table_remove_all(spots->execs);
	} else if (record.type == PERF_RECORD_EXIT) {
		see_exit(spots, &record);
	}
}

bool blind_spots_lost_a_process(const BlindSpots *spots)
{
	return spots->lost_count > 0;
}

bool blind_spots_poll(BlindSpots *spots, int64_t now_ns)
{
	if (!spots->started_ns)
		spots->started_ns = spots->polled_ns = now_ns;
	if (now_ns - spots->polled_ns < POLL_INTERVAL_NS)
		return spots->has_news;
	unsigned limit_hz = throttling_limit_hz(), rate_hz = MIN(limit_hz, spots->options->frequency_hz);
	spots->allowed_samples += (double)(now_ns - spots->polled_ns) * rate_hz / NS_PER_S;
	spots->polled_ns = now_ns;
	spots->lowest_limit_hz = MIN(spots->lowest_limit_hz, rate_hz);
	spots->gained_cpus |= sysconf(_SC_NPROCESSORS_ONLN) > spots->first_cpu_count;
	return spots->has_news || spots->lowest_limit_hz < spots->options->frequency_hz ||
	       (spots->gained_cpus && !spots->sentences[TOPIC_CPUS]);
}

G_GNUC_PRINTF(4, 5) static void say(BlindSpots *spots, TraceWriter *writer, Topic topic, const char *format, ...)
{
	static const char *const keys[] = { PROPERTY_LIMITATION "privileged_exec", PROPERTY_LIMITATION "throttling",
		                            PROPERTY_LIMITATION "new_cpus", PROPERTY_LIMITATION "descendants" };
	va_list arguments;
	va_start(arguments, format);
	char *sentence = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (g_strcmp0(sentence, spots->sentences[topic]) != 0)
		trace_writer_set_property(writer, keys[topic], "%s", sentence);
	g_free(spots->sentences[topic]);
	spots->sentences[topic] = sentence;
}

static void say_lost_processes(BlindSpots *spots, bool has_bpf, TraceWriter *writer)
{
	const CaptureOptions *options = spots->options;
	const char *loss =
		!has_bpf ? "All that it and its children did from then on is lost. Put sudo before the command."
		: options->timer == TIMER_PER_THREAD ? "Its samples from then on are lost. Record with --timer cpu."
		: options->counters                  ? "Its counter samples from then on are lost."
		: geteuid() != 0 && !spots->keeps_mappings
			? "The names of its code are lost. Put sudo before the command."
			: NULL;
	if (loss)
		say(spots, writer, TOPIC_EXEC,
		    "The kernel stopped reporting on %s%s at its exec, as it does for a set-uid, set-gid, capable or "
		    "unreadable program. %s",
		    spots->first_lost, spots->lost_count > 1 ? ", among others," : "", loss);
}

void blind_spots_write(BlindSpots *spots, bool has_bpf, TraceWriter *writer)
{
	spots->has_news = false;
	if (spots->lost_count)
		say_lost_processes(spots, has_bpf, writer);
	if (spots->gained_cpus)
		say(spots, writer, TOPIC_CPUS,
		    "CPUs came online during the recording, and some or all of what ran on them is missing.");
	if (spots->lowest_limit_hz == spots->options->frequency_hz)
		return;
	trace_writer_set_property(writer, PROPERTY_SAMPLE_PERIOD, "%.0f",
	                          (double)(spots->polled_ns - spots->started_ns) / spots->allowed_samples);
	say(spots, writer, TOPIC_THROTTLING,
	    "The kernel throttled sampling during the recording, from %u down to about %u samples a second. Give a "
	    "lower "
	    "-F, or raise its limit: " THROTTLING_CURE,
	    spots->options->frequency_hz, spots->lowest_limit_hz);
}

void blind_spots_write_survivors(BlindSpots *spots, TraceWriter *writer)
{
	g_autoptr(GHashTable) living = g_hash_table_new(NULL, NULL);
	TaskStatus status, eldest = { .start_ticks = UINT64_MAX };
	int32_t eldest_pid = 0;
	GHashTableIter iterator;
	void *tid = NULL, *pid = NULL;
	for (g_hash_table_iter_init(&iterator, spots->born); g_hash_table_iter_next(&iterator, &tid, &pid);) {
		if (!procfs_status(GPOINTER_TO_INT(tid), &status) || status.is_exiting ||
		    !g_hash_table_add(living, pid) || !procfs_status(GPOINTER_TO_INT(pid), &status))
			continue;
		/* The eldest is the likeliest to be the parent of the others, which -p includes. */
		if ((COMPARE(status.start_ticks, eldest.start_ticks) ?: COMPARE(GPOINTER_TO_INT(pid), eldest_pid)) <
		    0) {
			eldest = status;
			eldest_pid = GPOINTER_TO_INT(pid);
		}
	}
	if (!eldest_pid)
		return;
	g_autofree char *name = text_clean(eldest.name, -1);
	g_autofree char *others = g_hash_table_size(living) > 1
	                                  ? g_strdup_printf(" with %u more", g_hash_table_size(living) - 1)
	                                  : g_strdup("");
	say(spots, writer, TOPIC_SURVIVORS,
	    "To record what goes on, run 'whyslow record -p %d'. This recording ended with the program, but its "
	    "descendant %s (process %d) lives on%s, as a daemon does.",
	    eldest_pid, name, eldest_pid, others);
}

char *blind_spots_describe(const BlindSpots *spots)
{
	GString *text = g_string_new(NULL);
	for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
		if (spots->sentences[topic])
			g_string_append_printf(text, "%s%s", text->len ? "\n" : "", spots->sentences[topic]);
	return g_string_free(text, FALSE);
}
