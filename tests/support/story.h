/* A scenario of one thread, told step by step. */
#pragma once

#include "support/scenario.h"

#include <sys/syscall.h>

enum {
	STORY_PERIOD_NS = 10
};

typedef struct {
	Scenario *scenario;
	ThreadId thread;
	int64_t now_ns;
} Story;

static inline Story story_begin(void)
{
	Story story = { scenario_new(STORY_PERIOD_NS), 0, 0 };
	story.thread = scenario_thread(story.scenario, "app");
	scenario_start(story.scenario, 0, story.thread);
	return story;
}

/* Each sample lies in the middle of its period. */
static inline void story_compute(Story *story, int periods, const char *stack)
{
	for (; periods--; story->now_ns += STORY_PERIOD_NS)
		scenario_sample(story->scenario, story->now_ns + STORY_PERIOD_NS / 2, story->thread, stack);
}

/* Runs unsampled for one nanosecond first. */
static inline void story_wait(Story *story, int64_t length_ns, ThreadState state, int syscall, const char *stack)
{
	scenario_leave(story->scenario, story->now_ns + 1, story->thread, state, syscall, stack);
	story->now_ns += 1 + length_ns;
	scenario_wake(story->scenario, story->now_ns, story->thread, WAKE_TIMER, 0);
	scenario_run(story->scenario, story->now_ns, story->thread);
}

static inline void story_sleep(Story *story, int64_t length_ns, const char *stack)
{
	story_wait(story, length_ns, THREAD_SLEEPING, SYS_clock_nanosleep, stack);
}

static inline void story_add_stack(Story *story, EventKind kind, StackId stack)
{
	Event event = { .kind = kind, .time_ns = ++story->now_ns, .thread = story->thread, .stack = stack, .count = 1 };
	trace_writer_add_event(story->scenario->writer, &event);
}

static inline Timeline *story_finish(Story *story)
{
	scenario_exit(story->scenario, story->now_ns + 1, story->thread);
	return scenario_finish(story->scenario, story->now_ns + 1);
}
