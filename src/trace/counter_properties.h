/* The properties that describe counters. Each %u is the `detail` of the counter's samples. */
#pragma once

#define PROPERTY_COUNTER_NAME "counter.%u"
/* As perf_event_attr.precise_ip. From COUNTER_EXACT on, samples have no skid. */
#define PROPERTY_COUNTER_PRECISION "counter_precision.%u"
/* How many cycles after its overflow the instruction counter interrupts. Absent without a calibration. */
#define PROPERTY_SKID_CYCLES "skid_cycles"

enum {
	COUNTER_EXACT = 2
};
