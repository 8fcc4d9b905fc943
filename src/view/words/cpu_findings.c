/* Sentences on code that runs. */
#include "base/text.h"
#include "findings/thresholds.h"
#include "timeline/places.h"
#include "view/words/findings.h"
#include "view/words/mechanisms.h"
#include "view/words/phrases.h"

/* The kernel's name for stat is not one that its callers know. */
static const char *syscall_as_known(const char *syscall)
{
	return g_str_has_prefix(syscall, "new") ? syscall + strlen("new") : syscall;
}

/* ", 90% of it in localtime, which spends 70% in the fstatat syscall" */
static void say_inside(GString *text, const Timeline *timeline, const Finding *finding)
{
	const Rollup *place = finding->place;
	const CpuEvidence *cpu = &finding->cpu;
	const char *callee = 3 * place->callee_ns >= place->ns ? phrase_call(place->callee) : NULL;
	const char *syscall = cpu->syscall && 4 * cpu->syscall_ns >= place->ns ? syscall_as_known(cpu->syscall) : NULL;
	const char *leaf = 2 * place->leaf_ns >= place->callee_ns ? phrase_call(place->leaf) : NULL;
	g_autofree char *object = phrase_object(timeline, finding->object);
	if (callee)
		SAY(text, ", %s of it in %s", format_share(place->callee_ns, place->ns).text, callee);
	if (callee && syscall && !g_str_has_prefix(syscall, callee))
		SAY(text, ", which spends %s in the %s syscall",
		    format_share(MIN(cpu->syscall_ns, place->callee_ns), place->callee_ns).text, syscall);
	else if (syscall && !callee)
		SAY(text, ", %s of it in the %s syscall", format_share(cpu->syscall_ns, place->ns).text, syscall);
	else if (callee && leaf && !syscall && !strstr(leaf, callee))
		SAY(text, ", which spends %s in %s",
		    format_share(MIN(place->leaf_ns, place->callee_ns), place->callee_ns).text, leaf);
	else if (!callee && 2 * (place->work_ns[WORK_KERNEL] + place->work_ns[WORK_SYSCALL]) > place->ns)
		g_string_append(text, ", mostly in the kernel");
	else if (!callee && place->work_ns[WORK_ATOMIC] >= DOMINANT_SHARE * place->ns)
		SAY(text, ", %s of it in atomic instructions",
		    format_share(place->work_ns[WORK_ATOMIC], place->ns).text);
	if (syscall && object)
		SAY(text, " on %s", object);
	if (syscall && finding->count > 1)
		SAY(text, ", about %s", phrase_times(finding->count).text);
}

static void say_page_faults(GString *text, const Finding *finding)
{
	SAY(text, ", %s of it in ", format_share(finding->place->work_ns[WORK_PAGE_FAULT], finding->place->ns).text);
	if (finding->count > 1)
		SAY(text, "about %s ", format_count(finding->count).text);
	g_string_append(text, "page faults");
	if (phrase_call(finding->cpu.returner))
		SAY(text, ", while %s keeps giving memory back", phrase_call(finding->cpu.returner));
}

static void say_cache_line(GString *text, const Timeline *timeline, const Finding *finding)
{
	const Object *memory = trace_object(timeline->trace, finding->object);
	SAY(text, ", %s of it in atomic instructions on a cache line%s%s that %u threads use. %s",
	    format_share(finding->place->work_ns[WORK_ATOMIC], finding->place->ns).text, *memory->name ? " of " : "",
	    memory->name, finding->cpu.sharers,
	    finding->cpu.false_sharing ? "Each has words of its own, so this is false sharing"
	                               : "They share the very same word");
}

static void say_tiny_calls(GString *text, const Timeline *timeline, const Finding *finding)
{
	const char *callee =
		2 * finding->place->callee_ns >= finding->cpu.syscall_ns ? phrase_call(finding->place->callee) : NULL;
	g_autofree char *object = phrase_object(timeline, finding->object);
	SAY(text, " calls %s", finding->cpu.syscall);
	if (callee && !g_str_has_prefix(finding->cpu.syscall, callee))
		SAY(text, ", through %s,", callee);
	SAY(text, " about %s%s%s, with %.0f byte%s each, which takes ", phrase_times(finding->count).text,
	    object ? " on " : "", object ?: "", finding->cpu.bytes_each,
	    plural((guint64)(finding->cpu.bytes_each + 0.5)));
	say_cost(text, timeline, finding->ns);
}

