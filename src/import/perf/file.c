#include "import/perf/file.h"

#include "symbols/elf/elf_file.h"

enum {
	PIPE_HEADER_SIZE = 16,
	SECTION_SIZE = 16,
	FEATURE_WORDS = 4,
	BUILD_ID_SIZE = 20,
	MISC_BUILD_ID_SIZE = 1 << 15,
	UPDATE_NAME = 2,
	MAX_EVENT_IDS = 2 << 20,
};

typedef enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
} Feature;

const char *perf_file_keep(PerfFile *file, const char *text)
{
	char *kept = g_hash_table_lookup(file->texts, text);
	if (!kept) {
		kept = g_strdup(text);
		g_hash_table_add(file->texts, kept);
		file->text_size += strlen(kept);
	}
	return kept;
}

const char *perf_file_text(PerfFile *file, Cursor bytes)
{
	char text[TRACE_MAX_STRING_SIZE];
	size_t size = MIN(cursor_left(&bytes), sizeof text - 1);
	cursor_copy(&bytes, text, size);
	text[size] = 0;
	return perf_file_keep(file, text);
}

static const char *read_string(PerfFile *file, Cursor *in)
{
	return perf_file_text(file, cursor_take(in, cursor_u32(in)));
}

static bool add_event(PerfFile *file, Cursor attr, Cursor ids, GError **error)
{
	if (attr.failed || cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
		return fail(error, "perf.data is damaged: the description of an event is cut short");
	if (file->events->len == IMPORT_MAX_EVENT_TYPES)
		return fail(error, "it passes the limit of %d kinds of event", IMPORT_MAX_EVENT_TYPES);
	if (cursor_left(&ids) / sizeof(uint64_t) + file->event_numbers.count > MAX_EVENT_IDS)
		return fail(error, "it passes the limit of %d event ids", MAX_EVENT_IDS);

	/* The structure only ever grows, and what newer kernels add does not move the fields that are read here. */
	PerfEvent *event = g_new0(PerfEvent, 1);
	cursor_copy(&attr, &event->attr, MIN(cursor_left(&attr), sizeof event->attr));
	event->index = file->events->len;
	g_ptr_array_add(file->events, event);
	while (cursor_left(&ids) >= sizeof(uint64_t)) {
		uint32_t known = file->event_numbers.count;
		id_table_set(&file->event_numbers, 0, cursor_u64(&ids), file->events->len);
		if (file->event_numbers.count == known)
			break;
	}
	return true;
}

PerfEvent *perf_file_event(const PerfFile *file, uint64_t id)
{
	uint32_t number = id_table_find(&file->event_numbers, 0, id);
	return number ? file->events->pdata[number - 1] : NULL;
}

const char *perf_file_event_name(PerfFile *file, PerfEvent *event)
{
	static const char *const hardware[] = { "cycles",       "instructions", "cache-references",
		                                "cache-misses", "branches",     "branch-misses" };
	static const char *const software[] = { "cpu-clock", "task-clock", "page-faults", "context-switches" };
	const struct perf_event_attr *attr = &event->attr;
	if (event->name && *event->name)
		return event->name;
	if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config < G_N_ELEMENTS(hardware))
		return hardware[(uint32_t)attr->config];
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config < G_N_ELEMENTS(software))
		return software[attr->config];
	g_autofree char *name = g_strdup_printf(
		"%s %u:%#llx", attr->type == PERF_TYPE_TRACEPOINT ? "tracepoint" : "event", attr->type, attr->config);
	return event->name = perf_file_keep(file, name);
}

static void read_build_id(PerfFile *file, uint16_t misc, Cursor body)
{
	cursor_u32(&body);
	Cursor id = cursor_take(&body, BUILD_ID_SIZE);
	uint8_t size = cursor_u32(&body);
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	if (!(misc & MISC_BUILD_ID_SIZE)) /* An older perf pads a short id with zeroes. */
		for (size = BUILD_ID_SIZE; size && memcmp(id.at + size - 4, "\0\0\0", 4) == 0;)
			size -= 4;
	g_autofree char *text = build_id_text(id.at, MIN(size, BUILD_ID_SIZE));
	const char *path = perf_file_text(file, body), *known = g_hash_table_lookup(file->build_ids, path);
	g_hash_table_insert(file->build_ids, (char *)path,
	                    (char *)perf_file_keep(file, known && !g_str_equal(known, text) ? "" : text));
}

static void read_build_ids(PerfFile *file, Cursor in)
{
	while (cursor_left(&in)) {
		struct perf_event_header header;
		cursor_copy(&in, &header, sizeof header);
		read_build_id(file, header.misc, cursor_take(&in, header.size - sizeof header));
	}
}

static void read_command(PerfFile *file, Cursor in)
{
	g_autoptr(GString) line = g_string_new(NULL);
	for (uint32_t left = cursor_u32(&in); left && !in.failed && line->len < TRACE_MAX_STRING_SIZE; left--)
		g_string_append_printf(line, "%s ", read_string(file, &in));
	file->command = perf_file_keep(file, g_strchomp(line->str));
}

