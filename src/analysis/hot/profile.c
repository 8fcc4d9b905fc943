#include "analysis/hot/profile.h"

#include "analysis/hot/tables.h"
#include "trace/counter_names.h"
#include "trace/counter_properties.h"

#include <math.h>

/* Wilson's score interval for a proportion of the samples. */
void hot_figures_bound(HotFigures *figures, const HotProfile *profile)
{
	static const double Z = 1.96;
	double total = (double)MAX(profile->total, 1), share = MIN((double)figures->self / total, 1);
	double spread = Z * Z / (double)MAX(profile->samples, 1);
	double middle = (share + spread / 2) / (1 + spread);
	double reach = sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread);
	figures->low = profile->samples ? CLAMP(llround((middle - reach) * total), 0, figures->self) : 0;
	figures->high = profile->samples ? MAX(llround((middle + reach) * total), figures->self) : profile->total;
}

void hot_figures_add(HotFigures *sum, const HotFigures *figures)
{
	sum->raw += figures->raw;
	sum->self += figures->self;
	sum->estimated += figures->estimated;
	sum->uncorrected += figures->uncorrected;
}

static HotPlace sampled_place(const HotProfile *profile, StackId stack)
{
	FrameId frame = trace_stack(profile->timeline->trace, stack)->frame;
	return (HotPlace){ frame, profile->code->by_frame[frame] };
}

static void keep_in_place(HotProfile *profile, HotTables *tables, StackId stack, int64_t amount, SkidStatus status)
{
	profile->by_status[status] += amount;
	hot_tables_add_self(tables, sampled_place(profile, stack), amount, status != SKID_EXACT,
	                    trace_stack(profile->timeline->trace, stack)->outer);
}

static void correct_time(HotProfile *profile, HotTables *tables, const Tally *tally)
{
	g_autoptr(Skid) skid = skid_new(profile->timeline, profile->code, tally);
	for (StackId id = 1; id < tally->stack_count; id++) {
		const StackTally *entry = &tally->stacks[id];
		if (!entry->amount)
			continue;
		int64_t late = entry->amount;
		if (entry->late_samples < entry->samples) {
			late = (int64_t)((double)entry->amount * entry->late_samples / entry->samples);
			keep_in_place(profile, tables, id, entry->amount - late, SKID_EXACT);
		}
		SkidAnswer answer = skid_explain(skid, id);
		if (answer.status == SKID_CORRECTED) {
			profile->by_status[SKID_CORRECTED] += late;
			hot_tables_add_shares(tables, &answer, late, id);
		} else {
			keep_in_place(profile, tables, id, late, answer.status);
		}
	}
}

static bool measures_time(const HotProfile *profile)
{
	CounterName name = counter_name_parse(profile->event ?: "cpu-clock");
	return name.is_clock || name.counts_cycles;
}

static bool has_late_samples(const Tally *tally)
{
	for (StackId id = 1; id < tally->stack_count; id++)
		if (tally->stacks[id].late_samples)
			return true;
	return false;
}

static InstructionCounts *fit_instructions(HotProfile *profile, const Tally *tally, unsigned skid_cycles)
{
	const Timeline *timeline = profile->timeline;
	if (!g_str_equal(counter_name_parse(profile->event).event, "instructions") || !has_late_samples(tally))
		return NULL;
	int64_t calibrated = trace_number(timeline->trace, PROPERTY_SKID_CYCLES);
	profile->skid_cycles = skid_cycles ?: CLAMP(calibrated, 0, COUNT_MAX_SKID);
	const char *counter = tally_find_counter(timeline->trace, "cycles");
	profile->fit_state = !counter               ? HOT_FIT_LACKS_CYCLES
	                     : profile->skid_cycles ? HOT_FIT_TRIED
	                                            : HOT_FIT_LACKS_CALIBRATION;
	if (profile->fit_state != HOT_FIT_TRIED)
		return NULL;
	g_autoptr(Tally) cycles = tally_counter(timeline, counter);
	return instruction_counts_correct(timeline, profile->code, tally, cycles, profile->skid_cycles);
}

static void correct_counts(HotProfile *profile, HotTables *tables, const Tally *tally, unsigned skid_cycles)
{
	g_autoptr(InstructionCounts) fitted = fit_instructions(profile, tally, skid_cycles);
	for (StackId id = 1; id < tally->stack_count; id++) {
		const StackTally *entry = &tally->stacks[id];
		if (fitted && fitted->is_corrected[id])
			profile->by_status[SKID_CORRECTED] += entry->amount;
		else if (entry->amount)
			keep_in_place(profile, tables, id, entry->amount,
			              entry->late_samples ? SKID_NO_MODEL : SKID_EXACT);
	}
	if (!fitted)
		return;
	for (InstructionId id = 1; id < profile->code->instruction_limit; id++)
		if (fitted->counts[id])
			hot_tables_add_self(tables, (HotPlace){ profile->code->instructions[id].frame, id },
			                    fitted->counts[id], false, STACK_NONE);
	g_array_append_vals(profile->loops, fitted->loops->data, fitted->loops->len);
}

static Tally *tally_event(HotProfile *profile, const char *event, GError **error)
{
	const Trace *trace = profile->timeline->trace;
	if (!event)
		return tally_time(profile->timeline);
	g_autofree const char **names = tally_counter_names(trace);
	profile->event = tally_find_counter(trace, event);
	if (profile->event)
		return tally_counter(profile->timeline, profile->event);
	g_autofree char *list = g_strjoinv(", ", (char **)names);
	if (names[0])
		fail(error, "the trace has no event '%s'; it has %s", event, list);
	else
		fail(error, "the trace has only timer samples; record with --event %s", event);
	return NULL;
}

HotProfile *hot_profile_new(const Timeline *timeline, const HotOptions *options, GError **error)
{
	HotOptions chosen = options ? *options : (HotOptions){ 0 };
	g_autofree HotProfile *profile = g_new0(HotProfile, 1);
	profile->timeline = timeline;
	g_autoptr(Tally) tally = tally_event(profile, chosen.event, error);
	if (!tally)
		return NULL;
	profile->code = code_map_new(timeline->trace);
	profile->total = tally->total;
	profile->samples = tally->samples;
	profile->loops = g_array_new(FALSE, FALSE, sizeof(CountedLoop));

	HotTables *tables = hot_tables_new(profile);
	for (StackId id = 1; id < tally->stack_count; id++)
		if (tally->stacks[id].amount)
			hot_tables_add_raw(tables, sampled_place(profile, id), tally->stacks[id].amount);
	if (measures_time(profile))
		correct_time(profile, tables, tally);
	else
		correct_counts(profile, tables, tally, chosen.skid_cycles);
	hot_tables_finish(tables);
	return g_steal_pointer(&profile);
}

void hot_profile_free(HotProfile *profile)
{
	code_map_free(profile->code);
	g_array_unref(profile->functions);
	g_array_unref(profile->lines);
	g_array_unref(profile->instructions);
	g_array_unref(profile->loops);
	g_free(profile);
}
