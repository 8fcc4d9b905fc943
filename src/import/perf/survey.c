#include "import/perf/survey.h"

#include "base/units.h"

enum {
	MAX_RATES = 20000,
	MIN_RATES = 10,
	MIN_RATED_PERIOD = 1000, /* At a set frequency, the kernel starts from a period of 1 and feels its way up. */
	GUESSED_CYCLES_PER_NS = 3,
};

typedef struct {
	PerfSurvey *survey;
	IdTable last_sampled; /* By event and thread: a time in nanoseconds, modulo 2^32. */
} Pass;

static bool counts_cycles(PerfFile *file, PerfEvent *event)
{
	/* On a machine with two kinds of core, the upper half says which. */
	uint32_t config = event->attr.config;
	if (event->attr.type == PERF_TYPE_HARDWARE)
		return config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES;
	const char *name = perf_file_event_name(file, event);
	return strstr(name, "/cycles") || strstr(name, "cpu-cycles") || strstr(name, "cpu_cycles") ||
	       g_str_has_prefix(name, "cycles:") || g_str_equal(name, "cycles");
}

static void observe_rate(Pass *pass, EventUse *use, const PerfFileRecord *record)
{
	if (!use->observed_rates)
		use->observed_rates = g_array_new(FALSE, FALSE, sizeof(double));
	if (use->observed_rates->len == MAX_RATES || pass->last_sampled.count == IMPORT_MAX_THREADS)
		return;
	/* All idle tasks share one id, and the counter stops while they sleep. */
	uint32_t now = record->time_ns, before = id_table_find(&pass->last_sampled, record->event->index, record->tid);
	id_table_set(&pass->last_sampled, record->event->index, record->tid, now ?: 1);
	if (before && record->tid > 0 && record->period >= MIN_RATED_PERIOD && (int32_t)(now - before) > 0) {
		double rate = (double)(now - before) / (double)record->period;
		g_array_append_val(use->observed_rates, rate);
	}
}

/* Every tracepoint begins with its type, two bytes of flags and the current thread's id. */
static void observe_namespace(PerfSurvey *survey, const PerfFileRecord *record)
{
	PerfSample sample;
	if (record->tid <= 0 || !perf_record_sample(record, &sample))
		return;
	cursor_u32(&sample.raw);
	int32_t outer_tid = (int32_t)cursor_u32(&sample.raw);
	if (outer_tid > 0 && outer_tid != record->tid && survey->inner_tids.count < IMPORT_MAX_THREADS)
		id_table_set(&survey->inner_tids, outer_tid, 0, record->tid);
}

static bool survey_record(const PerfFileRecord *record, void *data, GError **error)
{
	Pass *pass = data;
	PerfSurvey *survey = pass->survey;
	if (record->type < G_N_ELEMENTS(survey->records))
		survey->records[record->type]++;
	if (record->type == PERF_USER_THREAD_MAP) {
		Cursor body = record->body;
		survey->system_wide |= cursor_u64(&body) == 1 && (int32_t)cursor_u64(&body) == -1;
	}
	if (record->type >= PERF_USER_FIRST)
		return true;
	if (record->time_ns && record->time_ns < INT64_MAX / 2) {
		survey->first_ns = MIN(survey->first_ns ?: UINT64_MAX, record->time_ns);
		survey->last_ns = MAX(survey->last_ns, record->time_ns);
	}
	if (record->type == PERF_RECORD_FORK)
		return import_check_threads(survey->records[PERF_RECORD_FORK], error);
	if (record->type != PERF_RECORD_SAMPLE)
		return true;

	if (survey->uses->len < survey->file->events->len)
		g_array_set_size(survey->uses, survey->file->events->len);
	EventUse *use = perf_survey_use(survey, record->event);
	use->samples++;
	use->skips |= record->period > 1;
	if (record->event->attr.type == PERF_TYPE_TRACEPOINT)
		observe_namespace(survey, record);
	else if (record->event->attr.type != PERF_TYPE_SOFTWARE)
		observe_rate(pass, use, record);
	return true;
}

static const TracepointFormat *find_format(const PerfSurvey *survey, const struct perf_event_attr *attr)
{
	for (guint i = 0; i < survey->formats->len && attr->sample_type & PERF_SAMPLE_RAW; i++)
		if (g_array_index(survey->formats, TracepointFormat, i).id == attr->config)
			return &g_array_index(survey->formats, TracepointFormat, i);
	return NULL;
}

static EventRole role_of(const struct perf_event_attr *attr, const EventUse *use)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return use->format ? ROLE_TRACEPOINT : ROLE_IGNORED;
	if (attr->type != PERF_TYPE_SOFTWARE)
		return ROLE_COUNTER;
	switch (attr->config) {
	case PERF_COUNT_SW_CPU_CLOCK:
	case PERF_COUNT_SW_TASK_CLOCK:
		return ROLE_CLOCK;
	case PERF_COUNT_SW_CONTEXT_SWITCHES:
		return ROLE_LEAVING;
	case PERF_COUNT_SW_DUMMY:
	case PERF_COUNT_SW_BPF_OUTPUT:
		return ROLE_IGNORED;
	default:
		return ROLE_COUNTER;
	}
}

