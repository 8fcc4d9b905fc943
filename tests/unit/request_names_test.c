#include "analysis/compare/compare.h"
#include "base/units.h"
#include "capture/naming/request_names.h"
#include "support/requests.h"

static const char *see(RequestNames *names, uint32_t connection, const char *bytes, size_t size)
{
	const char *name = request_names_see_read(names, connection, (const uint8_t *)bytes, size);
	request_names_see_write(names, connection);
	return name;
}

/* A read may end anywhere, and no such part may show the secret either. */
static void assert_name(const char *bytes, size_t size, const char *expected)
{
	g_autoptr(RequestNames) names = request_names_new();
	g_assert_cmpstr(see(names, 1, bytes, size), ==, expected);
	for (size_t part = 0; part < size; part++) {
		const char *name = see(names, 1, bytes, part);
		g_assert_null(name ? strpbrk(name, "Z7") : NULL);
	}
}

static void test_text_protocols(void)
{
	static const char *const CASES[][2] = {
		{ "GET / HTTP/1.1\r\nCookie: Z\r\n\r\n", "GET /" },
		{ "POST /v1/cart?token=Z HTTP/1.0\r\n\r\nZ", "POST /v1/cart" },
		{ "GET /a;jsessionid=Z/b HTTP/1.1\r\n", "GET /a" },
		{ "GET /a#Z HTTP/1.1\r\n", "GET /a" },
		{ "PUT /users/77/keys/Z7abcdef-0123-4567/ HTTP/1.1\r\n", "PUT /users/{id}/keys/{id}/" },
		{ "GET http://user:Z@host/a?Z HTTP/1.1\r\n", "GET /a" },
		{ "GET https://host?next=/Z HTTP/1.1\r\n", "GET" },
		{ "CONNECT Z:443 HTTP/1.1\r\n", "CONNECT" },
		{ "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", NULL },
		{ "GET Z\r\n", NULL },
		{ "*2\r\n$4\r\nauth\r\n$1\r\nZ\r\n", "AUTH" },
		{ "*1\r\n$8\r\nJSON.GET\r\n", "JSON.GET" },
		{ "*1\r\n$2\r\nZ7\r\n", NULL },
		{ "*1\r\n$99999999999999999999\r\nZ\r\n", NULL },
		{ "\x17\x03\x03\x01\x01Z", NULL },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
		assert_name(CASES[i][0], strlen(CASES[i][0]), CASES[i][1]);
}

/* In `messages`, each is a type and a body, in which | stands for a zero. A tilde parts them. */
static GString *postgres(const char *messages)
{
	GString *bytes = g_string_new(NULL);
	g_auto(GStrv) parts = g_strsplit(messages, "~", -1);
	for (char **part = parts; *part; part++) {
		uint32_t size = GUINT32_TO_BE(strlen(*part) + 3);
		g_string_append_len(g_string_append_c(bytes, **part), (const char *)&size, sizeof size);
		for (const char *at = *part + 1; *at; at++)
			g_string_append_c(bytes, *at == '|' ? '\0' : *at);
	}
	return bytes;
}

static void test_sql(void)
{
	static const char *const CASES[][2] = {
		{ "Q  SELECT a1,\n\tb FROM t2 WHERE c = 'Z''Z' AND d=-7.7e-7;|",
		  "SELECT a1, b FROM t2 WHERE c = ? AND d=?" },
		{ "Qselect 0x7Z, .7, TRUE, x'7', $1|", "select ?, x?" },
		{ "QINSERT INTO t VALUES (7, 'Z'), (-7, 'Z'),(7,7)|", "INSERT INTO t VALUES (?)" },
		{ "QSELECT $$Z'$$ + $a$Z$$Z$b$Z$a$ FROM t|", "SELECT ? + ? FROM t" },
		{ "Q/* Z /* Z' */ Z */ SELECT 7 -- Z'\n+ 'Z'|", "SELECT ? + ?" },
		{ "QSELECT \"it's\", 'Z\"Z', a$b FROM t|", "SELECT \"it's\", ?, a$b FROM t" },
		{ "QSELECT E'\\' Z', 'Z'|", "SELECT E..." },
		{ "QSELECT '\\', 'Z'|", "SELECT ..." },
		{ "QALTER ROLE me PASSWORD 'Z'\n'Z'|", "ALTER ROLE me PASSWORD ? ?" },
		{ "QZ is no statement|", NULL },
		{ "pZ|", NULL },
		{ "dSELECT Z|", NULL },
		{ "P|SELECT $1, 'Z'|||~B||Z~E|~S", "SELECT ?" },
		{ "CSold|~Pa|SELECT 7|||~DSa|~S", "PREPARE SELECT ?" },
		{ "B|S_1|Z~E|~S", "EXECUTE S_1" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
		g_autoptr(GString) bytes = postgres(CASES[i][0]);
		assert_name(bytes->str, bytes->len, CASES[i][1]);
	}
}

static void test_connections(void)
{
	g_autoptr(RequestNames) names = request_names_new();
	g_autoptr(GString) prepare = postgres("Pa|DELETE FROM t|||~S"), bind = postgres("B|a|Z~E|~S");
	see(names, 1, prepare->str, prepare->len);
	g_assert_cmpstr(see(names, 1, bind->str, bind->len), ==, "DELETE FROM t");
	g_assert_cmpstr(see(names, 2, bind->str, bind->len), ==, "EXECUTE a");

	const uint8_t request[] = "GET /a HTTP/1.1\r\n";
	g_assert_nonnull(request_names_see_read(names, 1, request, sizeof request));
	g_assert_null(request_names_see_read(names, 1, request, sizeof request));
}

static void test_bounds(void)
{
	g_autoptr(RequestNames) names = request_names_new();
	for (int i = 0; i <= MAX_REQUEST_NAMES; i++) {
		g_autoptr(GString) request = g_string_new(NULL);
		g_string_printf(request, "GET /a%d/", i);
		while (request->len < 2 * MAX_REQUEST_NAME_SIZE)
			g_string_append(request, "é");
		g_string_append(request, " HTTP/1.1");
		const char *name = see(names, 1, request->str, request->len);
		g_assert_true(strlen(name) <= MAX_REQUEST_NAME_SIZE && g_utf8_validate(name, -1, NULL));
		g_assert_true(g_str_has_suffix(name, i < MAX_REQUEST_NAMES ? "é..." : OTHER_REQUESTS));
	}
}

#define QUICK "UPDATE t SET a = ?, b = ? WHERE c = ? and d > ?"

/* Every tenth request is a report, which always takes long. Every `period`th of the others stalls. */
static Timeline *serve(int count, int period)
{
	Scenario *scenario = scenario_new(NS_PER_MS);
	ThreadId thread = scenario_thread(scenario, "server");
	ObjectId socket = trace_writer_add_object(
		scenario->writer, &(Object){ OBJECT_SOCKET, OBJECT_ACCEPTED, .name = "127.0.0.1:80", .peer_name = "" });
	scenario_start(scenario, 0, thread);
	int64_t now_ns = 0;
	for (int i = 1; i <= count; i++) {
		bool is_report = i % 10 == 0;
		StringId name = trace_writer_string(scenario->writer, is_report ? "GET /report" : QUICK);
		now_ns += NS_PER_MS;
		trace_writer_add_event(scenario->writer, &(Event){ now_ns, 0, thread, .count = socket,
		                                                   .kind = EVENT_RECEIVE, .detail = TRANSFER_TIMED });
		trace_writer_add_event(scenario->writer,
		                       &(Event){ now_ns, 0, thread, .count = name, .kind = EVENT_REQUEST_NAME });
		scenario_sleep(scenario, &now_ns, thread, (is_report ? 50 : 1) * NS_PER_MS + i,
		               is_report ? "main render" : "main store");
		if (period && i % period == 1)
			scenario_sleep(scenario, &now_ns, thread, 5 * NS_PER_MS, "main stall");
		now_ns += NS_PER_US;
		trace_writer_add_event(scenario->writer,
		                       &(Event){ now_ns, 0, thread, .count = socket, .kind = EVENT_SEND });
	}
	return scenario_finish(scenario, now_ns + NS_PER_MS);
}

static Comparison *compare_by(const ExecutionTrees *trees, const char *fast_text, const char *slow_text)
{
	g_autoptr(Filter) fast = fast_text ? filter_parse(fast_text, NULL) : NULL,
			  slow = slow_text ? filter_parse(slow_text, NULL) : NULL;
	g_assert_true(!fast == !fast_text && !slow == !slow_text);
	return compare_new(trees, trees, &(CompareOptions){ .fast = fast, .slow = slow }, NULL);
}

static const char *first_cause(const Comparison *comparison)
{
	const Score *score = &g_array_index(comparison->cause_scores, Score, 0);
	g_assert_true(score_is_cause(score));
	return chain_location(causes_at(comparison->causes, score->index)->example)->function;
}

static void test_like_with_like(void)
{
	g_autoptr(Timeline) timeline = serve(400, 20);
	g_autoptr(Executions) executions = executions_by_default(timeline);
	g_assert_cmpuint(executions->kinds->count, ==, 2);
	g_assert_cmpstr(executions->kinds->at[0].name, ==, "GET /report");
	g_assert_cmpuint(executions->kinds->at[0].count, ==, 40);
	g_assert_cmpint(executions->kinds->at[0].p50_ns / NS_PER_MS, ==, 50);

	g_autoptr(ExecutionTrees) trees = execution_trees_new(timeline, executions);
	g_autoptr(Comparison) unaided = compare_by(trees, NULL, NULL);
	g_assert_cmpstr(unaided->groups.slow.kind->name, ==, QUICK);
	g_assert_cmpuint(unaided->groups.slow.count, ==, 20);
	g_assert_cmpstr(first_cause(unaided), ==, "stall");
	g_assert_null(groups_imbalance(&unaided->groups).name);

	g_autoptr(Comparison) chosen = compare_by(trees, "duration<=p50, name=" QUICK, "name=" QUICK ", duration>p95");
	g_assert_cmpuint(chosen->groups.fast.count, ==, 180);
	g_assert_cmpuint(chosen->groups.slow.count, ==, 18);

	g_autoptr(Comparison) unlike = compare_by(trees, NULL, "name!=UPDATE*");
	g_assert_cmpstr(first_cause(unlike), ==, "render");
	g_assert_cmpstr(groups_imbalance(&unlike->groups).name, ==, "GET /report");
}

static void test_another_kind_is_no_cause(void)
{
	g_autoptr(Timeline) timeline = serve(400, 0);
	g_autoptr(Executions) executions = executions_by_default(timeline);
	g_autoptr(ExecutionTrees) trees = execution_trees_new(timeline, executions);
	g_autoptr(Comparison) comparison = compare_by(trees, NULL, NULL);
	g_assert_false(comparison->differs);
}

int main(int count, char **arguments)
{
	g_test_init(&count, &arguments, NULL);
	g_test_add_func("/request_names/text_protocols", test_text_protocols);
	g_test_add_func("/request_names/sql", test_sql);
	g_test_add_func("/request_names/connections", test_connections);
	g_test_add_func("/request_names/bounds", test_bounds);
	g_test_add_func("/request_names/like_with_like", test_like_with_like);
	g_test_add_func("/request_names/another_kind_is_no_cause", test_another_kind_is_no_cause);
	return g_test_run();
}
