#include "base/conveyor.h"
#include "base/cursor.h"
#include "base/id_table.h"
#include "base/text.h"
#include "base/units.h"

#define ASSERT_TEXT(short_text, expected) g_assert_true(g_str_equal((short_text).text, expected))

static void test_times_have_three_digits(void)
{
	ASSERT_TEXT(format_time(0), "0 ns");
	ASSERT_TEXT(format_time(12400000), "12.4 ms");
	ASSERT_TEXT(format_time(999600), "1.00 ms");
	ASSERT_TEXT(format_time(-1500), "-1.50 us");
	ASSERT_TEXT(format_time(4000 * NS_PER_S), "4000 s");
	ASSERT_TEXT(format_count(1234567), "1,234,567");
	ASSERT_TEXT(format_estimate(7.5), "7.5");
	ASSERT_TEXT(format_estimate(999.6), "1.00 k");
	ASSERT_TEXT(format_estimate(12.44e6), "12.4 M");
	ASSERT_TEXT(format_share(1, 8), "12%");
	ASSERT_TEXT(format_share(1, 10000), "<0.1%");
	ASSERT_TEXT(format_share(1, 0), "0%");
}

static void test_times_parse(void)
{
	int64_t ns = 0;
	g_assert_true(parse_time("500us", 0, &ns, NULL) && ns == 500000);
	g_assert_true(parse_time("1.5 ms", 0, &ns, NULL) && ns == 1500000);
	g_assert_true(parse_time("2", NS_PER_S, &ns, NULL) && ns == 2 * NS_PER_S);
	g_assert_true(parse_time("0", 0, &ns, NULL) && ns == 0);
	const char *bad[] = { "", "ms", "2", "-1s", "nan s", "1e30s", "3 fortnights", "0x" };
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		g_assert_false(parse_time(bad[i], 0, &ns, NULL));
}

static void test_cursor_stops_at_the_end(void)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	varint_append(bytes, UINT64_MAX);
	varint_append(bytes, zigzag_encode(-300));
	Cursor cursor = cursor_over(bytes->data, bytes->len);
	g_assert_cmpuint(cursor_varint(&cursor), ==, UINT64_MAX);
	g_assert_cmpint(zigzag_decode(cursor_varint(&cursor)), ==, -300);
	g_assert_false(cursor.failed);
	g_assert_cmpuint(cursor_u32(&cursor), ==, 0);
	g_assert_true(cursor.failed);
}

static void test_id_table_keeps_every_key(void)
{
	g_auto(IdTable) table = { 0 };
	for (uint32_t i = 1; i <= 5000; i++)
		g_assert_cmpuint(id_table_intern(&table, i % 7, i / 7, i), ==, i);
	for (uint32_t i = 1; i <= 5000; i++)
		g_assert_cmpuint(id_table_intern(&table, i % 7, i / 7, 9999), ==, i);
	g_assert_cmpuint(id_table_find(&table, 8, 1), ==, 0);
}

static void test_names_become_inert(void)
{
	g_autofree char *clean = text_clean("é\x1b[2J\n\xff\xc2\x9b", -1);
	g_assert_cmpstr(clean, ==, "é\\x1b[2J\\x0a\uFFFD\\x9b");
}

static void test_suggestions(void)
{
	const char *names[] = { "main", "http::handle_request", "handle_request", "handle_request" };
	g_autofree char *misspelled = text_suggest("handle_reqest", names, G_N_ELEMENTS(names));
	g_assert_cmpstr(misspelled, ==, " Did you mean handle_request?");
	g_autofree char *partial = text_suggest("handle", names, G_N_ELEMENTS(names));
	g_assert_cmpstr(partial, ==, " Did you mean handle_request or http::handle_request?");
	g_autofree char *none = text_suggest("compact", names, G_N_ELEMENTS(names));
	g_assert_cmpstr(none, ==, "");
}

typedef struct {
	uint32_t total, made, used;
} Counting;

static size_t make_numbers(void *items, void *data)
{
	Counting *counting = data;
	size_t count = MIN(counting->total - counting->made, CONVEYOR_BATCH_SIZE);
	for (size_t i = 0; i < count; i++)
		((uint32_t *)items)[i] = counting->made++;
	return count;
}

static void check_numbers(const void *items, size_t count, void *data)
{
	for (size_t i = 0; i < count; i++)
		g_assert_cmpuint(((const uint32_t *)items)[i], ==, ((Counting *)data)->used++);
}

static void test_conveyor_keeps_the_order(void)
{
	const uint32_t totals[] = { 0, 1, CONVEYOR_BATCH_SIZE, 100 * CONVEYOR_BATCH_SIZE + 1 };
	for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
		Counting counting = { .total = totals[i] };
		conveyor_run(&(Conveyor){ sizeof(uint32_t), make_numbers, check_numbers, &counting });
		g_assert_cmpuint(counting.used, ==, totals[i]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/base/times-have-three-digits", test_times_have_three_digits);
	g_test_add_func("/base/times-parse", test_times_parse);
	g_test_add_func("/base/cursor-stops-at-the-end", test_cursor_stops_at_the_end);
	g_test_add_func("/base/id-table-keeps-every-key", test_id_table_keeps_every_key);
	g_test_add_func("/base/names-become-inert", test_names_become_inert);
	g_test_add_func("/base/suggestions", test_suggestions);
	g_test_add_func("/base/conveyor-keeps-the-order", test_conveyor_keeps_the_order);
	return g_test_run();
}
