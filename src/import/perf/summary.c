#include "import/perf/summary.h"

#include "base/text.h"
#include "base/units.h"
#include "trace/counter_properties.h"

#define RECORD_ALL                                                                                                     \
	"perf record -a --call-graph dwarf -e cpu-clock -e sched:sched_switch -e sched:sched_waking -- PROGRAM"

static GPtrArray *ignored_events(const PerfSurvey *survey)
{
	GPtrArray *names = g_ptr_array_new();
	for (guint i = 0; i < survey->uses->len; i++) {
		const EventUse *use = &g_array_index(survey->uses, EventUse, i);
		if (use->samples && use->role == ROLE_IGNORED)
			g_ptr_array_add(names,
			                (char *)perf_file_event_name(survey->file, survey->file->events->pdata[i]));
	}
	return names;
}

bool perf_summary_check(const PerfSurvey *survey, GError **error)
{
	if (survey->file->is_directory_part)
		return fail(error, "it is one part of the output of 'perf record --threads', which is not supported");
	bool has_counters = false;
	for (guint i = 0; i < survey->uses->len; i++) {
		const EventUse *use = &g_array_index(survey->uses, EventUse, i);
		has_counters |= use->role == ROLE_COUNTER && use->samples;
	}
	if (survey->has_time_samples || has_counters || perf_survey_has_schedule(survey))
		return true;

	g_autoptr(GPtrArray) names = ignored_events(survey);
	g_autofree char *list = import_list_names(names);
	if (survey->file->is_cut && names->len)
		return fail(error, "perf.data is cut short, and the formats of its tracepoints were at its end");
	if (survey->file->is_cut || survey->damage.is_broken || survey->damage.unreadable)
		return fail(error, "perf.data is cut short or damaged, and no samples come before that point");
	if (survey->records[PERF_USER_AUXTRACE])
		return fail(error, "hardware traces, such as Intel PT, are not supported. Turn it into samples with:\n"
		                   "  perf inject --itrace=i100usgl --strip -i FILE -o samples.data");
	if (survey->records[PERF_USER_STAT])
		return fail(error,
		            "the output of 'perf stat record' holds totals, not samples. Record with:\n  " RECORD_ALL);
	return fail(error, "it holds no CPU samples and no context switches%s%s. Record them with:\n  " RECORD_ALL,
	            names->len ? ", only " : "", list);
}

static void write_properties(TraceWriter *writer, const PerfSurvey *survey)
{
	const PerfFile *file = survey->file;
	if (file->command)
		trace_writer_set_property(writer, PROPERTY_COMMAND, "%s", file->command);
	if (file->kernel_release)
		trace_writer_set_property(writer, PROPERTY_KERNEL, "%s", file->kernel_release);
	if (file->cpu_model)
		trace_writer_set_property(writer, PROPERTY_CPU_MODEL, "%s", file->cpu_model);
	if (file->cpu_count && file->cpu_count <= TRACE_MAX_CPUS)
		trace_writer_set_property(writer, PROPERTY_CPU_COUNT, "%u", file->cpu_count);
	if (file->wall_minus_perf_ns)
		trace_writer_set_property(writer, PROPERTY_START_TIME, "%" G_GUINT64_FORMAT,
		                          file->wall_minus_perf_ns + survey->first_ns);
}

/* An event that has no namesake among the counters needs no PMU or modifiers in its name. */
static const char *counter_title(const PerfSurvey *survey, PerfEvent *event)
{
	const char *name = perf_file_event_name(survey->file, event);
	uint32_t config = event->attr.config;
	if (event->attr.type != PERF_TYPE_HARDWARE || config > PERF_COUNT_HW_INSTRUCTIONS)
		return name;
	for (guint i = 0; i < survey->uses->len; i++) {
		const PerfEvent *other = survey->file->events->pdata[i];
		if (other != event && other->attr.type == PERF_TYPE_HARDWARE && (uint32_t)other->attr.config == config)
			return name;
	}
	return config == PERF_COUNT_HW_CPU_CYCLES ? "cycles" : "instructions";
}

static void describe_counter(TraceWriter *writer, const PerfSurvey *survey, PerfEvent *event)
{
	uint8_t counter = perf_survey_use(survey, event)->counter;
	bool is_software = event->attr.type == PERF_TYPE_SOFTWARE || event->attr.type == PERF_TYPE_TRACEPOINT;
	g_autofree char *name_key = g_strdup_printf(PROPERTY_COUNTER_NAME, counter);
	g_autofree char *precision_key = g_strdup_printf(PROPERTY_COUNTER_PRECISION, counter);
	trace_writer_set_property(writer, name_key, "%s", counter_title(survey, event));
	trace_writer_set_property(writer, precision_key, "%u",
	                          is_software ? COUNTER_EXACT : (unsigned)event->attr.precise_ip);
}