static void say_spinning(GString *text, const Summary *summary, const Finding *finding)
{
	const Timeline *timeline = summary->timeline;
	const Site *first = &g_array_index(summary->bottlenecks->spins, Site, 0);
	g_autofree char *place = place_describe_in(timeline->contexts, first->context, first->location);
	SAY(text,
	    "%s of the CPU time (%s) goes to spinning or yielding, %s %s. That looks like work, but is waiting. %s",
	    format_share(finding->cpu.spun_ns, summary->trust.state_ns[SPAN_RUNNING]).text,
	    phrase_time(finding->cpu.spun_ns).text, first->cpu_ns >= 0.9 * finding->cpu.spun_ns ? "in" : "above all in",
	    place, phrase_cure(MECHANISM_SPINNING));
}

static const char *say_shape(GString *text, const Summary *summary, const Finding *finding)
{
	const CpuEvidence *cpu = &finding->cpu;
	if (cpu->shape && cpu->alone_ns < 0.9 * finding->ns)
		SAY(text, " For %s of that it runs %s.", phrase_time(cpu->alone_ns).text,
		    summary->bottlenecks->threshold > 2 ? "nearly alone" : "alone");
	if (cpu->shape == SHAPE_UNEVEN)
		g_string_append(text, " The threads have uneven shares of it.");
	if (cpu->shape == SHAPE_SLOW_STAGE)
		g_string_append(text, " It is the slowest stage of a pipeline.");
	say_waiters(text, summary->timeline, finding);
	return cpu->shape == SHAPE_UNEVEN ? "Split the work evenly, or hand it out in smaller pieces."
	       : cpu->shape               ? "Make it faster, or spread it over the CPUs that stay unused."
	                                  : NULL;
}

static const char *advice_on_names(const Timeline *timeline, const Rollup *place)
{
	const Module *module = context_get(timeline->contexts, place->context)->module;
	if (module && module->kind == MODULE_GENERATED && g_str_equal(place->location->function, module->name))
		return "To name it, have the runtime write a perf map, as node --perf-basic-prof does.";
	/* An import that lacks its binaries has a caveat with the cure for that. */
	if (trace_property(timeline->trace, PROPERTY_LIMITATION "symbols"))
		return NULL;
	return place->kind == ROLLUP_MODULE && 2 * place->callee_ns < place->ns
	               ? "Its debug symbols would show which function."
	               : NULL;
}

void say_cpu_finding(GString *text, const Summary *summary, const Finding *finding)
{
	const Timeline *timeline = summary->timeline;
	const Rollup *place = finding->place;
	if (!place) {
		say_spinning(text, summary, finding);
		return;
	}
	say_subject(text, summary, place);
	if (finding->mechanism == MECHANISM_TINY_CALLS) {
		say_tiny_calls(text, timeline, finding);
	} else if (finding->mechanism == MECHANISM_EXCEPTIONS) {
		g_string_append(text, " throws exceptions, and unwinding them takes ");
		say_cost(text, timeline, finding->ns);
	} else {
		bool always_alone = finding->cpu.shape && finding->cpu.alone_ns >= 0.9 * finding->ns;
		SAY(text, " runs%s for ",
		    !always_alone                         ? ""
		    : summary->bottlenecks->threshold > 2 ? " nearly alone"
		                                          : " alone");
		say_cost(text, timeline, finding->ns);
	}
	if (finding->mechanism == MECHANISM_PAGE_FAULTS)
		say_page_faults(text, finding);
	else if (finding->mechanism == MECHANISM_COLLECTION || finding->mechanism == MECHANISM_LOADING)
		SAY(text, ", %s of it %s",
		    format_share(
			    place->work_ns[finding->mechanism == MECHANISM_LOADING ? WORK_LOADING : WORK_COLLECTION],
			    place->ns)
		            .text,
		    phrase_work(finding->mechanism));
	else if (finding->mechanism == MECHANISM_CACHE_LINE)
		say_cache_line(text, timeline, finding);
	else if (finding->mechanism == MECHANISM_CPU)
		say_inside(text, timeline, finding);
	g_string_append_c(text, '.');
	if (place->kind == ROLLUP_FUNCTION && place_is_unnamed(place->location->function) &&
	    2 * place->callee_ns < place->ns)
		SAY(text, " That is one function, at %s.", place->location->function);
	const char *for_shape = say_shape(text, summary, finding);
	const char *cure = phrase_cure(finding->mechanism) ?: for_shape ?: advice_on_names(timeline, place);
	if (cure)
		SAY(text, " %s", cure);
}