static void assign_roles(PerfSurvey *survey)
{
	unsigned counters = 0;
	for (guint i = 0; i < survey->uses->len; i++) {
		const PerfEvent *event = survey->file->events->pdata[i];
		EventUse *use = perf_survey_use(survey, event);
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			use->format = find_format(survey, &event->attr);
		use->role = role_of(&event->attr, use);
		if (use->role == ROLE_COUNTER && counters > UINT8_MAX)
			use->role = ROLE_IGNORED;
		else if (use->role == ROLE_COUNTER)
			use->counter = counters++;
		TracepointKind kind = use->samples && use->format ? use->format->kind : TRACEPOINT_OTHER;
		survey->has_switch_tracepoint |= kind == TRACEPOINT_SWITCH;
		survey->skips_switches |= use->skips && kind == TRACEPOINT_SWITCH;
		/* The period of sched_stat_runtime is the run time. */
		survey->skips_tracepoints |= use->skips && kind != TRACEPOINT_OTHER && kind != TRACEPOINT_RUNTIME;
	}
}

static int compare_rates(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* Two samples of a thread may also have a wait between them, so the truth lies below the median. */
static double ns_per_cycle(PerfSurvey *survey, GArray *rates)
{
	if (!rates || rates->len < MIN_RATES) {
		survey->cycle_rate_is_guess = true;
		return 1.0 / GUESSED_CYCLES_PER_NS;
	}
	g_array_sort(rates, compare_rates);
	return g_array_index(rates, double, rates->len / 4);
}

/* One event gives the time samples, or one for each kind of core. A second would count all time twice. */
static void choose_time_samples(PerfSurvey *survey)
{
	for (guint i = 0; i < survey->uses->len && !survey->has_time_samples; i++) {
		EventUse *use = &g_array_index(survey->uses, EventUse, i);
		survey->has_time_samples = use->role == ROLE_CLOCK && use->samples;
		use->ns_per_unit = survey->has_time_samples;
	}
	if (survey->has_time_samples)
		return;

	g_auto(IdTable) cores = { 0 };
	for (guint i = 0; i < survey->uses->len; i++) {
		PerfEvent *event = survey->file->events->pdata[i];
		EventUse *use = perf_survey_use(survey, event);
		uint64_t core = event->attr.type == PERF_TYPE_HARDWARE ? event->attr.config >> 32 : 0;
		/* "cycles:u,cycles:k" are two halves of the time. */
		uint32_t mode = event->attr.exclude_user;
		if (use->role != ROLE_COUNTER || !use->samples || !counts_cycles(survey->file, event) ||
		    id_table_intern(&cores, mode, core, i + 1) != i + 1)
			continue;
		if (!event->attr.exclude_kernel)
			id_table_set(&cores, true, core, i + 1);
		use->ns_per_unit = ns_per_cycle(survey, use->observed_rates);
		survey->has_time_samples = true;
	}
}

static void clear_use(void *data)
{
	g_clear_pointer(&((EventUse *)data)->observed_rates, g_array_unref);
}

bool perf_survey_take(PerfSurvey *survey, PerfFile *file, GError **error)
{
	*survey = (PerfSurvey){ .file = file, .uses = g_array_new(FALSE, TRUE, sizeof(EventUse)) };
	g_array_set_clear_func(survey->uses, clear_use);
	Pass pass = { .survey = survey };
	bool ok = perf_stream_survey(file, survey_record, &pass, &survey->damage, error);
	id_table_clear(&pass.last_sampled);
	if (!ok)
		return false;

	g_array_set_size(survey->uses, file->events->len);
	survey->formats = perf_tracepoints_read(file->tracing_data);
	survey->system_wide |= survey->records[PERF_RECORD_SWITCH_CPU_WIDE] > 0;
	survey->has_switch_records =
		survey->records[PERF_RECORD_SWITCH] || survey->records[PERF_RECORD_SWITCH_CPU_WIDE];
	/* Before perf stored its list of threads, only the command line told. */
	if (!survey->records[PERF_USER_THREAD_MAP] && file->command)
		survey->system_wide |= strstr(file->command, " -a ") || g_str_has_suffix(file->command, " -a");
	assign_roles(survey);
	choose_time_samples(survey);
	return true;
}

void perf_survey_clear(PerfSurvey *survey)
{
	g_clear_pointer(&survey->uses, g_array_unref);
	g_clear_pointer(&survey->formats, g_array_unref);
	id_table_clear(&survey->inner_tids);
}
