#include "burst/slowdown.h"

enum {
	/* A few samples that happen to agree must not give a large share. */
	MIN_TELLING_SAMPLES = 16,
	/* Four instructions of four bytes in each cycle, at 4 GHz. */
	MOST_BYTES_IN_NS = 64,
};

typedef struct {
	double events[ROLE_COUNT]; /* Those of ROLE_OWN are bytes. No block's first run counts for its other roles. */
	double bytes;
} Work;

static Work measure_work(const Edge *edges, size_t count)
{
	Work work = { 0 };
	for (const Edge *edge = edges; edge < edges + count; edge++) {
		if (edge->kind == EDGE_BLOCK) {
			work.bytes += (double)edge->observed * (edge->to - edge->from);
			work.events[ROLE_OWN] += (edge->observed - 1.0) * (edge->to - edge->from);
			work.events[ROLE_COUNTER] += edge->observed - 1;
			work.events[ROLE_FIRST_RUN]++;
		}
		if (edge->kind == EDGE_CALL || edge->kind == EDGE_INDIRECT_CALL)
			work.events[ROLE_CALL] += edge->observed;
		if (edge->kind == EDGE_INDIRECT_JUMP || edge->kind == EDGE_INDIRECT_CALL)
			work.events[ROLE_INDIRECT] += edge->observed;
	}
	return work;
}

void slowdown_add(Slowdown *slowdown, const Edge *edges, size_t count, int64_t translated_ns, CodeRole sample)
{
	Work work = measure_work(edges, count);
	for (CodeRole role = 0; role < ROLE_COUNT; role++)
		slowdown->events[role] += work.events[role];
	slowdown->translated_ns += translated_ns;
	slowdown->samples[sample]++;
	slowdown->sample_count += sample != ROLE_NONE;
}

/* The program's own code has one sample to start with, so that its time is never 0. */
static double event_ns(const Slowdown *slowdown, CodeRole role)
{
	double share = (slowdown->samples[role] + (role == ROLE_OWN)) / (slowdown->sample_count + 1.0);
	return share * slowdown->translated_ns / MAX(slowdown->events[role], 1);
}

double slowdown_native_ns(const Slowdown *slowdown, const Edge *edges, size_t count, int64_t translated_ns)
{
	Work work = measure_work(edges, count);
	double expected_ns = 0, own_ns = work.bytes * event_ns(slowdown, ROLE_OWN);
	for (CodeRole role = ROLE_OWN; role < ROLE_COUNT; role++)
		expected_ns += work.events[role] * event_ns(slowdown, role);
	if (own_ns <= 0 || own_ns >= expected_ns)
		return translated_ns;
	if (translated_ns < expected_ns)
		return translated_ns * own_ns / expected_ns;
	/* Time beyond what is expected went on waiting for memory: for the program's data, or for cold copies. */
	double cold_ns = work.events[ROLE_FIRST_RUN] * event_ns(slowdown, ROLE_FIRST_RUN);
	return own_ns + (translated_ns - expected_ns) * own_ns / (own_ns + cold_ns);
}

bool slowdown_is_possible(const Edge *edges, size_t count, double native_ns)
{
	return measure_work(edges, count).bytes < native_ns * MOST_BYTES_IN_NS;
}

double slowdown_cold_share(const Slowdown *slowdown)
{
	return (double)slowdown->samples[ROLE_FIRST_RUN] / MAX(slowdown->sample_count, MIN_TELLING_SAMPLES);
}
