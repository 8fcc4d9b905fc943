#include "analysis/path/path.h"
#include "base/units.h"
#include "support/scenario.h"

#include <sys/syscall.h>

#define MS(time) ((int64_t)((time)*NS_PER_MS))

static ObjectId add_socket(Scenario *scenario, ObjectFlags flags, const char *port, ObjectId peer)
{
	bool accepted = flags == OBJECT_ACCEPTED;
	Object socket = { OBJECT_SOCKET, flags, .peer = peer, .name = accepted ? port : "",
		          .peer_name = accepted ? "" : port };
	return trace_writer_add_object(scenario->writer, &socket);
}

static void receive(Scenario *scenario, int64_t time_ns, ThreadId thread, ObjectId socket, int64_t unread_ns)
{
	trace_writer_add_event(scenario->writer, &(Event){ time_ns, unread_ns, thread, .count = socket,
	                                                   .kind = EVENT_RECEIVE, .detail = TRANSFER_TIMED });
}

static void transmit(Scenario *scenario, int64_t time_ns, ThreadId thread, ObjectId socket, TransferFlags flags)
{
	trace_writer_add_event(scenario->writer,
	                       &(Event){ time_ns, 0, thread, .count = socket, .kind = EVENT_SEND, .detail = flags });
}

static Scenario *begin(ThreadId *loop)
{
	Scenario *scenario = scenario_new(NS_PER_MS);
	*loop = scenario_thread(scenario, "loop");
	scenario_start(scenario, 0, *loop);
	return scenario;
}

/* `script` has a word for each transfer on one connection: r, w, l for a large write or c to close, and its time. */
static void assert_requests(const char *script, const char *expected)
{
	ThreadId loop;
	Scenario *scenario = begin(&loop);
	ObjectId client = add_socket(scenario, OBJECT_ACCEPTED, "127.0.0.1:80", 0);
	g_auto(GStrv) words = g_strsplit(script, " ", -1);
	for (char **word = words; *word; word++) {
		int64_t time_ns = MS(g_ascii_strtod(*word + 1, NULL));
		if (**word == 'r')
			receive(scenario, time_ns, loop, client, MS(1));
		else
			transmit(scenario, time_ns, loop, client,
			         **word == 'l'   ? TRANSFER_LARGE
			         : **word == 'c' ? TRANSFER_ENDS
			                         : 0);
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(9000));
	g_autoptr(Executions) executions = executions_by_default(timeline);
	g_autoptr(GString) found = g_string_new(service_is_irregular(executions->service) ? "irregular" : "");
	for (guint i = 0; i < executions->finished->len; i++)
		g_string_append_printf(found, "%ld-%ld ", executions_at(executions, i)->start_ns / NS_PER_MS,
		                       execution_end_ns(executions_at(executions, i)) / NS_PER_MS);
	g_string_append(found, executions->unfinished->len ? "open" : executions->service->given_up ? "given up" : "");
	g_assert_cmpstr(g_strchomp(found->str), ==, expected);
}

static void test_rules(void)
{
	assert_requests("r2 r3 w5 w20 r31 w32", "1-20 30-32");
	assert_requests("w1 r5 w6", "4-6");
	assert_requests("r2 w3 w5000", "1-3");
	assert_requests("r2 l3 l1500 l1600 l1700 w1800", "1-1800");
	assert_requests("r2 w3 r5 w6 w30 w60 w90", "1-3");
	assert_requests("r2 w3 r5", "1-3 open");
	assert_requests("r2 w3 r5 c6", "1-3");
	assert_requests("r2 w3 r5 c600", "1-3 given up");
	assert_requests("r2 r12 r22 r32 w35 r42 w45 r52 w55", "irregular");
	assert_requests("w1 w100 w200", "irregular");
	assert_requests("r2 w3 r5 w6 r8 w9 r11 r20 w30 w40", "irregular");
	assert_requests("r2 w3 r5 w6 r8 w9 r11 w15 r15.1 w20", "irregular");
}

