/* The figures by which findings are made and ranked. */
#pragma once

/*
 * A finding costs at least this share of the time at work. In a program that is mostly idle, the time at work counts
 * as no less than the given share of the window, so that nothing trivial is reported.
 */
#define LEAST_COST 0.05
#define LEAST_AT_WORK 0.2
/* Plain CPU time is less of a surprise, so it needs more, and enough samples to be sure of the place. */
#define LEAST_CPU_SHARE 0.1
#define FEWEST_SAMPLES 5
#define MOST_HOT_FINDINGS 3
#define LEAST_IDLE 0.2
#define LEAST_SPIN_SHARE 0.1
/* A busy machine always delays a program a little. */
#define LEAST_CPU_SHORTAGE 0.2

/* One holder, or one kind of work, with this share of a finding is named as its cause. */
#define DOMINANT_SHARE 0.4
/* One nameless function stands for its module when it has this much of the module's time. */
#define MODULE_DOMINANT_SHARE 0.8
/* A call's CPU time counts with its waits for the disk, if those are this large beside it. */
#define LEAST_WAIT_BESIDE_CPU 0.25
/* Below this size, a read or a write costs more for the call than for the bytes. */
#define TINY_CALL_BYTES 512
/* Memory is being returned and touched again if giving it back takes this share of the time of the faults. */
#define LEAST_UNMAPPING 0.02

/* Code runs alone if it does so for this share of its own time, or for that one of the window. */
#define SERIAL_OF_ITSELF 0.5
#define SERIAL_OF_WINDOW 0.25
/* Shares are uneven if one thread has this many times the mean. */
#define UNEVEN_FACTOR 1.3
/* A waiter is named if it waited through this much of the finding. */
#define LEAST_WAITING 0.1
#define MOST_WAITERS_NAMED 2

/* Below these, a difference between executions, or a cause's share of it, is not what to fix first. */
#define LEAST_GROWTH 0.25
#define LEAST_OF_GROWTH 0.1
#define MOST_EXECUTION_FINDINGS 3

/*
 * Any service has a few requests that a wake-up or a preemption delays. A tail is worth telling if it is twice as slow
 * and some milliseconds long, or if it is ten times as slow and not negligible.
 */
#define TAIL_LEAST_GROWTH 1
#define TAIL_LEAST_NS 5e6
#define STEEP_TAIL_GROWTH 9
#define STEEP_TAIL_LEAST_NS 2e6
#define TYPICAL_FILTER "duration<=p50"
#define SLOWEST_FILTER "duration>p99"
#define FEWEST_FOR_SLOWEST 300
/* A program that calls itself only so often is no service. */
#define FEWEST_OWN_REQUESTS 20

/* Replies that Nagle's rule holds back are a finding once they are enough to show in the 99th percentile. */
#define FEWEST_HELD 3
#define LEAST_HELD 0.01

/*
 * Ranking. Time that idles other threads is lost several times over, and a known mechanism has a known cure, so both
 * lead plain CPU time once they have the given share of the window. Idleness comes last unless it is nearly all.
 */
#define MAJOR_COST 0.1
#define HOLDS_UP_OTHERS_FACTOR 5
#define KNOWN_MECHANISM_FACTOR 2
#define IDLE_FACTOR 0.2
#define MOST_FINDINGS 5

/* Gains rank the findings if the bounds of each are no further apart than this share of the run. */
#define FIRM_GAIN_WIDTH 0.3
/* Bounds that are further apart than this say nothing. */
#define WIDEST_GAIN 0.6
/* A replay that gains less than this share of a pattern's time has missed a part of the pattern. */
#define LEAST_PATTERN_GAIN 0.5
/* A gain of less than this share of the run is none. */
#define LEAST_GAIN 0.02
/*
 * Replays may add half to a report's time. Locks call for three times as many, so a trace with locks is replayed only
 * if it is short, or if its samples give the rest of the report as much to do.
 */
#define MOST_SPANS_REPLAYED 20000
#define SPANS_REPLAYED_PER_SAMPLE 2
