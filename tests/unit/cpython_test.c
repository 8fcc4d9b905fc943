#include "runtime/cpython/objects.h"

static const struct cpython_layout LAYOUT = { .ascii_header = 40, .compact_header = 56 };

static void test_lines(void)
{
	const uint8_t table[] = {
		0x80 | 0 << 3 | 1,  0x12,                   /* Two instructions, on the first line. */
		0x80 | 12 << 3 | 0, 4,    9,                /* Two lines on. */
		0x80 | 15 << 3 | 0,                         /* No line. */
		0x80 | 13 << 3 | 2, 0x48, 0x03,             /* Three, 100 lines on. */
		0x80 | 14 << 3 | 0, 0x07, 0,    0x41, 1, 2, /* Three lines back. */
	};
	const uint32_t expected[] = { 10, 10, 10, 12, 0, 112, 112, 112, 109, 0 };
	for (int32_t i = 0; i < (int32_t)G_N_ELEMENTS(expected); i++)
		g_assert_cmpuint(cpython_line(cursor_over(table, sizeof table), 10, 2 * (i - 1)), ==, expected[i]);
}

static void test_text(void)
{
	uint8_t object[60] = { [CPYTHON_OBJECT_LENGTH] = 2,
		               [CPYTHON_TEXT_STATE] = CPYTHON_TEXT_COMPACT | 2 << 2,
		               [56] = 0xa9,
		               0x03,
		               0x00,
		               0xd8 };
	g_autofree char *text = cpython_text(cursor_over(object, sizeof object), &LAYOUT);
	g_assert_cmpstr(text, ==, "Ω\xef\xbf\xbd");
	for (size_t size = 0; size < sizeof object; size++)
		g_assert_null(cpython_text(cursor_over(object, size), &LAYOUT));
}

/* The target's memory changes while it is copied, so objects can hold anything. */
static void test_random_objects(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 20000; round++) {
		size_t size = g_rand_int_range(random, 1, 80);
		g_autofree uint8_t *bytes = g_malloc(size);
		for (size_t i = 0; i < size; i++)
			bytes[i] = i / 8 != CPYTHON_OBJECT_LENGTH / 8 ? g_rand_int(random)
			           : i % 8                            ? 0
			                                              : g_rand_int(random) % 16;
		g_autofree char *text = cpython_text(cursor_over(bytes, size), &LAYOUT);
		g_assert_true(!text || g_utf8_validate(text, -1, NULL));
		g_assert_cmpuint(cpython_line(cursor_over(bytes, size), (int32_t)g_rand_int(random),
		                              g_rand_int_range(random, -4, 200)),
		                 <=, INT32_MAX);
	}
}

int main(int count, char **arguments)
{
	g_test_init(&count, &arguments, NULL);
	g_test_add_func("/cpython/lines", test_lines);
	g_test_add_func("/cpython/text", test_text);
	g_test_add_func("/cpython/random_objects", test_random_objects);
	return g_test_run();
}
