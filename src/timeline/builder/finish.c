/* Closes what is still open when the events end. */
#include "timeline/builder/progress.h"

/* With no switches to go by, each sample shows that its thread ran for the time that it stands for. */
static void derive_spans_from_samples(Thread *thread)
{
	int64_t covered_ns = 0;
	for (uint32_t i = 0; i < thread->sample_count; i++) {
		const Sample *sample = &thread->samples[i];
		int64_t start_ns = MAX(covered_ns, sample->time_ns + 1 - sample->weight_ns);
		bool continues = i && start_ns - covered_ns <= sample->weight_ns / 4;
		if (i && !continues)
			begin_span(thread, covered_ns, SPAN_BLOCKED);
		if (!continues)
			begin_span(thread, start_ns, SPAN_RUNNING);
		covered_ns = MAX(start_ns, sample->time_ns + 1);
	}
	thread->end_ns = covered_ns;
}

/* A goroutine that is parked when its process ends has no last switch. */
static void end_carried_threads(Timeline *timeline)
{
	g_auto(IdTable) survivors = { 0 }; /* By pid. */
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		const Thread *other = &timeline->threads[id_table_find(&survivors, thread->pid, 0)];
		bool outlasts = !other->id || !thread->exited || (other->exited && thread->end_ns > other->end_ns);
		if (thread->span_count && !thread->carried && outlasts)
			id_table_set(&survivors, thread->pid, 0, thread->id);
	}
	for (Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (!thread->carried || thread->exited || !thread->span_count)
			continue;
		const Thread *last = &timeline->threads[id_table_find(&survivors, thread->pid, 0)];
		thread->exited = last->exited;
		thread->end_ns = MAX(last->end_ns, last_span(thread)->start_ns);
	}
}

void builder_finish(Builder *builder)
{
	Timeline *timeline = builder->timeline;
	end_carried_threads(timeline);
	int64_t last_event_ns = timeline->end_ns;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		Thread *thread = &timeline->threads[id];
		if (!thread->span_count)
			derive_spans_from_samples(thread);
		else if (!thread->exited)
			thread->end_ns = last_event_ns;
		if (!thread->span_count)
			continue;
		int64_t resumed_ns = schedule_running_since_ns(thread, thread->end_ns);
		if (last_span(thread)->state != SPAN_RUNNING && resumed_ns < thread->end_ns)
			begin_span(thread, resumed_ns, SPAN_RUNNING);
		if (last_span(thread)->state == SPAN_BLOCKED) {
			last_span(thread)->cause = WAKE_NEVER;
			sockets_note_unasked(builder, thread, last_span(thread));
		}
		thread->start_ns = thread->spans[0].start_ns;
		thread->spans[thread->span_count] = (Span){ .start_ns = thread->end_ns };
		timeline->end_ns = MAX(timeline->end_ns, thread->end_ns);
		if (!timeline->sample_period_ns && thread->sample_count)
			timeline->sample_period_ns = thread->samples[thread->sample_count / 2].weight_ns;
	}
	/* Nothing says how long another task kept a CPU to which the target never came back. */
	for (Cpu *cpu = timeline->cpus; cpu && cpu < timeline->cpus + timeline->cpu_count; cpu++) {
		CpuTurn *last = &cpu->turns[cpu->turn_count - 1];
		if (last->thread != THREAD_UNKNOWN && last->thread && timeline->threads[last->thread].outside)
			last->thread = THREAD_UNKNOWN;
	}
	timeline->recorded_ns = timeline->end_ns;
	timeline->has_stacks = timeline->stack_count > 0;
	timeline->has_objects = trace_property(timeline->trace, PROPERTY_OBJECTS) != NULL;
	/* The BPF recorder keeps every wake-up, even if this run had none. */
	timeline->has_wakers |= trace_property(timeline->trace, PROPERTY_SYSCALLS) != NULL;
}