static void describe_events(Import *import, const PerfSurvey *survey)
{
	for (guint i = 0; i < survey->uses->len; i++) {
		PerfEvent *event = survey->file->events->pdata[i];
		const EventUse *use = perf_survey_use(survey, event);
		const char *name = perf_file_event_name(survey->file, event);
		g_autofree char *what =
			g_strconcat(name, event->attr.type == PERF_TYPE_TRACEPOINT ? "" : " samples", NULL);
		import_count(import, what, use->samples);
		if (use->role == ROLE_COUNTER)
			describe_counter(import->writer, survey, event);
	}
	import_count(import, "switch records",
	             survey->records[PERF_RECORD_SWITCH] + survey->records[PERF_RECORD_SWITCH_CPU_WIDE]);
	import_count(import, "namespace records", survey->records[PERF_RECORD_NAMESPACES]);
}

static void note_missing_schedule(Import *import, const PerfSurvey *survey, const Schedule *schedule,
                                  const TracepointTally *tally)
{
	if (!perf_survey_has_schedule(survey)) {
		import_limitation(import, "switches",
		                  "There are no context switches, so the time between samples stands as blocked, and "
		                  "nothing says what threads waited for. Record them with: " RECORD_ALL);
		return;
	}
	if (survey->skips_tracepoints)
		import_limitation(
			import, "skipped_tracepoints",
			"perf kept only some of the scheduler's events, because -F applies to them too, so %s. "
			"Give the rate to the clock alone: perf record -e cpu-clock/freq=999/",
			survey->skips_switches && !survey->has_switch_records ? "running and waiting times are wrong"
									      : "some waits lack their stack or waker");
	tracepoints_note_limits(import, schedule, tally, RECORD_ALL);
	if (schedule->wakes && !survey->system_wide)
		import_limitation(import, "outside_wakers",
		                  "perf followed only the program, so wake-ups by timers, devices and other processes "
		                  "may be missing. Record them with: perf record -a");
	if (schedule->inferred_switches && !survey->has_switch_records && !survey->system_wide)
		import_limitation(
			import, "switches",
			"perf saw threads leave the CPU, but %s time%s it did not see them come back, so their "
			"running time is too low. Record with: perf record --switch-events",
			format_count(schedule->inferred_switches).text, plural(schedule->inferred_switches));
}

static void note_missing_samples(Import *import, const PerfSurvey *survey)
{
	if (!survey->has_time_samples)
		import_limitation(import, "samples",
		                  "There are no cpu-clock or cycles samples, so nothing says which code used the CPU. "
		                  "Record them with: perf record -e cpu-clock");
	else if (survey->cycle_rate_is_guess)
		import_limitation(import, "samples", GUESSED_CYCLE_NOTE);
	if (survey->records[PERF_RECORD_THROTTLE])
		import_limitation(
			import, "throttling",
			"The kernel paused sampling %s time%s because the rate was too high, and that CPU time "
			"is missing. Record with a lower one: perf record -F 999",
			format_count(survey->records[PERF_RECORD_THROTTLE]).text,
			plural(survey->records[PERF_RECORD_THROTTLE]));
	if (!survey->last_ns)
		import_limitation(import, "times",
		                  "Samples have no times, so they were laid end to end. Record with: perf record -T");
}

static void note_unread(Import *import, const PerfSurvey *survey)
{
	g_autoptr(GPtrArray) names = ignored_events(survey);
	g_autofree char *list = import_list_names(names);
	if (names->len)
		import_limitation(import, "ignored", "No analysis uses %s, so those samples were left out.", list);
	if (survey->records[PERF_USER_AUXTRACE])
		import_limitation(import, "hardware_trace",
		                  "Hardware traces, such as Intel PT, are not supported and were left out. Turn them "
		                  "into samples with: perf inject --itrace");
	if (survey->file->is_cut)
		import_limitation(
			import, "damage",
			"perf.data is cut short or was never finished. Its whole records were read, but build "
			"ids and tracepoint formats come at its end.");
	else if (survey->damage.is_broken)
		import_limitation(import, "damage",
		                  "perf.data is cut short or damaged. The records before that were read.");
	if (survey->damage.unreadable)
		import_limitation(import, "records", "Skipped %s damaged record%s.",
		                  format_count(survey->damage.unreadable).text, plural(survey->damage.unreadable));
}

void perf_summary_write(Import *import, const PerfSurvey *survey, const Schedule *schedule,
                        const TracepointTally *tally)
{
	write_properties(import->writer, survey);
	describe_events(import, survey);
	note_unread(import, survey);
	note_missing_schedule(import, survey, schedule, tally);
	note_missing_samples(import, survey);
}
