#include "view/words/chains.h"

#include "timeline/ownership.h"
#include "timeline/places.h"
#include "view/words/mechanisms.h"
#include "view/words/phrases.h"

enum {
	MAX_GO_BETWEENS = 4,
	OUTLINE_OWN_FRAMES = 4,
};

typedef struct {
	Chain chain;
	const Timeline *timeline;
	const Theme *theme;
	GString *text;
} Speaker;

static const Blame *link_at(const Speaker *speaker, BlameId id)
{
	return blame_get(speaker->chain.blames, id);
}

static void say_caller(Speaker *speaker, StackId stack, const char *caller)
{
	const ContextTree *tree = speaker->timeline->contexts;
	ContextId context = timeline_context(speaker->timeline, stack);
	while (context && !g_str_equal(context_get(tree, context)->name, caller))
		context = context_get(tree, context)->parent;
	g_autofree char *name = place_describe_in(tree, context, &(Location){ .function = caller, .file = "" });
	caller = place_short_name(caller);
	g_string_append_printf(speaker->text, "%s and what it calls%s", caller, name + strlen(caller));
}

static bool is_named_for_waiting(const Context *context)
{
	return strstr(context->name, "Wait") || strstr(context->name, "_wait");
}

/* A server without source waits for everything in the same few helpers, and only their caller says why. */
static void say_reason_to_wait(Speaker *speaker, StackId stack)
{
	const ContextTree *tree = speaker->timeline->contexts;
	const Context *context = context_get(tree, timeline_culprit(speaker->timeline, stack));
	if (!context->own || context->location->line || !is_named_for_waiting(context))
		return;
	while (context->own && (is_named_for_waiting(context) || place_is_unnamed(context->name)))
		context = context_get(tree, context->parent);
	if (context->own)
		SAY(speaker->text, " under %s", place_short_name(context->name));
}

static void say_link_place(Speaker *speaker, BlameId id)
{
	const Theme *theme = speaker->theme;
	StackId stack = link_at(speaker, id)->stack;
	bool gathers = theme && theme->caller && id == blame_culprit(speaker->chain.blames, speaker->chain.id);
	if (gathers)
		say_caller(speaker, stack, theme->caller);
	else
		say_place(speaker->text, speaker->timeline, stack);
	if (!gathers && link_at(speaker, id)->state != STATE_RUNNING)
		say_reason_to_wait(speaker, stack);
}

static void say_thread(Speaker *speaker, BlameId id)
{
	bool has_peers = speaker->theme && speaker->theme->thread_names > 1 && id == speaker->chain.id;
	const char *name = link_at(speaker, id)->thread;
	const Blame *first = chain_first(speaker->chain);
	bool is_namesake = name == first->thread && (first->stack || link_at(speaker, id)->depth > 1);
	g_string_append_printf(speaker->text, is_namesake ? "another %s thread%s" : "thread %s%s", name,
	                       has_peers ? " or one like it" : "");
}

static void say_state(Speaker *speaker, const Blame *blame)
{
	static const char *const phrases[] = {
		[STATE_RUNNING] = "running",
		[STATE_RUNNABLE] = "waiting for a CPU",
		[STATE_THROTTLED] = "throttled by its cgroup's CPU quota",
	};
	if (blame->state <= STATE_THROTTLED) {
		g_string_append(speaker->text, phrases[blame->state]);
		return;
	}
	say_wait(speaker->text, speaker->timeline, VERB_PARTICIPLE, blame->stack, blame->wait, NULL);
	if (blame->state == STATE_UNKNOWN)
		g_string_append(speaker->text, timeline_wait(speaker->timeline, blame->wait)->endless
		                                       ? ", to the end"
		                                       : ", with no known waker");
}

static void say_rival(Speaker *speaker, BlameId id)
{
	const Blame *rival = link_at(speaker, id);
	g_string_append(speaker->text, rival->state == STATE_OUTSIDE    ? ", woken by "
	                               : rival->state == STATE_RUNNABLE ? " held by "
	                                                                : ", behind the requests of ");
	if (rival->stack) {
		say_thread(speaker, id);
		g_string_append(speaker->text, rival->state == STATE_RUNNABLE ? ", which runs " : " in ");
		say_link_place(speaker, id);
	} else if (rival->thread[0] == '[') {
		g_string_append(speaker->text, "tasks outside the program");
	} else {
		bool has_peers = speaker->theme && speaker->theme->thread_names > 1;
		g_string_append_printf(speaker->text, "%s%s outside the program", rival->thread,
		                       has_peers ? " and other tasks" : ",");
	}
}

