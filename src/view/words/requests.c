#include "view/words/requests.h"

#include "base/text.h"
#include "view/words/chains.h"
#include "view/words/mechanisms.h"
#include "view/words/phrases.h"

#include <math.h>

/* A few requests of each connection are always odd: those of a handshake, and the one in flight at the start. */
static const double NOTABLE_SHARE_OF_REQUESTS = 0.02;

static const char *process_name(const Timeline *timeline, const Thread *member)
{
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		if (thread->tid == member->pid && !thread->outside && !thread->exited)
			return thread->name;
	return member->name;
}

char *service_headline(const Summary *summary)
{
	const Spread *spread = summary->spread;
	if (!spread)
		return NULL;
	const Timeline *timeline = summary->timeline;
	const Service *service = summary->executions->service;
	g_autofree char *name = service_describe(service);
	double rate = spread->count * (double)NS_PER_S / (double)MAX(timeline_duration_ns(timeline), 1);
	GString *text = g_string_new(NULL);
	SAY(text, "%s request%s on %s (%s), ", format_count(spread->count).text, plural(spread->count), name,
	    process_name(timeline, &timeline->threads[service->thread]));
	if (rate < 10)
		SAY(text, "%.2g a second:", rate);
	else
		SAY(text, "%s a second:", format_count(llround(rate)).text);
	SAY(text, " p50 %s", format_time(spread->p50_ns).text);
	if (spread->count >= 10 && spread->count < 100)
		SAY(text, ", p90 %s", format_time(spread->p90_ns).text);
	if (spread->count >= 100)
		SAY(text, ", p99 %s", format_time(spread->p99_ns).text);
	SAY(text, ", max %s", format_time(spread->max_ns).text);
	const Kinds *kinds = summary->executions->kinds;
	const Kind *slowest = kinds ? kinds_slowest(kinds, spread->p50_ns) : NULL;
	if (slowest)
		SAY(text, ". Of %s kinds, the slowest is \"%s\": %s request%s, p50 %s", format_count(kinds->count).text,
		    slowest->name, format_count(slowest->count).text, plural(slowest->count),
		    format_time(slowest->p50_ns).text);
	return g_string_free(text, FALSE);
}

void say_typical_request(GString *text, const Summary *summary, const Finding *finding)
{
	const ExecutionEvidence *evidence = &finding->executions;
	g_autofree char *place = theme_describe(evidence->causes, evidence->theme);
	bool leads = finding == (const Finding *)summary->findings->data;
	if (leads && summary->has_tail)
		SAY(text, "%s slow request%s took %s longer, for no one cause that the trace can prove. ",
		    format_count(summary->comparison->groups.slow.count).text,
		    plural(summary->comparison->groups.slow.count),
		    phrase_time(summary->comparison->total.delta_ns).text);
	else if (leads && summary->comparison)
		g_string_append(text, evidence->kind ? "No kind of request has a slow tail of its own. "
		                                     : "The service has no slow tail. ");
	if (evidence->kind)
		SAY(text, "The most time goes to \"%s\". ", evidence->kind->name);
	SAY(text, "%s takes %s, and %s of that is %s.",
	    evidence->kind        ? "The average one"
	    : finding->count == 1 ? "The one request"
	    : summary->has_tail   ? "A fast request"
	                          : "The average request",
	    phrase_time(evidence->mean_ns).text, phrase_time(finding->ns).text, place);
	if (finding->kind != FINDING_REQUESTS)
		say_theme_mechanism(text, evidence->causes, evidence->theme);
}

void say_held_replies(GString *text, const Summary *summary, const Finding *finding)
{
	SAY(text,
	    "Nagle's rule holds back the end of %s of the %s replies until the client acknowledges the part before. "
	    "That adds up to %s to each, which the times here leave out. %s",
	    format_count(finding->count).text, format_count(summary->executions->service->answered).text,
	    phrase_time(finding->ns).text, phrase_cure(finding->mechanism));
}

static bool queues_behind_work(const Timeline *timeline, Chain chain)
{
	const Blame *last = blame_get(chain.blames, chain_on_path(chain));
	WaitPurpose purpose = timeline_wait(timeline, last->wait)->purpose;
	bool works = last->state == STATE_RUNNING ||
	             (last->state > STATE_THROTTLED && (purpose == PURPOSE_STALL || purpose == PURPOSE_SLEEP));
	return last->waiter && works &&
	       timeline_wait(timeline, blame_get(chain.blames, last->waiter)->wait)->mechanism == WAIT_UNREAD;
}

