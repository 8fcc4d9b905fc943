#include "import/perf/record.h"

#include "symbols/elf/elf_file.h"

enum {
	WORD = sizeof(uint64_t),
	MAPPING_BUILD_ID_SIZE = 20,
	SAMPLE_BRANCH_COUNTERS = 1 << 19, /* Newer than Debian's kernel headers. */
	TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
	                 PERF_SAMPLE_IDENTIFIER,
};

static size_t size_of_fields(uint64_t bits)
{
	return WORD * __builtin_popcountll(bits);
}

static uint64_t optional_word(Cursor *in, uint64_t present)
{
	return present ? cursor_u64(in) : 0;
}

static Cursor take_array(Cursor *in, uint64_t count, size_t size)
{
	return cursor_take(in, MIN(count, UINT32_MAX) * size);
}

/* perf makes sure that the id is in the same place for all events. Records that it makes up have the id 0. */
static PerfEvent *find_event(const PerfFile *file, const PerfFileRecord *record)
{
	PerfEvent *first = file->events->pdata[0];
	uint64_t type = first->attr.sample_type;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	if (file->events->len == 1 || !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) ||
	    (!is_sample && !first->attr.sample_id_all))
		return first;

	size_t before = size_of_fields(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
	size_t after = size_of_fields(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
	if (type & PERF_SAMPLE_IDENTIFIER)
		before = after = 0;
	Cursor at = cursor_from(record->body, is_sample ? before : cursor_left(&record->body) - after - WORD);
	uint64_t id = cursor_u64(&at);
	PerfEvent *event = perf_file_event(file, id);
	return event || (is_sample && id) ? event : first;
}

static void read_identity(Cursor *in, uint64_t type, PerfFileRecord *record)
{
	if (type & PERF_SAMPLE_TID) {
		record->pid = cursor_u32(in);
		record->tid = cursor_u32(in);
	}
	record->time_ns = optional_word(in, type & PERF_SAMPLE_TIME);
	optional_word(in, type & PERF_SAMPLE_ADDR);
	optional_word(in, type & PERF_SAMPLE_ID);
	optional_word(in, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		record->cpu = (int32_t)cursor_u64(in);
}

bool perf_record_identify(const PerfFile *file, PerfFileRecord *record)
{
	record->pid = record->tid = record->cpu = -1;
	record->event = file->events->len ? find_event(file, record) : NULL;
	if (!record->event)
		return false;

	const struct perf_event_attr *attr = &record->event->attr;
	Cursor *in = &record->body;
	if (record->type == PERF_RECORD_SAMPLE) {
		optional_word(in, attr->sample_type & PERF_SAMPLE_IDENTIFIER);
		record->ip = optional_word(in, attr->sample_type & PERF_SAMPLE_IP);
		read_identity(in, attr->sample_type, record);
		record->period = attr->freq ? 0 : attr->sample_period;
		if (attr->sample_type & PERF_SAMPLE_PERIOD)
			record->period = cursor_u64(in);
	} else if (attr->sample_id_all) {
		Cursor trailer = *in;
		*in = cursor_take(&trailer, cursor_left(in) - size_of_fields(attr->sample_type & TRAILER_FIELDS));
		read_identity(&trailer, attr->sample_type & TRAILER_FIELDS, record);
	}
	return !in->failed;
}

static void read_counters(Cursor *in, uint64_t format, PerfSample *sample)
{
	size_t times = size_of_fields(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	sample->counter_size = WORD + size_of_fields(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	if (!(format & PERF_FORMAT_GROUP)) {
		cursor_take(in, times + sample->counter_size);
		return;
	}
	uint64_t count = cursor_u64(in);
	cursor_take(in, times);
	Cursor counters = take_array(in, count, sample->counter_size);
	if (format & PERF_FORMAT_ID)
		sample->counters = counters;
}

bool perf_record_sample(const PerfFileRecord *record, PerfSample *sample)
{
	const struct perf_event_attr *attr = &record->event->attr;
	Cursor in = record->body;
	*sample = (PerfSample){ 0 };
	if (attr->sample_type & PERF_SAMPLE_READ)
		read_counters(&in, attr->read_format, sample);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		sample->chain = take_array(&in, cursor_u64(&in), WORD);
	if (attr->sample_type & PERF_SAMPLE_RAW)
		sample->raw = cursor_take(&in, cursor_u32(&in));
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = cursor_u64(&in);
		optional_word(&in, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
		sample->branches = take_array(&in, count, sizeof(PerfBranch));
		take_array(&in, attr->branch_sample_type & SAMPLE_BRANCH_COUNTERS ? count : 0, WORD);
	}
	uint64_t abi = optional_word(&in, attr->sample_type & PERF_SAMPLE_REGS_USER);
	Cursor registers = cursor_take(&in, abi ? size_of_fields(attr->sample_regs_user) : 0);
	if (abi == PERF_SAMPLE_REGS_ABI_64)
		sample->registers = registers;

	uint64_t room = optional_word(&in, attr->sample_type & PERF_SAMPLE_STACK_USER);
	Cursor stack = cursor_take(&in, room);
	sample->stack = cursor_take(&stack, optional_word(&in, room));
	return !in.failed && !stack.failed;
}

static void read_file_identity(PerfFile *file, Cursor *in, uint16_t misc, PerfMapping *mapping)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = cursor_u32(in);
		Cursor id = cursor_take(in, MAPPING_BUILD_ID_SIZE);
		g_autofree char *text = build_id_text(id.at, MIN(size, cursor_left(&id)));
		mapping->build_id = perf_file_keep(file, text);
		return;
	}
	cursor_u64(in); /* The device. */
	mapping->inode = cursor_u64(in);
	mapping->generation = cursor_u64(in);
}

bool perf_record_mapping(PerfFile *file, const PerfFileRecord *record, PerfMapping *mapping)
{
	Cursor in = record->body;
	uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	*mapping =
		(PerfMapping){ .pid = cursor_u32(&in), .build_id = "", .in_kernel = mode == PERF_RECORD_MISC_KERNEL };
	cursor_u32(&in);
	mapping->start = cursor_u64(&in);
	mapping->size = cursor_u64(&in);
	mapping->size = MIN(mapping->size, UINT64_MAX - mapping->start);
	mapping->file_offset = cursor_u64(&in);
	mapping->executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA) && mode != PERF_RECORD_MISC_GUEST_KERNEL &&
	                      mode != PERF_RECORD_MISC_GUEST_USER;
	if (record->type == PERF_RECORD_MMAP2) {
		read_file_identity(file, &in, record->misc, mapping);
		cursor_u64(&in); /* The protection and the flags. */
	}
	mapping->path = perf_file_text(file, in);

	/* The kernel's mapping is named after the symbol at its start, as in "[kernel.kallsyms]_text". */
	bool is_image = g_str_has_prefix(mapping->path, "[kernel.kallsyms]");
	const char *listed = g_hash_table_lookup(file->build_ids, is_image ? "[kernel.kallsyms]" : mapping->path);
	if (!*mapping->build_id && listed)
		mapping->build_id = listed;
	return !in.failed;
}