static void read_event_names(PerfFile *file, Cursor in)
{
	uint32_t count = cursor_u32(&in), attr_size = cursor_u32(&in);
	for (uint32_t i = 0; i < MIN(count, file->events->len); i++) {
		cursor_take(&in, attr_size);
		uint64_t id_count = cursor_u32(&in);
		const char *name = read_string(file, &in);
		cursor_take(&in, id_count * sizeof(uint64_t));
		if (!in.failed)
			((PerfEvent *)file->events->pdata[i])->name = name;
	}
}

static void read_feature(PerfFile *file, uint64_t feature, Cursor in)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		file->tracing_data = in;
		break;
	case FEATURE_BUILD_ID:
		read_build_ids(file, in);
		break;
	case FEATURE_HOSTNAME:
		file->host = read_string(file, &in);
		break;
	case FEATURE_OSRELEASE:
		file->kernel_release = read_string(file, &in);
		break;
	case FEATURE_ARCH:
		file->architecture = read_string(file, &in);
		break;
	case FEATURE_NRCPUS:
		cursor_u32(&in); /* Those that could be brought online. */
		file->cpu_count = cursor_u32(&in);
		break;
	case FEATURE_CPUDESC:
		file->cpu_model = read_string(file, &in);
		break;
	case FEATURE_CMDLINE:
		read_command(file, in);
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(file, in);
		break;
	case FEATURE_DIR_FORMAT:
		file->is_directory_part = true;
		break;
	case FEATURE_CLOCK_DATA: {
		cursor_u64(&in); /* The version and the clock's id. */
		uint64_t wall_ns = cursor_u64(&in);
		file->wall_minus_perf_ns = (int64_t)((wall_ns - cursor_u64(&in)) & (INT64_MAX >> 2));
		break;
	}
	default:
		break;
	}
}

bool perf_file_learn(PerfFile *file, uint32_t type, uint16_t misc, Cursor body, GError **error)
{
	if (type == PERF_USER_ATTR) {
		Cursor size = cursor_from(body, offsetof(struct perf_event_attr, size));
		Cursor attr = cursor_take(&body, cursor_u32(&size));
		return add_event(file, attr, body, error);
	}
	if (type == PERF_USER_BUILD_ID) {
		read_build_id(file, misc, body);
	} else if (type == PERF_USER_FEATURE) {
		uint64_t feature = cursor_u64(&body);
		read_feature(file, feature, body);
	} else if (type == PERF_USER_EVENT_UPDATE && cursor_u64(&body) == UPDATE_NAME) {
		PerfEvent *event = perf_file_event(file, cursor_u64(&body));
		if (event)
			event->name = perf_file_text(file, body);
	}
	return true;
}

static Cursor read_section(Cursor *header, Cursor input)
{
	Cursor rest = cursor_from(input, cursor_u64(header));
	uint64_t size = cursor_u64(header);
	if (header->failed || rest.failed)
		cursor_fail(&rest);
	return cursor_take(&rest, size);
}

/* A table with one section for each bit follows the data. */
static void read_features(PerfFile *file, Cursor *header, Cursor table, Cursor input)
{
	for (unsigned word = 0; word < FEATURE_WORDS; word++) {
		for (uint64_t bits = cursor_u64(header); bits; bits &= bits - 1) {
			Cursor section = read_section(&table, input);
			file->is_cut |= section.failed;
			if (!section.failed)
				read_feature(file, 64 * word + __builtin_ctzll(bits), section);
		}
	}
}

static bool read_header(PerfFile *file, Cursor header, Cursor input, GError **error)
{
	uint64_t entry_size = cursor_u64(&header);
	Cursor attrs = read_section(&header, input);
	Cursor rest = cursor_from(input, cursor_u64(&header));
	uint64_t data_size = cursor_u64(&header);
	cursor_take(&header, SECTION_SIZE);
	if (header.failed || attrs.failed || rest.failed || entry_size <= SECTION_SIZE)
		return fail(error, "perf.data is cut short or damaged: its header points outside the file");

	while (cursor_left(&attrs)) {
		Cursor attr = cursor_take(&attrs, entry_size - SECTION_SIZE);
		if (!add_event(file, attr, read_section(&attrs, input), error))
			return false;
	}
	/* perf fills in the size when it ends in good order. */
	file->is_cut = !data_size || data_size > cursor_left(&rest);
	file->data = cursor_take(&rest, file->is_cut ? cursor_left(&rest) : data_size);
	if (!file->is_cut)
		read_features(file, &header, rest, input);
	return true;
}

PerfFile *perf_file_open(Cursor input, GError **error)
{
	g_autoptr(PerfFile) file = g_new0(PerfFile, 1);
	file->events = g_ptr_array_new_with_free_func(g_free);
	file->build_ids = g_hash_table_new(g_str_hash, g_str_equal);
	file->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	Cursor header = cursor_from(input, strlen("PERFILE2"));
	file->is_pipe = cursor_u64(&header) == PIPE_HEADER_SIZE;
	if (file->is_pipe)
		file->data = header;
	else if (!read_header(file, header, input, error))
		return NULL;
	return g_steal_pointer(&file);
}

void perf_file_free(PerfFile *file)
{
	g_ptr_array_unref(file->events);
	id_table_clear(&file->event_numbers);
	g_hash_table_unref(file->build_ids);
	g_hash_table_unref(file->texts);
	g_free(file);
}
