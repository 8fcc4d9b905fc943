/*
 * Usage: time_replay FILE
 * Prints the trace's events, and the seconds of CPU time to prepare its replay, which plays it unchanged, and to play
 * it once more.
 */
#include "analysis/replay/replay.h"

#include <stdio.h>
#include <time.h>

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static double halve(const Occupation *occupation, G_GNUC_UNUSED const void *unused)
{
	return occupation->kind == OCCUPATION_RUNNING && occupation->stack % 2 ? 0.5 : 1;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	Trace *trace = argc == 2 ? trace_open(argv[1], &error) : NULL;
	g_autoptr(Timeline) timeline = trace ? timeline_new(trace, &error) : NULL;
	double began = cpu_seconds();
	g_autoptr(Replay) replay = timeline ? replay_new(timeline, NULL, &error) : NULL;
	if (!replay) {
		fprintf(stderr, "%s\n", error ? error->message : "Usage: time_replay FILE");
		return 1;
	}
	double prepared = cpu_seconds();
	replay_length_ns(replay, &(Change){ .factor = halve });
	printf("%" G_GUINT64_FORMAT " %f %f\n", timeline->event_count, prepared - began, cpu_seconds() - prepared);
	return 0;
}