void say_request_advice(GString *text, const Summary *summary, const Finding *finding)
{
	const ExecutionEvidence *evidence = &finding->executions;
	const Peer *peer = &evidence->peer;
	if (finding->kind == FINDING_REQUESTS)
		return;
	if (peer->replies && !peer->is_recorded) {
		SAY(text, " That peer is not recorded. Its %s repl%s took %s at the median and %s at most.",
		    format_count(peer->replies).text, peer->replies == 1 ? "y" : "ies", format_time(peer->p50_ns).text,
		    format_time(peer->max_ns).text);
		if (peer->answerer)
			SAY(text, " Record it too: it is process %d (%s).", peer->answerer->pid, peer->answerer->name);
		else
			g_string_append(text, " To see why, record it where it runs.");
	} else if (queues_behind_work(
			   summary->timeline,
			   causes_at(evidence->causes, causes_theme(evidence->causes, evidence->theme)->main_cause)
				   ->example)) {
		g_string_append(text, " Requests queue behind that, so shorten it, or have other threads take them.");
	}
}

char *peer_command(const Summary *summary, const Finding *finding)
{
	const Peer *peer = &finding->executions.peer;
	const char *attached = trace_property(summary->timeline->trace, PROPERTY_ATTACHED);
	if (finding->kind == FINDING_REQUESTS || peer->is_recorded || !peer->answerer)
		return NULL;
	g_autofree char *pids = text_shell_word(attached ?: "PID");
	return g_strdup_printf("sudo whyslow record -p %s -p %d --duration 10s", pids, peer->answerer->pid);
}

static void add_silence(GPtrArray *caveats, const Executions *executions)
{
	const GArray *services = executions->traffic->services;
	if (!services->len || !trace_property(executions->timeline->trace, PROPERTY_ATTACHED) ||
	    !trace_property(executions->timeline->trace, PROPERTY_TRANSFERS))
		return;
	g_autofree char *name = service_describe(&g_array_index(services, Service, 0));
	g_ptr_array_add(caveats, g_strdup_printf("No request was answered on %s%s during the recording. To see why a "
	                                         "service is slow, record it under load.",
	                                         name, services->len > 1 ? " or elsewhere" : ""));
}

void add_service_caveats(GPtrArray *caveats, const Executions *executions)
{
	const Service *service = executions->service;
	if (!service) {
		add_silence(caveats, executions);
		return;
	}
	if (!executions->kinds && executions->finished->len &&
	    trace_property(executions->timeline->trace, PROPERTY_REQUEST_NAMES))
		g_ptr_array_add(caveats, g_strdup("No request has a name. --request-names reads HTTP/1, Redis and "
		                                  "PostgreSQL, and only without TLS."));
	if (service->given_up)
		g_ptr_array_add(caveats,
		                g_strdup_printf("%s request%s waited long and ended with no reply, as when a client "
		                                "times out. The figures leave them out.",
		                                format_count(service->given_up).text, plural(service->given_up)));
	char *refusal = service_refusal(service);
	if (refusal) {
		g_ptr_array_add(caveats, refusal);
		return;
	}
	if (service->overlapping)
		g_ptr_array_add(
			caveats,
			g_strdup_printf(
				"%s exchange%s left out, because the client sent again before it had its reply.",
				format_count(service->overlapping).text, service->overlapping == 1 ? " is" : "s are"));
	if (service->held > NOTABLE_SHARE_OF_REQUESTS * service->answered + 1)
		g_ptr_array_add(
			caveats,
			g_strdup(
				"Times end when a reply is handed to the kernel, where Nagle's rule holds many back."));
	if (service->streams)
		g_ptr_array_add(caveats,
		                g_strdup_printf("%s left out, being a stream of messages with pauses between them.",
		                                service->streams == 1 ? "One reply is" : "Some replies are"));
	if (service->untimed > NOTABLE_SHARE_OF_REQUESTS * service->answered + 1)
		g_ptr_array_add(caveats, g_strdup_printf("The arrival of %s requests was not seen, so their times "
		                                         "leave out how long they lay unread.",
		                                         format_count(service->untimed).text));
}