static bool stack_has_own_line(const Trace *trace, StackId stack)
{
	const Location *location = stack_culprit(trace, stack ?: STACK_MISSING).location;
	return location->line && location->owner == OWNER_USER;
}

/* If the last thread has no line to show, the last go-between that has one is where the user must look. */
static void say_go_betweens(Speaker *speaker, BlameId last)
{
	const Trace *trace = speaker->timeline->trace;
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, g_free, TRUE);
	bool has_line = stack_has_own_line(trace, link_at(speaker, last)->stack);
	const char *previous = NULL;
	for (const Blame *blame = link_at(speaker, link_at(speaker, last)->waiter); blame->waiter;
	     blame = link_at(speaker, blame->waiter)) {
		if (blame->skips || blame->thread == previous)
			continue;
		GString *name = g_string_new(previous = blame->thread);
		if (!has_line && (has_line = stack_has_own_line(trace, blame->stack))) {
			g_string_append(name, " in ");
			say_place(name, speaker->timeline, blame->stack);
		}
		g_ptr_array_insert(names, 0, g_string_free(name, FALSE));
	}
	if (!names->len)
		return;
	if (names->len > MAX_GO_BETWEENS) {
		g_ptr_array_remove_range(names, 2, names->len - MAX_GO_BETWEENS);
		g_free(names->pdata[1]);
		names->pdata[1] = g_strdup("...");
	}
	g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
	g_string_append_printf(speaker->text, " (by way of %s)", list);
}

static void say_request_wait(Speaker *speaker, const Blame *blame)
{
	const Wait *wait = timeline_wait(speaker->timeline, blame->wait);
	if (wait->mechanism == WAIT_REPLY)
		say_wait(speaker->text, speaker->timeline, VERB_PARTICIPLE, STACK_NONE, blame->wait, NULL);
	else if (wait->mechanism == WAIT_UNFOLLOWED)
		g_string_append(speaker->text, "in a goroutine that is parked or out of sight");
	else
		g_string_append(speaker->text,
		                wait->mechanism == WAIT_UNREAD  ? "lying unread"
		                : wait->mechanism == WAIT_INPUT ? "waiting for the client to send the rest"
		                : blame->state == STATE_TIMER   ? "waiting for a timer of the event loop"
		                : blame->state == STATE_NETWORK ? "waiting for the other end to take what was sent"
		                : blame->state == STATE_THREAD  ? "set aside by the event loop"
		                                                : "waiting for a timer or another event of the loop");
}

static void say_link(Speaker *speaker, BlameId id, bool is_subject)
{
	const Blame *blame = link_at(speaker, id);
	const Theme *theme = speaker->theme;
	if (blame_request_label(speaker->chain.blames, id)) {
		g_string_append(speaker->text, is_subject ? "spent " : "");
		say_request_wait(speaker, blame);
		return;
	}
	if (theme && theme->anywhere && blame->state != STATE_THREAD) {
		g_string_append(speaker->text, is_subject ? "spent " : "");
	} else {
		bool has_other_ways = is_subject && theme && id != speaker->chain.id &&
		                      theme->own_way_ns / theme->ns < 0.8 && !theme->caller;
		g_string_append(speaker->text, "in ");
		say_link_place(speaker, id);
		g_string_append(speaker->text, has_other_ways ? " among other places, " : ", ");
	}
	say_state(speaker, blame);
}

static Speaker speaker_for(Chain chain, const Theme *theme)
{
	return (Speaker){ chain, blames_timeline(chain.blames), theme, g_string_new(NULL) };
}

static void say_last_thread(Speaker *speaker, BlameId id)
{
	bool runs = link_at(speaker, id)->state == STATE_RUNNING;
	g_string_append(speaker->text, runs ? " runs " : " is ");
	if (runs)
		say_link_place(speaker, id);
	else
		say_link(speaker, id, false);
}

char *chain_describe(Chain chain, const Theme *theme)
{
	Speaker speaker = speaker_for(chain, theme);
	BlameId on_path = chain_on_path(chain), first = on_path;
	while (link_at(&speaker, first)->waiter)
		first = link_at(&speaker, first)->waiter;

	say_link(&speaker, first, true);
	if (first != on_path) {
		say_go_betweens(&speaker, on_path);
		g_string_append(speaker.text, " while ");
		say_thread(&speaker, on_path);
		say_last_thread(&speaker, on_path);
	}
	if (on_path != chain.id)
		say_rival(&speaker, chain.id);
	return g_string_free(speaker.text, FALSE);
}

