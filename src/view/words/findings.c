#include "view/words/findings.h"

#include "base/text.h"
#include "findings/thresholds.h"
#include "timeline/places.h"
#include "view/words/chains.h"
#include "view/words/executions.h"
#include "view/words/mechanisms.h"
#include "view/words/phrases.h"
#include "view/words/requests.h"

void say_subject(GString *text, const Summary *summary, const Rollup *place)
{
	say_rollup(text, summary->timeline, place, summary->trust.names_differ);
}

void say_waiters(GString *text, const Timeline *timeline, const Finding *finding)
{
	for (guint i = 0; finding->waiters && i < finding->waiters->len; i++) {
		g_string_append(text, i ? ", and " : " Meanwhile ");
		say_waiter(text, timeline, &g_array_index(finding->waiters, Waiter, i), finding->thread, finding->ns);
		g_string_append(text, i + 1 < finding->waiters->len ? "" : ".");
	}
}

static void say_cure(GString *text, const char *cure)
{
	if (cure)
		SAY(text, " %s", cure);
}

/* "runs", "waits for a CPU" or what it waits for. */
static void say_doing(GString *text, const Timeline *timeline, const Rollup *place)
{
	const RollupItem *item = place->typical;
	if (item->state == STATE_RUNNING) {
		g_string_append(text, "runs");
	} else if (item->state <= STATE_THROTTLED) {
		g_string_append(text, "waits for a CPU");
		if (item->rival && item->rival[0] != '[')
			SAY(text, " (taken by %s)", item->rival);
	} else {
		say_wait(text, timeline, VERB_FINITE, item->stack, item->wait,
		         item->state == STATE_OUTSIDE ? item->rival : NULL);
	}
}

/* "X waits for the disk in fsync 6,000 times, for 1.2 s (80% of the run)" */
static void say_stall(GString *text, const Summary *summary, const Finding *finding, StackId stack, WaitId wait)
{
	const RollupItem *item = finding->place->typical;
	say_subject(text, summary, finding->place);
	g_string_append_c(text, ' ');
	say_wait(text, summary->timeline, VERB_FINITE, stack, wait, item->state == STATE_OUTSIDE ? item->rival : NULL);
	g_string_append(text, " for ");
	say_cost(text, summary->timeline, finding->ns);
	const Wait *it = timeline_wait(summary->timeline, wait);
	if (finding->count > 1)
		SAY(text, ", in %s %s", format_count(finding->count).text,
		    it->mechanism == WAIT_SLEEP ? "sleeps" : "waits");
	if (finding->count > 1 && finding->each_ns && finding->mechanism != MECHANISM_IDLE)
		SAY(text, " of about %s%s", phrase_time(finding->each_ns).text,
		    finding->each_ns * (double)finding->count > 1.25 * finding->ns ? ", which partly overlap" : "");
}

static const char *cure_of_stall(const Finding *finding)
{
	if (finding->mechanism == MECHANISM_SLEEP)
		return finding->count > 1 ? "If it polls or backs off, block on what it waits for." : NULL;
	if (finding->mechanism == MECHANISM_REPLY && finding->place->typical->state == STATE_OUTSIDE)
		return "Record that program too, to see what takes it so long.";
	return finding->mechanism == MECHANISM_DISK && finding->count < 100 ? NULL : phrase_cure(finding->mechanism);
}

static void say_plain_stall(GString *text, const Summary *summary, const Finding *finding)
{
	say_stall(text, summary, finding, finding->place->typical->stack, finding->place->typical->wait);
	g_string_append_c(text, '.');
	say_waiters(text, summary->timeline, finding);
	say_cure(text, cure_of_stall(finding));
}

static const StackTraits *traits_of_place(const Timeline *timeline, const Finding *finding)
{
	return stack_traits(timeline, finding->place->typical->seen);
}

static void say_lock_sites(GString *text, const Timeline *timeline, const Finding *finding)
{
	const ContendedLock *lock = finding->lock;
	uint32_t places = 0;
	for (guint i = 0; i < lock->sites->len; i++)
		places += g_array_index(lock->sites, Site, i).waits > 0;
	SAY(text, "%s thread%s waited for it %s, in ", format_count(lock->total.threads).text,
	    plural(lock->total.threads), phrase_times(finding->count).text);
	say_place(text, timeline, finding->place->typical->stack);
	const StackTraits *traits = traits_of_place(timeline, finding);
	if (traits->locks_within && phrase_call(traits->entry))
		SAY(text, " through %s", phrase_call(traits->entry));
	if (places > 1)
		SAY(text, " and %u other place%s", places - 1, plural(places - 1));
	if (10 * lock->total.cpu_ns > lock->total.waited_ns)
		SAY(text, ", and spent %s of CPU time locking and unlocking", phrase_time(lock->total.cpu_ns).text);
	g_string_append_c(text, '.');
}

