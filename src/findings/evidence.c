#include "findings/evidence.h"

static ContextId thread_context(const Timeline *timeline, const char *thread)
{
	return context_append_label(timeline->contexts, CONTEXT_ROOT, thread);
}

static ContextId stack_context(const Timeline *timeline, const char *thread, StackId stack, State state)
{
	ContextTree *tree = timeline->contexts;
	ContextId context = context_append_stack(tree, thread_context(timeline, thread), timeline->trace, stack);
	if (state == STATE_RUNNING || state == STATE_THREAD)
		return context;
	g_autofree char *label = g_strdup_printf("[%s]", state_name(state));
	return context_append_label(tree, context, label);
}

static ContextId chain_context(Chain chain)
{
	const Timeline *timeline = blames_timeline(chain.blames);
	return context_append_context(timeline->contexts, thread_context(timeline, chain_first(chain)->thread),
	                              blame_context(chain.blames, chain.id));
}

static StackId chain_stack(Chain chain)
{
	return blame_get(chain.blames, chain_on_path(chain))->stack;
}

static void add_items(GArray *exhibits, const Summary *summary, const GArray *items)
{
	for (guint i = 0; i < items->len; i++) {
		const RollupItem *item = &g_array_index(items, RollupItem, i);
		Chain chain = { summary->profile->blames, item->explained_by };
		ContextId context = chain.id ? chain_context(chain)
		                             : stack_context(summary->timeline, item->thread, item->stack, item->state);
		StackId spent_in = chain.id ? chain_stack(chain) : item->stack;
		g_array_append_val(exhibits,
		                   ((Exhibit){ item->thread, item->seen, spent_in, item->state, context, item->ns }));
	}
}

static void add_typical(GArray *exhibits, const Summary *summary, const ExecutionEvidence *evidence)
{
	for (Chain chain = { summary->trees->blames, 1 }; chain.id < summary->trees->totals->len; chain.id++) {
		double ns = summary->typical_ns[chain.id];
		const Blame *last = blame_get(chain.blames, chain_on_path(chain));
		if (ns && causes_theme_of(evidence->causes, chain) == evidence->theme)
			g_array_append_val(exhibits, ((Exhibit){ last->thread, last->stack, last->stack, last->state,
			                                         chain_context(chain), ns }));
	}
}

static void add_stuck(GArray *exhibits, const Timeline *timeline, const GArray *stuck, double ns)
{
	double threads = 0;
	for (guint i = 0; i < stuck->len; i++)
		threads += g_array_index(stuck, StuckThreads, i).threads;
	for (guint i = 0; i < stuck->len; i++) {
		const StuckThreads *group = &g_array_index(stuck, StuckThreads, i);
		const char *name = group->thread->name;
		StackId stack = group->span->stack;
		g_array_append_val(exhibits, ((Exhibit){ name, stack, stack, STATE_THREAD,
		                                         stack_context(timeline, name, stack, STATE_THREAD),
		                                         ns * group->threads / threads }));
	}
}

static void add_context(GArray *exhibits, const Timeline *timeline, ContextId context, double ns)
{
	static const char anyone[] = "[any thread]";
	context = context_append_context(timeline->contexts, thread_context(timeline, anyone), context);
	g_array_append_val(exhibits, ((Exhibit){ anyone, .context = context, .ns = ns }));
}

static void add_spins(GArray *exhibits, const Timeline *timeline, const GArray *spins)
{
	for (const Site *site = (const Site *)spins->data; site < (const Site *)spins->data + spins->len; site++)
		add_context(exhibits, timeline, site->context, site->cpu_ns);
}

GArray *finding_exhibits(const Summary *summary, const Finding *finding)
{
	GArray *exhibits = g_array_new(FALSE, FALSE, sizeof(Exhibit));
	const Hang *hang = summary->hang;
	if (finding->executions.causes && !finding->executions.score)
		add_typical(exhibits, summary, &finding->executions);
	else if (finding->kind == FINDING_HANG)
		add_stuck(exhibits, summary->timeline, hang->cycle->len ? hang->cycle : hang->stuck,
		          finding_figure_ns(summary, finding));
	else if (finding->kind == FINDING_SPINNING)
		add_spins(exhibits, summary->timeline, summary->bottlenecks->spins);
	else if (finding->kind == FINDING_VARIATION)
		add_context(exhibits, summary->timeline, finding->context, finding->ns);
	else if (finding->place)
		add_items(exhibits, summary, finding->items ?: finding->place->items);
	return exhibits;
}

double finding_figure_ns(const Summary *summary, const Finding *finding)
{
	const Hang *hang = summary->hang;
	if (finding->kind != FINDING_HANG)
		return finding->kind == FINDING_SPINNING ? finding->cpu.spun_ns : finding->ns;
	if (!hang->cycle->len)
		return (double)(hang->whole_program ? hang->silent_ns : span_duration_ns(hang->suspect.span));
	int64_t ns = INT64_MAX;
	for (guint i = 0; i < hang->cycle->len; i++)
		ns = MIN(ns, span_duration_ns(g_array_index(hang->cycle, StuckThreads, i).span));
	return (double)ns;
}
