/* Locks on which threads queue, and spinning. */
#include "base/text.h"
#include "base/units.h"
#include "findings/summary.h"
#include "timeline/places.h"

/* Shares of the time in which threads ran, were ready to, or waited for locks. */
static const double LEAST_LOCK_SHARE = 0.1;
static const double LEAST_SPIN_SHARE = 0.1;
static const double LEAST_OF_WINDOW = 0.05;

enum {
	MAX_LOCKS = 2
};

/* Whether a finding of the summary already names these waiters. */
static bool is_explained(const Summary *summary, const Contention *lock)
{
	const ContextTree *tree = summary->timeline->contexts;
	double explained_ns = 0;
	for (guint i = 0; i < summary->bottlenecks->findings->len; i++) {
		const Bottleneck *bottleneck = &g_array_index(summary->bottlenecks->findings, Bottleneck, i);
		bool told = false;
		for (guint j = 0; j < summary->findings->len; j++) {
			const Finding *finding = &g_array_index(summary->findings, Finding, j);
			told |= finding->kind == FINDING_BOTTLENECK &&
			        context_get(tree, finding->context)->name ==
			                context_get(tree, bottleneck->context)->name;
		}
		for (guint j = 0; told && j < bottleneck->waiters->len; j++) {
			const Waiter *waiter = &g_array_index(bottleneck->waiters, Waiter, j);
			if (contention_key(summary->timeline, waiter->context) ==
			    contention_key(summary->timeline, lock->context))
				explained_ns += waiter->waited_ns;
		}
	}
	return 2 * explained_ns >= lock->waited_ns + lock->cpu_ns;
}

static void add_contention(Summary *summary, const Contention *site, FindingKind kind, char *sentence, double share)
{
	double at_work_ns =
		(double)(timeline_duration_ns(summary->timeline) - summary->bottlenecks->wall.ns[WALL_IDLE]);
	summary_add(summary, (Finding){ .kind = kind,
	                                .sentence = sentence,
	                                .command = summary_command(summary, "bottlenecks", NULL),
	                                .weight_ns = (int64_t)(share * at_work_ns),
	                                .context = site->context,
	                                .location = site->location,
	                                .stalls_others = site->threads > 1,
	                                .blocks_lock = kind == FINDING_LOCK });
}

static char *describe_lock(const Summary *summary, const Contention *lock, double wanted_ns)
{
	g_autofree char *place = place_describe_in(summary->timeline->contexts, lock->context, lock->location);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "Getting %s in %s takes %s of all working time: %s thread%s waited %s in %s wait%s",
	                phrase_lock(lock->mechanism), place,
	                format_share(lock->waited_ns + lock->cpu_ns, wanted_ns).text, format_count(lock->threads).text,
	                plural(lock->threads), format_time((int64_t)MIN(lock->waited_ns, 0x1p62)).text,
	                format_count(lock->waits).text, plural(lock->waits));
	if (10 * lock->cpu_ns > lock->waited_ns)
		g_string_append_printf(text, ", and spent %s of CPU time locking and unlocking",
		                       format_time((int64_t)MIN(lock->cpu_ns, 0x1p62)).text);
	g_autofree char *holder = lock->waited_ns > lock->cpu_ns ? phrase_holder(summary->timeline, lock) : NULL;
	g_string_append_printf(text, ".%s%s", holder ? " " : "", holder ?: "");
	return g_string_free(text, FALSE);
}

static void find_locks(Summary *summary)
{
	const GArray *locks = summary->bottlenecks->locks;
	double wanted_ns = summary->trust.state_ns[SPAN_RUNNING] + summary->trust.state_ns[SPAN_RUNNABLE];
	for (guint i = 0; i < locks->len; i++)
		wanted_ns += g_array_index(locks, Contention, i).blocked_ns;
	double least_ns =
		MAX(LEAST_LOCK_SHARE * wanted_ns, LEAST_OF_WINDOW * (double)timeline_duration_ns(summary->timeline));
	for (guint i = 0; i < MIN(locks->len, MAX_LOCKS); i++) {
		const Contention *lock = &g_array_index(locks, Contention, i);
		double cost_ns = lock->waited_ns + lock->cpu_ns;
		if (cost_ns >= least_ns && lock->waits && !summary->hang && !is_explained(summary, lock))
			add_contention(summary, lock, FINDING_LOCK, describe_lock(summary, lock, wanted_ns),
			               cost_ns / wanted_ns);
	}
}

static void find_spinning(Summary *summary)
{
	const GArray *spins = summary->bottlenecks->spins;
	double cpu_ns = summary->trust.state_ns[SPAN_RUNNING], spun_ns = 0;
	for (guint i = 0; i < spins->len; i++)
		spun_ns += g_array_index(spins, Contention, i).cpu_ns;
	if (!spins->len || spun_ns < LEAST_SPIN_SHARE * cpu_ns ||
	    spun_ns < LEAST_OF_WINDOW * (double)timeline_duration_ns(summary->timeline))
		return;
	const Contention *first = &g_array_index(spins, Contention, 0);
	g_autofree char *place = place_describe_in(summary->timeline->contexts, first->context, first->location);
	char *sentence =
		g_strdup_printf("%s of the CPU time (%s) goes to spinning or yielding, %s %s. That looks like "
	                        "work, but is waiting.",
	                        format_share(spun_ns, cpu_ns).text, format_time((int64_t)MIN(spun_ns, 0x1p62)).text,
	                        first->cpu_ns >= 0.9 * spun_ns ? "in" : "above all in", place);
	add_contention(summary, first, FINDING_SPINNING, sentence, spun_ns / cpu_ns);
}

void findings_from_contention(Summary *summary)
{
	find_locks(summary);
	find_spinning(summary);
}