static void say_lock_finding(GString *text, const Summary *summary, const Finding *finding)
{
	const Timeline *timeline = summary->timeline;
	const Rollup *holder = finding->behind;
	if (holder) {
		say_subject(text, summary, holder);
		g_string_append_c(text, ' ');
		say_doing(text, timeline, holder);
	}
	g_string_append(text, holder ? " while holding " : "Getting ");
	const char *title = timeline_lock(timeline, finding->lock->id)->title;
	if (title)
		g_string_append(text, title);
	else
		say_lock(text, timeline, finding->lock->mechanism, finding->object);
	g_string_append(text, holder ? ", which costs " : " costs ");
	say_cost(text, timeline, finding->ns);
	g_string_append(text, ". ");
	say_lock_sites(text, timeline, finding);
	if (holder && holder->ns + finding->own_ns < 0.75 * finding->ns)
		SAY(text, " That holder accounts for %s of it.",
		    format_share(holder->ns + finding->own_ns, finding->ns).text);
	if (holder && lock_holder_is_inferred(timeline_lock(timeline, finding->lock->id)))
		g_string_append(text, " The holder is inferred from who woke them.");
	if (holder && holder->typical->state == STATE_RUNNABLE)
		say_holder_priority(text, timeline, holder->typical->thread);
	say_evidence(text, timeline, &(Diagnosis){ .mechanism = finding->mechanism });
	bool waits = holder && holder->typical->state > STATE_THROTTLED && finding->mechanism == MECHANISM_LOCK;
	const RuntimeSign *sign = traits_of_place(timeline, finding)->sign;
	say_cure(text, sign && sign->sense == SENSE_SOLE_LOCK ? "A process has only one, so use several processes."
	               : waits                                ? "Let go of it before waiting."
	                                                      : phrase_cure(finding->mechanism));
}

static void say_processes(GString *text, const Summary *summary, const Finding *finding)
{
	/* A small process is copied in a fraction of this. */
	bool is_large = finding->fork_ns >= DOMINANT_SHARE * finding->ns &&
	                finding->fork_ns > (double)(finding->count * NS_PER_MS);
	say_subject(text, summary, finding->place);
	g_string_append(text, " starts ");
	say_spawns(text, finding->spawns);
	g_string_append(text, ". Starting and ending them takes ");
	say_cost(text, summary->timeline, finding->ns);
	if (is_large)
		SAY(text, ". %s of that is fork copying a large address space, and exec tearing it down",
		    format_share(finding->fork_ns, finding->ns).text);
	g_string_append_c(text, '.');
	say_cure(text, is_large ? "Use posix_spawn or vfork." : phrase_cure(finding->mechanism));
}

static void say_pattern(GString *text, const Summary *summary, const Finding *finding)
{
	const Timeline *timeline = summary->timeline;
	const WaitSite *site = finding->site;
	g_autofree char *peer = timeline_wait(timeline, site->wait)->mechanism == WAIT_REPLY
	                                ? phrase_object(timeline, finding->object)
	                                : NULL;
	if (finding->mechanism == MECHANISM_HERD) {
		SAY(text, "Waking threads %s takes ", phrase_times(finding->count).text);
		say_cost(text, timeline, finding->ns);
	} else if (finding->mechanism == MECHANISM_ROUND_TRIPS) {
		say_subject(text, summary, finding->place);
		SAY(text, " makes %s round trips", format_count(finding->count).text);
		if (peer || site->blocker)
			SAY(text, " to %s%s", peer ? "" : "thread ", peer ?: site->blocker);
		SAY(text, ", and waits %s for each. The trips themselves take ",
		    phrase_time(site->ns / (double)site->waits).text);
		say_cost(text, timeline, finding->ns);
	} else {
		say_stall(text, summary, finding, finding->place->typical->stack, finding->place->typical->wait);
	}
	g_string_append_c(text, '.');
	if (finding->mechanism != MECHANISM_ROUND_TRIPS)
		say_evidence(text, timeline, &(Diagnosis){ .mechanism = finding->mechanism, .site = site });
	if (finding->behind) {
		g_string_append(text, " Meanwhile ");
		say_place(text, timeline, finding->behind->typical->stack);
		SAY(text, " in thread %s ", finding->behind->typical->thread);
		say_doing(text, timeline, finding->behind);
		g_string_append_c(text, '.');
	}
	say_cure(text, phrase_cure(finding->mechanism));
}

