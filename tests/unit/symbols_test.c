#include "base/units.h"
#include "support/process_code.h"
#include "symbols/kernel_symbols.h"
#include "symbols/names.h"
#include "symbols/perf_map.h"
#include "symbols/ranges.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

static void append(int fd, const char *text)
{
	g_assert_cmpint(write(fd, text, strlen(text)), ==, strlen(text));
}

static void test_names(void)
{
	static const char *const CASES[][2] = {
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "parse.isra.0.cold", "parse" },
		{ "parse.constprop.0.part.12", "parse" },
		{ "parse.lto_priv.3", "parse" },
		{ "parse.llvm.1234567", "parse" },
		{ "work._omp_fn.0", "work._omp_fn.0" },
		{ "runtime.clone.abi0", "runtime.clone" },
		{ "main.(*Tree).partition", "main.(*Tree).partition" },
		{ "__GI___libc_read", "__libc_read" },
		{ "_ZN2db5Table6insertERKSsi.cold", "db::Table::insert" },
		{ "_ZN2db4nameB5cxx11Ev", "db::name" },
		{ "_ZN12_GLOBAL__N_14scanEi", "(anonymous namespace)::scan" },
		{ "_Z3maxIiET_S0_S0_", "max<int>" },
		{ "_ZZNK1A3runEiENKUlcE_clEc", "A::run::{lambda(char)#1}::operator()" },
		{ "_ZZN1AclEiENKUlvE_clEv", "A::operator()::{lambda()#1}::operator()" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
		{ "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "app::main::{{closure}}" },
		{ "_RNvNtCs1234_3app5store6insert", "app::store::insert" },
		{ "_Znot_mangled", "_Znot_mangled" },
		{ "", "" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
		g_autofree char *name = name_from_symbol(CASES[i][0]);
		g_assert_cmpstr(name, ==, CASES[i][1]);
	}
	g_assert_true(name_is_fragment("parse.isra.0.cold"));
	g_assert_false(name_is_fragment("parse.isra.0"));
}

/* Each template argument is a pair of the one before. */
static void test_exploding_name_is_cut(void)
{
	g_autoptr(GString) symbol = g_string_new("_Z1fI1PIiiE");
	for (const char *previous = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *previous; previous++)
		g_string_append_printf(symbol, "S0_IS%c_S%c_E", *previous, *previous);
	g_autofree char *name = name_from_symbol(g_string_append(symbol, "Evv")->str);
	g_assert_true(g_str_has_prefix(name, "f<P<int, int>, P<P<int, int>, "));
	g_assert_cmpuint(strlen(name), ==, 4096);
}

static void test_long_symbol_is_demangled(void)
{
	g_autofree char *parameters = g_strnfill(3000, 'i'), *pointers = g_strnfill(4000, 'P');
	g_autofree char *symbol = g_strconcat("_ZN2db4scanE", parameters, NULL), *name = name_from_symbol(symbol);
	g_assert_cmpstr(name, ==, "db::scan");
	g_autofree char *deep = g_strconcat("_Z1fI", pointers, "iEvv", NULL), *kept = name_from_symbol(deep);
	g_assert_cmpstr(kept, ==, deep);
}

static void test_libc_has_its_public_names(void)
{
	static const char *const NAMES[] = { "read",
		                             "write",
		                             "open",
		                             "malloc",
		                             "free",
		                             "pthread_mutex_lock",
		                             "clock_nanosleep",
		                             "nanosleep",
		                             "pthread_cond_wait",
		                             "fopen",
		                             "raise",
		                             "epoll_wait",
		                             "fsync",
		                             "pread",
		                             "send",
		                             "waitpid",
		                             "fork" };
	g_autoptr(ProcessCode) code = process_code_new(getpid());
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
		uint64_t address = (uint64_t)dlsym(libc, NAMES[i]);
		const CodeRegion *region = process_code_find(address, code);
		g_assert_cmpstr(process_code_name((UnwoundFrame){ region->module, address - region->bias }), ==,
		                NAMES[i]);
	}
	dlclose(libc);
}

static const FunctionSymbol *function_named(Symbolizer *symbolizer, const char *name)
{
	size_t count;
	const FunctionSymbol *functions = symbolizer_functions(symbolizer, &count);
	for (size_t i = 0; i < count; i++)
		if (g_str_equal(functions[i].name, name) && !functions[i].is_fragment)
			return &functions[i];
	return NULL;
}

static void test_own_functions(void)
{
	g_autoptr(Binary) binary = binary_open("/proc/self/exe", NULL);
	g_autoptr(Symbolizer) symbolizer = symbolizer_new(binary, -1);
	const FunctionSymbol *function = function_named(symbolizer, __func__);
	SourceInfo info = symbolizer_describe(symbolizer, function->elf_address + 1);
	g_assert_cmphex(info.function_start, ==, function->elf_address);
	g_assert_cmpuint(info.function_size, ==, function->size);
	g_assert_cmpuint(info.locations->function_line, ==, __LINE__ - 8);
	g_assert_true(g_path_is_absolute(info.locations->file));
	g_assert_true(g_str_has_suffix(info.locations->file, "/tests/unit/symbols_test.c"));
	g_assert_true(symbolizer_has_inlined_copies(symbolizer, "cursor_left"));
	g_assert_false(symbolizer_has_inlined_copies(symbolizer, "main"));
}

static void test_vdso(void)
{
	g_autoptr(Binary) binary = binary_open_vdso(NULL);
	g_autoptr(Symbolizer) symbolizer = symbolizer_new(binary, -1);
	uint64_t address = function_named(symbolizer, "__vdso_time")->elf_address;
	g_assert_cmpstr(symbolizer_describe(symbolizer, address).locations->function, ==, "time");
}

static void test_ranges_sort_is_stable(void)
{
	typedef struct {
		Range range;
		uint32_t order;
	} Entry;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
	for (int round = 0; round < 30; round++) {
		for (int left = round % 7; left; left--) {
			Entry entry = { { g_rand_int_range(random, 0, 9), g_rand_int_range(random, 9, 12) },
				        entries->len };
			g_array_append_val(entries, entry);
		}
		ranges_sort(entries);
		for (guint i = 1; i < entries->len; i++) {
			const Entry *b = &g_array_index(entries, Entry, i), *a = b - 1;
			g_assert_cmpint(COMPARE(a->range.start, b->range.start) ?: COMPARE(b->range.end, a->range.end) ?: COMPARE(a->order, b->order), <, 0);
		}
	}
}

static void test_kernel_symbols(void)
{
	int fd = memfd_create("kallsyms", 0);
	append(fd, "0000000000001000 A percpu\n"
	           "ffffffff81000000 T _stext\n"
	           "ffffffff81000100 t __do_sys_getpid\n"
	           "ffffffff81000100 T sys_getpid\n"
	           "ffffffff810001f0 t __pfx_pick.isra.0\n"
	           "ffffffff81000200 t pick.isra.0\n"
	           "ffffffff81000300 T _etext\n"
	           "ffffffffc0001000 t later\t[disk]\n"
	           "ffffffffc0000000 t earlier\t[disk]\n");
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(KernelSymbols) symbols = kernel_symbols_load(path);
	close(fd);
	uint64_t start;
	g_assert_cmphex(kernel_symbols_base(symbols), ==, 0xffffffff81000000);
	g_assert_cmpstr(kernel_symbols_find(symbols, 0xffffffff81000110, &start), ==, "sys_getpid");
	g_assert_cmphex(start, ==, 0xffffffff81000100);
	g_assert_cmpstr(kernel_symbols_find(symbols, 0xffffffff810002ff, &start), ==, "pick");
	g_assert_null(kernel_symbols_find(symbols, 0xffffffff81000300, &start));
	g_assert_cmpstr(kernel_symbols_find(symbols, 0xffffffffc0000010, &start), ==, "earlier");
	g_assert_null(kernel_symbols_find(symbols, 0xffffffffd0000000, &start));
}

static void test_newest_perf_map_entry_wins(void)
{
	int fd = memfd_create("map", 0);
	g_autoptr(PerfMap) map = perf_map_new(fd);
	g_autofree char *long_line = g_strnfill(200000, '1');
	uint64_t start, size;
	append(fd, long_line);
	append(fd, " 1 endless\n1000 100 JS:*old app.js:1\r\nnonsense\n0x1040 0x10 ne");
	perf_map_refresh(map);
	g_assert_cmpstr(perf_map_find(map, 0x1040, &start, &size), ==, "JS:*old app.js:1");
	append(fd, "w\n");
	perf_map_refresh(map);
	g_assert_cmpstr(perf_map_find(map, 0x1040, &start, &size), ==, "new");
	g_assert_cmpstr(perf_map_find(map, 0x1050, &start, &size), ==, "JS:*old app.js:1");
	g_assert_cmphex(start, ==, 0x1000);
	g_assert_cmphex(size, ==, 0x100);
	g_assert_null(perf_map_find(map, 0x1100, &start, &size));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/symbols/names", test_names);
	g_test_add_func("/symbols/exploding-name-is-cut", test_exploding_name_is_cut);
	g_test_add_func("/symbols/long-symbol-is-demangled", test_long_symbol_is_demangled);
	g_test_add_func("/symbols/libc-has-its-public-names", test_libc_has_its_public_names);
	g_test_add_func("/symbols/own-functions", test_own_functions);
	g_test_add_func("/symbols/vdso", test_vdso);
	g_test_add_func("/symbols/ranges-sort-is-stable", test_ranges_sort_is_stable);
	g_test_add_func("/symbols/kernel-symbols", test_kernel_symbols);
	g_test_add_func("/symbols/newest-perf-map-entry-wins", test_newest_perf_map_entry_wins);
	return g_test_run();
}