typedef struct {
	Blames *blames;
	GString *text;
} Teller;

static void tell(const Segment *segment, void *data)
{
	Teller *teller = data;
	g_autofree char *chain = scenario_context_text(blames_timeline(teller->blames)->contexts,
	                                               blame_context(teller->blames, segment->blame));
	g_string_append_printf(teller->text, "%ld %s; ", segment->duration_ns / NS_PER_MS, chain);
}

static void assert_path(const Executions *executions, uint32_t id, const char *expected)
{
	g_autoptr(PathWalker) walker = path_walker_new(executions->timeline);
	g_autoptr(GString) text = g_string_new(NULL);
	path_walk_joined(walker, executions_by_id(executions, id), tell, &(Teller){ path_blames(walker), text });
	g_assert_cmpstr(text->str, ==, expected);
}

/* The proxy makes the first request's call after it has read the second, and the backend is busy with another. */
static void test_two_tiers(void)
{
	ThreadId proxy;
	Scenario *scenario = begin(&proxy);
	ThreadId backend = scenario_process(scenario, "backend");
	scenario_start(scenario, 0, backend);
	ObjectId first = add_socket(scenario, OBJECT_ACCEPTED, "127.0.0.1:80", 0);
	ObjectId second = add_socket(scenario, OBJECT_ACCEPTED, "127.0.0.2:80", 0);
	ObjectId inner = add_socket(scenario, OBJECT_ACCEPTED, "127.0.0.1:81", 0);
	ObjectId call = add_socket(scenario, OBJECT_CONNECTED, "127.0.0.1:81", inner);
	scenario_sample(scenario, MS(1.5), proxy, "earlier");
	receive(scenario, MS(2), proxy, first, MS(1));
	scenario_sample(scenario, MS(2.5), proxy, "route");
	receive(scenario, MS(3), proxy, second, 0);
	transmit(scenario, MS(4), proxy, call, 0);
	scenario_sample(scenario, MS(5), backend, "rebuild");
	transmit(scenario, MS(5), proxy, second, 0);
	receive(scenario, MS(20), backend, inner, MS(16));
	scenario_sample(scenario, MS(21), backend, "look_up");
	transmit(scenario, MS(23), backend, inner, 0);
	receive(scenario, MS(23), proxy, call, 0);
	scenario_sample(scenario, MS(24), proxy, "pass_on");
	transmit(scenario, MS(25), proxy, first, 0);
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(30));

	g_autoptr(Executions) executions = executions_by_default(timeline);
	g_assert_cmpstr(executions->definition, ==, "requests on port 80");
	g_assert_cmpuint(executions->finished->len, ==, 2);
	assert_path(executions, 1,
	            "1 [unread] [thread loop] earlier; 3 route; 15 [call] [thread backend] [unread] [thread backend] "
	            "rebuild; "
	            "3 [call] [thread backend] look_up; 2 pass_on; ");
}