static void say_shortage(GString *text, const Summary *summary, const Finding *finding)
{
	const Thread *rival = summary->bottlenecks->queue.rival;
	g_string_append(text, finding->mechanism == MECHANISM_QUOTA
	                              ? "The CPU quota of its cgroup stops the program for "
	                              : "Threads queue for a CPU for ");
	say_cost(text, summary->timeline, finding->ns);
	g_string_append_c(text, '.');
	if (finding->mechanism == MECHANISM_RIVALS)
		SAY(text, " Other programs take the CPUs%s%s.", rival ? ", above all " : "", rival ? rival->name : "");
	else if (finding->mechanism == MECHANISM_AFFINITY)
		g_string_append(text, " Their affinity mask keeps them off CPUs that stay unused.");
	else if (finding->mechanism == MECHANISM_WAKE_UPS)
		g_string_append(text, " No other task has it: this is the time that waking takes.");
	say_cure(text, phrase_cure(finding->mechanism));
}

static void say_idle(GString *text, const Summary *summary, const Finding *finding)
{
	const Pace *pace = finding->pace;
	if (finding->mechanism != MECHANISM_PACING || !pace) {
		say_stall(text, summary, finding, finding->place->typical->stack, finding->place->typical->wait);
		g_string_append(text, summary->timeline->has_wakers ? ". The program has nothing to do in that time."
		                                                    : ", while no thread runs.");
		return;
	}
	say_subject(text, summary, finding->place);
	SAY(text, " keeps a steady pace of %.3g a second, with ", (double)NS_PER_S / (double)MAX(pace->period_ns, 1));
	say_cost(text, summary->timeline, finding->ns);
	SAY(text, " to spare. It missed %s of %s beats.", pace->missed ? format_count(pace->missed).text : "none",
	    format_count(pace->beats + pace->missed).text);
}

static void say_variation(GString *text, const Timeline *timeline, const Variation *variation)
{
	const ContextTree *tree = timeline->contexts;
	const Context *context = context_get(tree, variation->context);
	const Context *caller = context_get(tree, context_get(tree, context->parent)->culprit);
	SAY(text, "Calls of %s", place_short_name(context->name));
	if (caller->own && !place_is_unnamed(caller->name))
		SAY(text, " from %s", place_short_name(caller->name));
	if (variation->counted)
		SAY(text, " vary widely: most take about %s, but %s of %s took about %s.",
		    format_time(variation->usual_ns).text, format_count(variation->slow_calls).text,
		    format_count(variation->calls).text, format_time(variation->slow_ns).text);
	else
		SAY(text, " vary widely: most take %s or less, but %s took about %s.",
		    format_time(variation->usual_ns + timeline->sample_period_ns).text,
		    format_count(variation->slow_calls).text, format_time(variation->slow_ns).text);
	SAY(text, " That adds %s.", format_time(variation->excess_ns).text);
}

static void say_executions(GString *text, const Summary *summary, const Finding *finding)
{
	const ExecutionEvidence *evidence = &finding->executions;
	const Comparison *comparison = summary->comparison;
	if (evidence->score) {
		g_autofree char *headline =
			evidence->is_first
				? comparison_headline(comparison)
				: g_strdup_printf("The slow %ss take %s longer.", executions_noun(summary->executions),
		                                  phrase_time(comparison->total.delta_ns).text);
		g_autofree char *cause = comparison_theme_sentence(comparison, evidence->score);
		SAY(text, "%s %s", headline, cause);
		return;
	}
	if (summary->executions->service) {
		say_typical_request(text, summary, finding);
		return;
	}
	g_autofree char *place = theme_describe(evidence->causes, evidence->theme);
	if (finding->count == 1)
		g_string_append(text, "The one execution takes");
	else
		SAY(text, "The %s executions take, on average,", format_count(finding->count).text);
	SAY(text, " %s%s. %s of that is %s.", phrase_time(evidence->mean_ns).text,
	    comparison && comparison_growth(comparison) < LEAST_GROWTH ? ", with no slow tail" : "",
	    phrase_time(finding->ns).text, place);
	say_theme_mechanism(text, evidence->causes, evidence->theme);
}

