#include "base/units.h"
#include "findings/sources.h"

static FindingKind rank_class(const Finding *finding)
{
	if (finding->kind == FINDING_HELD_REPLIES)
		return FINDING_SLOW_EXECUTIONS;
	return finding->kind > FINDING_PATH && finding->kind <= FINDING_IDLE ? FINDING_PATH : finding->kind;
}

static bool holds_up_others(const Finding *finding)
{
	return finding->cpu.shape || finding->lock || finding->mechanism == MECHANISM_POOL ||
	       finding->mechanism == MECHANISM_HERD || (finding->waiters && finding->waiters->len);
}

static double rank_weight(const Timeline *timeline, const Finding *finding)
{
	if (finding->mechanism == MECHANISM_IDLE)
		return IDLE_FACTOR * finding->ns;
	bool is_machines = finding->mechanism == MECHANISM_RIVALS || finding->mechanism == MECHANISM_WAKE_UPS;
	double lost_ns = finding->cpu.shape ? finding->cpu.alone_ns : finding->ns;
	if (rank_class(finding) != FINDING_PATH || finding_is_calm(finding) || is_machines ||
	    lost_ns < MAJOR_COST * (double)timeline_duration_ns(timeline))
		return finding->ns;
	return MAX(finding->ns, lost_ns * (holds_up_others(finding) ? HOLDS_UP_OTHERS_FACTOR : KNOWN_MECHANISM_FACTOR));
}

static int compare_findings(const void *left, const void *right, void *data)
{
	const Finding *a = left, *b = right;
	const Timeline *timeline = data;
	int order =
		COMPARE(rank_class(a), rank_class(b)) ?: COMPARE(rank_weight(timeline, b), rank_weight(timeline, a));
	return order ?: COMPARE(a->mechanism, b->mechanism) ?: context_compare(timeline->contexts, a->context, b->context);
}

static bool names_waiter(const Finding *finding, const Location *location)
{
	for (guint i = 0; finding->waiters && i < finding->waiters->len; i++)
		if (g_array_index(finding->waiters, Waiter, i).location->function == location->function)
			return true;
	return finding->lock && finding->place->location->function == location->function;
}

/* What a holder or a pool does on its own account is part of the same cause, unless it does far more of it. */
static bool is_part_of(const Finding *part, const Finding *whole)
{
	return whole->behind && part->place && !part->behind && part->location && whole->location &&
	       part->location->function == whole->location->function && part->state == whole->state &&
	       part->ns < 2 * whole->ns;
}

/* Takes `ns` of the part, with its evidence. */
static void absorb(Finding *whole, const Finding *part, double ns)
{
	const GArray *items = part->items ?: part->place->items;
	for (guint i = 0; ns > 0 && i < items->len; i++) {
		RollupItem item = g_array_index(items, RollupItem, i);
		item.ns *= ns / part->ns;
		g_array_append_val(whole->items, item);
	}
	whole->ns += MAX(ns, 0);
}

static void merge_parts(const Timeline *timeline, GArray *findings)
{
	for (guint i = findings->len; i--;) {
		Finding *all = (Finding *)findings->data, *whole = all;
		while (whole < all + findings->len && !is_part_of(&all[i], whole))
			whole++;
		if (whole == all + findings->len)
			continue;
		absorb(whole, &all[i], MIN(all[i].ns, (double)timeline_duration_ns(timeline) - whole->ns));
		whole->own_ns += all[i].ns;
		g_array_remove_index(findings, i);
	}
}

static bool repeats(const Finding *later, const Finding *earlier)
{
	if (!later->location || !earlier->location)
		return false;
	bool same_function = later->location->function == earlier->location->function;
	if (later->kind == FINDING_SPINNING)
		return names_waiter(earlier, later->location);
	if (later->kind == FINDING_VARIATION)
		return earlier->lock && (same_function || names_waiter(earlier, later->location));
	return earlier->kind == FINDING_HANG && same_function && later->kind != FINDING_HOT;
}

/* Idle workers are no finding, and the requests tell what varies and what runs for them. */
static bool is_told_by_requests(const Timeline *timeline, const Finding *later, const Finding *earlier)
{
	if (later->kind == FINDING_IDLE || later->kind == FINDING_VARIATION ||
	    (finding_has_cost(later) && later->ns < MAJOR_COST * (double)timeline_duration_ns(timeline)))
		return true;
	if (!earlier->executions.causes || later->kind < FINDING_PATH)
		return false;
	for (ContextId id = earlier->context; id && later->location; id = context_get(timeline->contexts, id)->parent)
		if (context_get(timeline->contexts, id)->name == context_get(timeline->contexts, later->context)->name)
			return true;
	return (later->kind == FINDING_CPU_SHORTAGE && later->mechanism == earlier->mechanism) ||
	       (later->object && later->object == earlier->object);
}

static bool gains_are_firm(const GArray *findings)
{
	for (guint i = 0; i < findings->len; i++) {
		const Finding *finding = &g_array_index(findings, Finding, i);
		if (finding_has_cost(finding) && !(finding->gain.known && finding->gain.firm))
			return false;
	}
	return true;
}

static bool gains_more(const Finding *later, const Finding *earlier, bool are_firm)
{
	if (!later->gain.known || !earlier->gain.known)
		return false;
	if (finding_is_calm(later) && finding_is_calm(earlier))
		return later->gain.low_ns > earlier->gain.low_ns && later->gain.high_ns > earlier->gain.high_ns;
	/* Plain CPU time can seldom be removed whole, so it passes a known cure only if that may gain nothing. */
	if (finding_is_calm(later) && earlier->gain.low_ns > 0)
		return false;
	return are_firm && later->gain.low_ns > earlier->gain.high_ns;
}

/* Findings without a gain keep their places. */
static void order_by_gain(GArray *findings)
{
	bool are_firm = gains_are_firm(findings);
	Finding *all = (Finding *)findings->data;
	for (guint i = 1; i < findings->len; i++) {
		for (guint at = i; at && gains_more(&all[at], &all[at - 1], are_firm); at--) {
			Finding passed = all[at - 1];
			all[at - 1] = all[at];
			all[at] = passed;
		}
	}
}

void findings_rank(Summary *summary)
{
	GArray *findings = summary->findings;
	merge_parts(summary->timeline, findings);
	g_array_sort_with_data(findings, compare_findings, (void *)summary->timeline);
	for (guint i = 0; i < findings->len;) {
		/* A variation is the only pointer to a slow tail, so one always gets a place. */
		const Finding *finding = &g_array_index(findings, Finding, i);
		bool dropped = i >= MOST_FINDINGS &&
		               (finding->kind != FINDING_VARIATION || finding[-1].kind == FINDING_VARIATION);
		for (guint earlier = 0; earlier < i && !dropped; earlier++)
			dropped = repeats(finding, &g_array_index(findings, Finding, earlier)) ||
			          (summary->service_leads &&
			           is_told_by_requests(summary->timeline, finding,
			                               &g_array_index(findings, Finding, earlier)));
		if (dropped)
			g_array_remove_index(findings, i);
		else
			i++;
	}
	findings_add_gains(summary);
	order_by_gain(findings);
}
