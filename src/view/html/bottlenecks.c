/* The data of the views of criticality and of locks. */
#include "view/words/bottlenecks.h"
#include "base/units.h"
#include "view/html/sections.h"
#include "view/json/bottlenecks.h"

enum {
	MAX_THREADS = 500,
	MAX_ROWS = 30, /* Of each list about a lock. */
	PERIODS = 120,
};

static json_t *section_json(const Section *section)
{
	json_t *topics = json_array();
	for (guint i = 0; i < section->topics->len; i++) {
		const Topic *topic = &g_array_index(section->topics, Topic, i);
		json_array_append_new(topics,
		                      json_pack("{sI ss ss so}", "ns", page_time(topic->ns), "subject", topic->subject,
		                                "rest", topic->rest, "details", json_texts(topic->details)));
	}
	return json_pack("{ss sb ss? so}", "heading", section->heading, "of_wall_time", section->of_wall_time,
	                 "if_empty", section->if_empty, "topics", topics);
}

void html_put_criticality(Report *report)
{
	Page *page = report->page;
	const Bottlenecks *bottlenecks = report->summary->bottlenecks;
	g_autoptr(GArray) sections = bottlenecks_sections(bottlenecks);
	json_t *list = json_array();
	for (guint i = 0; i < sections->len; i++)
		json_array_append_new(list, section_json(&g_array_index(sections, Section, i)));
	page_put(page, "sections", list);
	page_put(page, "headline", json_take_text(bottlenecks_headline(bottlenecks)));
	page_put(page, "thread_count", json_integer(bottlenecks->threads->len));
	page_put(page, "threads", bottlenecks_threads_json(bottlenecks, MAX_THREADS));
	page_put(page, "parallelism", bottlenecks_parallelism_json(&bottlenecks->parallelism));
	page_end_section(page, "criticality");
}

typedef struct {
	const Thread *thread;
	int64_t ns;
} Queuer;

/* Who was blocked on a lock, and when. */
typedef struct {
	GArray *queuers;
	double waited_ns[PERIODS];
} Queue;

static int64_t period_ns(const Timeline *timeline)
{
	return timeline_duration_ns(timeline) / PERIODS + 1;
}

static void add_wait(Queue *queue, const Timeline *timeline, const Thread *thread, const Span *span)
{
	GArray *queuers = queue->queuers;
	if (!queuers->len || g_array_index(queuers, Queuer, queuers->len - 1).thread != thread)
		g_array_append_val(queuers, ((Queuer){ thread, 0 }));
	g_array_index(queuers, Queuer, queuers->len - 1).ns += span_duration_ns(span);
	int64_t step_ns = period_ns(timeline), end_ns = MIN(span_end_ns(span), timeline->end_ns) - timeline->start_ns;
	for (int64_t at_ns = MAX(span->start_ns - timeline->start_ns, 0), next_ns; at_ns < end_ns; at_ns = next_ns) {
		next_ns = MIN((at_ns / step_ns + 1) * step_ns, end_ns);
		queue->waited_ns[at_ns / step_ns] += (double)(next_ns - at_ns);
	}
}

static void fill_queues(Queue *queues, const Report *report)
{
	const Timeline *timeline = report->timeline;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		for (uint32_t i = 0; thread->selected && i < thread->span_count; i++) {
			const Span *span = &thread->spans[i];
			uint8_t number = report->lock_numbers[span_wait(timeline, span)->lock];
			if (number && thread_selected_at(timeline, thread, span->start_ns))
				add_wait(&queues[number - 1], timeline, thread, span);
		}
	}
}

static int by_waiting(const void *a, const void *b)
{
	const Queuer *left = a, *right = b;
	return COMPARE(right->ns, left->ns) ?: COMPARE(left->thread->id, right->thread->id);
}

static json_t *row_json(const Timeline *timeline, char *phrase, ContextId context, double ns)
{
	return json_pack("{so so sI}", "phrase", json_take_text(phrase), "outline",
	                 json_take_text(stack_outline(timeline->contexts, context)), "ns", page_time(ns));
}

static json_t *lock_json(const Timeline *timeline, const ContendedLock *lock, const Queue *queue)
{
	json_t *sites = json_array(), *holders = json_array(), *waiters = json_array(), *lengths = json_array();
	for (guint i = 0; i < MIN(lock->sites->len, MAX_ROWS); i++) {
		const Site *site = &g_array_index(lock->sites, Site, i);
		json_array_append_new(
			sites, row_json(timeline, lock_site_phrase(timeline, site), site->context, site->waited_ns));
	}
	for (guint i = 0; i < MIN(lock->holders->len, MAX_ROWS); i++) {
		const Holder *holder = &g_array_index(lock->holders, Holder, i);
		json_array_append_new(holders, row_json(timeline, lock_holder_phrase(timeline, lock, holder),
		                                        holder->context, holder->ns));
	}
	g_array_sort(queue->queuers, by_waiting);
	for (guint i = 0; i < MIN(queue->queuers->len, MAX_ROWS); i++) {
		const Queuer *queuer = &g_array_index(queue->queuers, Queuer, i);
		json_array_append_new(waiters, json_pack("{ss si sI}", "name", queuer->thread->name, "tid",
		                                         queuer->thread->tid, "ns", queuer->ns));
	}
	for (int i = 0; i < PERIODS; i++)
		json_array_append_new(lengths, json_real(queue->waited_ns[i] / (double)period_ns(timeline)));
	return json_pack("{so so sI so so so si so}", "title", json_take_text(lock_title(timeline, lock)), "totals",
	                 json_take_text(lock_totals(timeline, lock)), "ns",
	                 page_time(lock->total.waited_ns + lock->total.cpu_ns), "sites", sites, "holders", holders,
	                 "waiters", waiters, "waiter_count", (int)queue->queuers->len, "queue", lengths);
}

void html_put_locks(Report *report)
{
	const GArray *locks = report->summary->bottlenecks->locks;
	guint count = MIN(locks->len, MAX_LOCKS);
	g_autofree Queue *queues = g_new0(Queue, MAX_LOCKS);
	for (guint i = 0; i < count; i++) {
		queues[i].queuers = g_array_new(FALSE, FALSE, sizeof(Queuer));
		LockId id = g_array_index(locks, ContendedLock, i).id;
		report->lock_numbers[id] = id ? i + 1 : 0;
	}
	if (count)
		fill_queues(queues, report);
	json_t *list = json_array();
	for (guint i = 0; i < count; i++) {
		json_array_append_new(list,
		                      lock_json(report->timeline, &g_array_index(locks, ContendedLock, i), &queues[i]));
		g_array_unref(queues[i].queuers);
	}
	page_put(report->page, "locks", list);
	page_put(report->page, "count", json_integer(locks->len));
	page_put(report->page, "period_ns", json_integer(period_ns(report->timeline)));
	page_end_section(report->page, "locks");
}