char *theme_describe(const Causes *causes, uint32_t index)
{
	const Theme *theme = causes_theme(causes, index);
	return chain_describe(causes_at(causes, theme->main_cause)->example, theme);
}

void say_theme_mechanism(GString *text, const Causes *causes, uint32_t index)
{
	const Theme *theme = causes_theme(causes, index);
	Chain chain = causes_at(causes, theme->main_cause)->example;
	const Timeline *timeline = blames_timeline(chain.blames);
	Diagnosis diagnosis = diagnose_theme(causes, index);
	const Blame *leaf = blame_get(chain.blames, chain_on_path(chain));
	const char *entry = phrase_call(stack_traits(timeline, chain_last(chain)->stack)->entry);
	bool has_holder = diagnosis.mechanism == MECHANISM_LOCK && diagnosis.link != chain_on_path(chain);
	gsize length = text->len;
	if (phrase_work(diagnosis.mechanism))
		SAY(text, " Much of that is %s.", phrase_work(diagnosis.mechanism));
	else if (leaf->state == STATE_RUNNING && entry && !theme->caller &&
	         theme->work_ns[WORK_SYSCALL] / theme->ns > 0.5)
		SAY(text, " Most of that is syscalls, such as in %s.", entry);
	if (has_holder &&
	    lock_holder_is_inferred(timeline_lock(
		    timeline, timeline_wait(timeline, blame_get(chain.blames, diagnosis.link)->wait)->lock)))
		g_string_append(text, " The holder is inferred from who woke it.");
	if (has_holder && leaf->state == STATE_RUNNABLE)
		say_holder_priority(text, timeline, leaf->thread);
	length = diagnosis.mechanism <= MECHANISM_SPINNING ? length : text->len;
	say_evidence(text, timeline, &diagnosis);
	if (text->len > length && phrase_cure(diagnosis.mechanism))
		SAY(text, " %s", phrase_cure(diagnosis.mechanism));
}

char *chain_describe_briefly(Chain chain, const Theme *theme)
{
	Speaker speaker = speaker_for(chain, theme);
	BlameId on_path = chain_on_path(chain);
	g_string_append(speaker.text, link_at(&speaker, on_path)->thread);
	say_last_thread(&speaker, on_path);
	if (on_path != chain.id)
		say_rival(&speaker, chain.id);
	return g_string_free(speaker.text, FALSE);
}

static void outline_link(GPtrArray *names, const Timeline *timeline, const Blame *blame)
{
	const Context *culprit = context_get(timeline->contexts, timeline_culprit(timeline, blame->stack));
	guint start = names->len;
	const Context *context = culprit;
	for (; context->depth && names->len - start < OUTLINE_OWN_FRAMES;
	     context = context_get(timeline->contexts, context->parent))
		if ((context->own && !place_is_unnamed(context->name)) || context == culprit)
			g_ptr_array_insert(names, (gint)start, g_strdup(place_short_name(context->name)));
	if (context->own)
		g_ptr_array_insert(names, (gint)start, g_strdup("..."));

	const char *entry =
		blame->state == STATE_RUNNING || blame->rival ? NULL : stack_traits(timeline, blame->stack)->entry;
	if (entry && strcmp(entry, culprit->name) != 0)
		g_ptr_array_add(names, g_strdup(place_short_name(entry)));
	if (!blame->rival && blame->state != STATE_RUNNING && blame->state != STATE_THREAD)
		g_ptr_array_add(names, g_strdup_printf("[%s]", state_name(blame->state)));
}

static void outline_chain(GPtrArray *names, Chain chain)
{
	const Blame *blame = chain_last(chain);
	if (blame->waiter) {
		outline_chain(names, (Chain){ chain.blames, blame->waiter });
		g_ptr_array_add(names, blame_label(chain.blames, chain.id));
	}
	if (blame_request_label(chain.blames, chain.id))
		g_ptr_array_add(names, g_strdup(blame_request_label(chain.blames, chain.id)));
	outline_link(names, blames_timeline(chain.blames), blame);
}

char *chain_outline(Chain chain)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	outline_chain(names, chain);
	g_ptr_array_add(names, NULL);
	return g_strjoinv(" > ", (char **)names->pdata);
}
