#include "support/requests.h"

#include <sys/syscall.h>

void scenario_mark(Scenario *scenario, int64_t time_ns, ThreadId thread, unsigned flags, uint64_t key)
{
	Event marker = { .time_ns = time_ns, .kind = EVENT_MARKER, .thread = thread, .detail = flags, .value = key };
	trace_writer_add_event(scenario->writer, &marker);
}

void scenario_resume(Scenario *scenario, int64_t time_ns, ThreadId thread, WakeCause cause, ThreadId waker)
{
	scenario_wake(scenario, time_ns, thread, cause, waker);
	scenario_run(scenario, time_ns, thread);
}

void scenario_sleep(Scenario *scenario, int64_t *time_ns, ThreadId thread, int64_t length_ns, const char *stack)
{
	scenario_leave(scenario, *time_ns, thread, THREAD_SLEEPING, SYS_nanosleep, stack);
	*time_ns += length_ns;
	scenario_resume(scenario, *time_ns, thread, WAKE_TIMER, 0);
}

void scenario_compute(Scenario *scenario, int64_t *time_ns, ThreadId thread, int64_t length_ns, const char *stack)
{
	int64_t period_ns = scenario->sample_period_ns, end_ns = *time_ns + length_ns;
	for (int64_t tick_ns = (*time_ns + period_ns - 1) / period_ns * period_ns; tick_ns < end_ns;
	     tick_ns += period_ns)
		scenario_sample(scenario, tick_ns, thread, stack);
	*time_ns = end_ns;
}
