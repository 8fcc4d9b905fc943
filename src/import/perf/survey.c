#include "import/perf/survey.h"

#include "trace/counter_names.h"

static bool counts_cycles(PerfFile *file, PerfEvent *event)
{
	/* On a machine with two kinds of core, the upper half says which. */
	uint32_t config = event->attr.config;
	if (event->attr.type == PERF_TYPE_HARDWARE)
		return config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES;
	return counter_name_parse(perf_file_event_name(file, event)).counts_cycles;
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
	PerfSurvey *survey = data;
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
	else if (record->event->attr.type != PERF_TYPE_SOFTWARE && record->period)
		cycle_rate_observe(&use->rate, record->tid, record->time_ns, record->period);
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
	for (guint i = 0; i < survey->uses->len; i++) {
		const PerfEvent *event = survey->file->events->pdata[i];
		EventUse *use = perf_survey_use(survey, event);
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			use->format = find_format(survey, &event->attr);
		use->role = role_of(&event->attr, use);
		TracepointKind kind = use->samples && use->format ? use->format->kind : TRACEPOINT_OTHER;
		survey->has_switch_tracepoint |= kind == TRACEPOINT_SWITCH;
		survey->skips_switches |= use->skips && kind == TRACEPOINT_SWITCH;
		/* The period of sched_stat_runtime is the run time. */
		survey->skips_tracepoints |= use->skips && kind != TRACEPOINT_OTHER && kind != TRACEPOINT_RUNTIME;
	}
}

/* With no schedule for them to explain, switches and tracepoints are things to count, like page faults. */
static void number_counters(PerfSurvey *survey)
{
	unsigned counters = 0;
	for (guint i = 0; i < survey->uses->len; i++) {
		const PerfEvent *event = survey->file->events->pdata[i];
		EventUse *use = perf_survey_use(survey, event);
		bool is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT && !survey->file->is_cut;
		if (!perf_survey_has_schedule(survey) && (use->role == ROLE_LEAVING || is_tracepoint))
			use->role = ROLE_COUNTER;
		if (use->role == ROLE_COUNTER && counters > UINT8_MAX)
			use->role = ROLE_IGNORED;
		else if (use->role == ROLE_COUNTER)
			use->counter = counters++;
	}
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
		uint64_t core = event->attr.type == PERF_TYPE_HARDWARE ? event->attr.config >> PERF_PMU_TYPE_SHIFT
		                : event->attr.type == PERF_TYPE_RAW    ? 0
		                                                       : event->attr.type;
		/* "cycles:u,cycles:k" are two halves of the time. */
		uint32_t mode = event->attr.exclude_user;
		if (use->role != ROLE_COUNTER || !use->samples || !counts_cycles(survey->file, event) ||
		    id_table_intern(&cores, mode, core, i + 1) != i + 1)
			continue;
		if (!event->attr.exclude_kernel)
			id_table_set(&cores, true, core, i + 1);
		double measured_ns = cycle_rate_ns(&use->rate);
		survey->cycle_rate_is_guess |= !measured_ns;
		use->ns_per_unit = measured_ns ?: GUESSED_CYCLE_NS;
		survey->has_time_samples = true;
	}
}

static void clear_use(void *data)
{
	cycle_rate_clear(&((EventUse *)data)->rate);
}

bool perf_survey_take(PerfSurvey *survey, PerfFile *file, GError **error)
{
	*survey = (PerfSurvey){ .file = file, .uses = g_array_new(FALSE, TRUE, sizeof(EventUse)) };
	g_array_set_clear_func(survey->uses, clear_use);
	if (!perf_stream_survey(file, survey_record, survey, &survey->damage, error))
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
	number_counters(survey);
	choose_time_samples(survey);
	return true;
}

void perf_survey_clear(PerfSurvey *survey)
{
	g_clear_pointer(&survey->uses, g_array_unref);
	g_clear_pointer(&survey->formats, g_array_unref);
	id_table_clear(&survey->inner_tids);
}