char *finding_sentence(const Summary *summary, const Finding *finding)
{
	GString *text = g_string_new(NULL);
	if (finding->executions.causes)
		say_executions(text, summary, finding);
	else if (finding->kind == FINDING_HELD_REPLIES)
		say_held_replies(text, summary, finding);
	else if (finding->kind == FINDING_HANG)
		say_hang(text, summary->timeline, summary->hang);
	else if (finding->kind == FINDING_VARIATION)
		say_variation(text, summary->timeline, &finding->variation);
	else if (finding->kind == FINDING_IDLE)
		say_idle(text, summary, finding);
	else if (finding->kind == FINDING_CPU_SHORTAGE)
		say_shortage(text, summary, finding);
	else if (finding->mechanism <= MECHANISM_SPINNING)
		say_cpu_finding(text, summary, finding);
	else if (finding->lock)
		say_lock_finding(text, summary, finding);
	else if (finding->spawns)
		say_processes(text, summary, finding);
	else if (finding->mechanism <= MECHANISM_BLOCKED || !finding->site)
		say_plain_stall(text, summary, finding);
	else
		say_pattern(text, summary, finding);
	if (finding->executions.causes && summary->executions->service)
		say_request_advice(text, summary, finding);
	if (finding->gain.known)
		say_gain(text, summary->timeline, finding);
	return g_string_free(text, FALSE);
}

static char *command_for(const Summary *summary, const char *verb)
{
	return g_strconcat("whyslow ", verb, summary->arguments, NULL);
}

/* With a flag that takes a function, or `otherwise` if its name is too long to show whole. */
static char *command_on(const Summary *summary, const char *verb, const char *flag, const char *function,
                        const char *otherwise)
{
	if (!g_str_equal(place_short_name(function), function))
		return command_for(summary, otherwise);
	g_autofree char *word = text_shell_word(function);
	return g_strconcat("whyslow ", verb, summary->arguments, " ", flag, " ", word, NULL);
}

static char *hot_command(const Summary *summary, const Rollup *place)
{
	if (place->kind == ROLLUP_THREAD)
		return command_for(summary, "info");
	/* `hot` lists the system code beneath a function apart, so it may not show the function at all. */
	if (place->location->line &&
	    place->work_ns[WORK_OWN] + place->work_ns[WORK_ATOMIC] < LEAST_CPU_SHARE * place->ns)
		return command_for(summary, WHYSLOW_LATENCY ? "latency" : "path");
	bool has_own_lines = place->kind == ROLLUP_FUNCTION && place->location->line &&
	                     2 * (place->work_ns[WORK_OWN] + place->work_ns[WORK_ATOMIC]) > place->ns;
	return has_own_lines ? command_on(summary, "hot", "--annotate", place->location->function, "hot")
	                     : command_for(summary, "hot");
}

static char *executions_command(const Summary *summary, const Finding *finding)
{
	if (!finding->executions.score || summary->comparison->groups.split != SPLIT_BY_FILTERS)
		return g_strconcat("whyslow ", finding->executions.score ? "compare" : "executions", summary->arguments,
		                   summary->choice, NULL);
	return g_strconcat("whyslow compare", summary->arguments, summary->choice,
	                   " --fast '" TYPICAL_FILTER "' --slow '" SLOWEST_FILTER "'", NULL);
}

char *finding_command(const Summary *summary, const Finding *finding)
{
	switch (finding->kind) {
	case FINDING_SLOW_EXECUTIONS:
	case FINDING_REQUESTS:
		return peer_command(summary, finding) ?: executions_command(summary, finding);
	case FINDING_HELD_REPLIES:
	case FINDING_HANG:
		return NULL; /* No command shows more than the summary does. */
	case FINDING_HOT:
		return hot_command(summary, finding->place);
	case FINDING_VARIATION:
		return command_on(summary, "compare", "--execution", finding->location->function, "latency");
	case FINDING_PATH:
	case FINDING_CPU_SHORTAGE:
		return command_for(summary, "path");
	default:
		return command_for(summary, finding->mechanism >= MECHANISM_HERD &&
		                                            finding->mechanism <= MECHANISM_RETRANSMISSION &&
		                                            summary->profile->follows_path
		                                    ? "path"
		                                    : "bottlenecks");
	}
}
