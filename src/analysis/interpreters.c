#include "analysis/interpreters.h"

/* Of the samples, or of the time of all threads. */
static const double LEAST_SHARE = 0.25;

/* Each is known by the function that runs its bytecode. Entry 0 stands for none. */
static const struct {
	const char *function;
	const char *language;
} interpreters[] = {
	{ "", NULL },
	{ "_PyEval_EvalFrameDefault", "Python" },
	{ "vm_exec_core", "Ruby" },
	{ "Perl_runops_standard", "Perl" },
	{ "execute_ex", "PHP" },
	{ "luaV_execute", "Lua" },
};

static uint8_t interpreter_of(const char *function)
{
	uint8_t index = G_N_ELEMENTS(interpreters) - 1;
	while (index && !g_str_equal(function, interpreters[index].function))
		index--;
	return index;
}

/* By StackId: the innermost interpreter. NULL if no stack has one. */
static uint8_t *mark_stacks(const Trace *trace)
{
	g_autofree uint8_t *marks = g_malloc0(trace->stacks->len);
	bool any = false;
	for (StackId id = 1; id < trace->stacks->len; id++) {
		const char *function = frame_locations(trace, stack_leaf(trace, id))->function;
		marks[id] = interpreter_of(function) ?: marks[trace_stack(trace, id)->outer];
		any |= marks[id] != 0;
	}
	return any ? g_steal_pointer(&marks) : NULL;
}

const char *interpreters_find(const Timeline *timeline)
{
	g_autofree uint8_t *marks = mark_stacks(timeline->trace);
	if (!marks)
		return NULL;
	double samples[G_N_ELEMENTS(interpreters)] = { 0 }, all_samples = 0;
	double time_ns[G_N_ELEMENTS(interpreters)] = { 0 }, all_ns = 0;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (!thread->selected)
			continue;
		for (uint32_t i = 0; i < thread->sample_count; i++)
			samples[marks[thread->samples[i].stack]]++;
		for (uint32_t i = 0; i < thread->span_count; i++)
			time_ns[marks[thread->spans[i].stack]] += (double)span_duration_ns(&thread->spans[i]);
		all_samples += thread->sample_count;
		all_ns += (double)(thread->end_ns - thread->start_ns);
	}
	for (size_t i = 1; i < G_N_ELEMENTS(interpreters); i++)
		if (samples[i] > LEAST_SHARE * all_samples || time_ns[i] > LEAST_SHARE * all_ns)
			return interpreters[i].language;
	return NULL;
}