/* Threads sleep, wake each other, and read and write at random. Few of these are requests that anybody would make. */
static Timeline *random_service(uint32_t seed, unsigned steps, unsigned socket_count, int64_t most_unread_ns)
{
	enum {
		THREADS = 3
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	ThreadId first;
	Scenario *scenario = begin(&first);
	for (int i = 1; i < THREADS; i++)
		scenario_start(scenario, 0, scenario_thread(scenario, "worker"));
	for (unsigned i = 0; i < socket_count; i++)
		add_socket(scenario, i % 4 == 3 ? OBJECT_CONNECTED : OBJECT_ACCEPTED, "127.0.0.1:80",
		           i % 4 == 3 ? i : 0);
	bool asleep[THREADS] = { 0 };
	int64_t now_ns = 0;
	for (; steps--; now_ns += g_rand_int_range(random, 1, 2000)) {
		int index = g_rand_int_range(random, 0, THREADS), action = g_rand_int_range(random, 0, 6);
		ThreadId thread = first + index, waker = first + g_rand_int_range(random, 0, THREADS);
		ObjectId socket = g_rand_int_range(random, 1, (int)socket_count + 1);
		if (asleep[index]) {
			scenario_wake(scenario, now_ns, thread, action ? WAKE_THREAD : WAKE_TIMER, action ? waker : 0);
			scenario_run(scenario, now_ns += 100, thread);
		} else if (action < 2) {
			scenario_leave(scenario, now_ns, thread, THREAD_SLEEPING, action ? SYS_epoll_wait : SYS_futex,
			               "wait");
		} else if (action == 2) {
			scenario_sample(scenario, now_ns, thread, g_rand_boolean(random) ? "parse" : "render");
		} else if (action == 3) {
			receive(scenario, now_ns, thread, socket,
			        (int64_t)(g_rand_double(random) * (double)most_unread_ns));
		} else {
			transmit(scenario, now_ns, thread, socket, 0);
		}
		asleep[index] = !asleep[index] && action < 2;
	}
	return scenario_finish(scenario, now_ns);
}

static void test_paths_add_up(void)
{
	for (uint32_t seed = 0; seed < 40; seed++) {
		g_autoptr(Timeline) timeline = random_service(seed, 2000, 16, 100 * NS_PER_US);
		g_autoptr(Executions) executions = executions_by_default(timeline);
		g_autoptr(ExecutionTrees) trees = execution_trees_new(timeline, executions);
		g_autoptr(PathTotals) totals = path_totals_new(timeline);
		g_assert_cmpuint(trees->count, >, 50);
		for (uint32_t i = 0; i < trees->count; i++) {
			ExecutionTimes walked = execution_times(trees, i),
				       summed = path_totals_of(totals, executions_at(executions, i));
			g_assert_cmpint(walked.duration_ns, ==, executions_at(executions, i)->duration_ns);
			g_assert_cmpmem(walked.own_ns, sizeof walked.own_ns, summed.own_ns, sizeof summed.own_ns);
			g_assert_cmpmem(walked.path_ns, sizeof walked.path_ns, summed.path_ns, sizeof summed.path_ns);
		}
	}
}

/* Each lies unread behind the thousands before it. */
static void test_stand_ins(void)
{
	enum {
		COUNT = 8000
	};
	ThreadId loop;
	Scenario *scenario = begin(&loop);
	for (int64_t i = 1; i <= COUNT; i++) {
		ObjectId client = add_socket(scenario, OBJECT_ACCEPTED, "127.0.0.1:80", 0);
		scenario_sample(scenario, MS(i), loop, i % 2 ? "parse" : "render");
		receive(scenario, MS(i), loop, client, MS(i));
		transmit(scenario, MS(i), loop, client, 0);
	}
	g_autoptr(Timeline) timeline = scenario_finish(scenario, MS(COUNT));
	g_autoptr(Executions) executions = executions_by_default(timeline);
	g_autoptr(ExecutionTrees) trees = execution_trees_new(timeline, executions);
	double count = 0, ns = 0;
	for (uint32_t i = 0; i < trees->count; i++) {
		count += trees->weights[i];
		ns += trees->weights[i] * (double)execution_times(trees, i).duration_ns;
	}
	g_assert_cmpuint(trees->walked, <, COUNT / 2);
	g_assert_cmpuint(trees->weights[COUNT - 1], ==, 1);
	g_assert_cmpfloat(count, ==, COUNT);
	g_assert_cmpfloat_with_epsilon(ns / COUNT, MS(COUNT / 2.0), MS(2));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/requests/rules", test_rules);
	g_test_add_func("/requests/two-tiers", test_two_tiers);
	g_test_add_func("/requests/paths-add-up", test_paths_add_up);
	g_test_add_func("/requests/stand-ins", test_stand_ins);
	return g_test_run();
}
