/* The timeline's data: a lane of pieces for each thread, and critical paths to draw on top. */
#include "base/units.h"
#include "timeline/slices.h"
#include "view/html/sections.h"
#include "view/html/strip.h"
#include "view/words/phrases.h"

enum {
	MAX_LANES = 20000,
	MAX_PIECES = 400000,
	MAX_PINNED_PIECES = MAX_PIECES / 4,
	MAX_CLOSE_UPS = 20,
	MAX_RUN_SEGMENTS = 40000,
	MAX_EXECUTION_SEGMENTS = 4000,
	MAX_SEGMENTS = 200000,
	MAX_GAPS = 10000,
	MAX_FORMER_NAMES = 8,
};

/* As in page/timeline/scene.js. */
enum {
	PIECE_MERGED = 1,
	PIECE_ESTIMATED = 2,
};

typedef struct {
	Report *report;
	Page *page;
	const Timeline *timeline;
	GPtrArray *lanes;     /* Thread: by process, and each process after the one that started it. */
	uint32_t *lane_of;    /* By ThreadId: one more than its lane, or 0. */
	uint32_t *depths;     /* By lane. */
	GPtrArray *close_ups; /* Execution: those during which nothing is merged. */
} Writer;

static int by_running_time(const void *a, const void *b)
{
	const Thread *left = *(Thread *const *)a, *right = *(Thread *const *)b;
	return COMPARE(right->state_ns[SPAN_RUNNING], left->state_ns[SPAN_RUNNING]) ?: COMPARE(left->id, right->id);
}

static int by_start(const void *a, const void *b)
{
	const Thread *left = *(Thread *const *)a, *right = *(Thread *const *)b;
	return COMPARE(left->start_ns, right->start_ns) ?: COMPARE(left->id, right->id);
}

/* A process's first thread has its other threads as its first children, and then the processes that it started. */
typedef struct {
	ThreadId leader, parent, first_child, next_sibling;
} Kin;

static void adopt(Kin *kin, ThreadId id)
{
	kin[id].next_sibling = kin[kin[id].parent].first_child;
	kin[kin[id].parent].first_child = id;
}

/* Only an earlier lane can be a parent, so a damaged trace makes no circle. */
static void order_by_family(Writer *writer)
{
	const Timeline *timeline = writer->timeline;
	GPtrArray *lanes = writer->lanes;
	g_ptr_array_sort(lanes, by_start);
	g_autofree Kin *kin = g_new0(Kin, timeline->thread_count);
	g_auto(IdTable) leaders = { 0 };
	for (guint i = 0; i < lanes->len; i++) {
		const Thread *thread = lanes->pdata[i];
		bool starts_process = thread->creator && timeline->threads[thread->creator].pid != thread->pid &&
		                      thread->tid == thread->pid;
		if (starts_process)
			id_table_set(&leaders, thread->pid, 0, thread->id);
		ThreadId leader = id_table_intern(&leaders, thread->pid, 0, thread->id);
		kin[thread->id].parent = leader != thread->id ? leader : kin[thread->creator].leader;
		kin[thread->id].leader = leader;
	}
	for (int is_thread = 0; is_thread < 2; is_thread++) {
		for (guint i = lanes->len; i--;) {
			ThreadId id = ((const Thread *)lanes->pdata[i])->id;
			if ((kin[id].leader != id) == is_thread)
				adopt(kin, id);
		}
	}
	guint count = 0;
	for (ThreadId id = kin[0].first_child, depth = 0; id;) {
		lanes->pdata[count++] = &timeline->threads[id];
		writer->lane_of[id] = count;
		writer->depths[count - 1] = depth;
		depth += kin[id].first_child != 0;
		for (; id && !kin[id].first_child && !kin[id].next_sibling; depth--) {
			id = kin[id].parent;
			kin[id].first_child = 0;
		}
		id = kin[id].first_child ?: kin[id].next_sibling;
	}
}

static void choose_lanes(Writer *writer)
{
	const Timeline *timeline = writer->timeline;
	GPtrArray *lanes = writer->lanes;
	for (Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		if (thread->selected && thread->span_count)
			g_ptr_array_add(lanes, thread);
	page_put(writer->page, "thread_count", json_integer(lanes->len));
	g_ptr_array_sort(lanes, by_running_time);
	g_ptr_array_set_size(lanes, (int)MIN(lanes->len, MAX_LANES));
	order_by_family(writer);
}

/* The examples of causes, and then the executions that the page holds, the slowest first. NULL past the last. */
static const Execution *notable_execution(const Report *report, guint rank)
{
	if (rank < report->examples->len)
		return report->examples->pdata[rank];
	rank -= report->examples->len;
	return rank < report->listed->len
	               ? executions_at(report->summary->executions, g_array_index(report->listed, uint32_t, rank))
	               : NULL;
}

/* These are where people zoom in, so they keep every detail if there is room. */
static void choose_close_ups(Writer *writer)
{
	uint64_t pieces = 0;
	for (guint i = 0; i < MAX_CLOSE_UPS && notable_execution(writer->report, i); i++) {
		const Execution *execution = notable_execution(writer->report, i);
		int64_t from_ns = execution->start_ns, to_ns = execution_end_ns(execution);
		for (guint lane = 0; lane < writer->lanes->len; lane++) {
			const Thread *thread = writer->lanes->pdata[lane];
			if (thread->end_ns < from_ns || thread->start_ns > to_ns)
				continue;
			pieces += 4 + thread_span_at(thread, to_ns) - thread_span_at(thread, from_ns) +
			          thread_sample_from(thread, to_ns) - thread_sample_from(thread, from_ns);
		}
		if (pieces > MAX_PINNED_PIECES)
			return;
		g_ptr_array_add(writer->close_ups, (void *)execution);
	}
}

static bool is_in_close_up(const Writer *writer, const Slice *slice)
{
	for (guint i = 0; i < writer->close_ups->len; i++) {
		const Execution *execution = writer->close_ups->pdata[i];
		if (slice->start_ns < execution_end_ns(execution) && slice->end_ns > execution->start_ns)
			return true;
	}
	return false;
}

static void add_slice(const Writer *writer, Strip *strip, uint32_t lane, const Slice *slice, ContextId context,
                      uint32_t marks)
{
	const Span *span = slice->span;
	int64_t ns = slice->end_ns - slice->start_ns;
	Piece piece = {
		.start_ns = slice->start_ns,
		.duration_ns = ns,
		.running_ns = span->state == SPAN_RUNNING ? ns : 0,
		.runnable_ns = span->state == SPAN_RUNNABLE ? ns : 0,
		.row = lane,
		.marks = marks,
		.pinned = is_in_close_up(writer, slice),
		.what = { .context = context, .state = span->state, .estimated = span->flags & SPAN_ESTIMATED },
	};
	if (span->state == SPAN_BLOCKED) {
		State state = span_state(writer->timeline, span);
		piece.what.wait = span->wait;
		piece.what.thread = state == STATE_THREAD || state == STATE_OUTSIDE ? span->blocker : 0;
	}
	writer->report->findings_on_timeline |= marks;
	strip_add(strip, piece);
}

/* Samples in one function differ in their addresses, which the page does not show, so such slices are joined. */
static void add_lane(const Writer *writer, Strip *strip, uint32_t lane)
{
	const Thread *thread = writer->lanes->pdata[lane];
	Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
	Slice held = { 0 };
	ContextId held_context = CONTEXT_ROOT;
	uint32_t held_marks = 0;
	for (Slice slice; slices_next(&slices, &slice);) {
		uint32_t marks = html_marks_of(writer->report, timeline_name(writer->timeline, slice.name), slice.stack,
		                               slice.span->state);
		ContextId context = timeline_context(writer->timeline, slice.stack);
		if (slice.span == held.span && context == held_context) {
			held.end_ns = slice.end_ns;
			held_marks |= marks;
			continue;
		}
		if (held.span)
			add_slice(writer, strip, lane, &held, held_context, held_marks);
		held = slice;
		held_context = context;
		held_marks = marks;
	}
	if (held.span)
		add_slice(writer, strip, lane, &held, held_context, held_marks);
}

static int flags_of(const Piece *piece)
{
	return (piece->merged ? PIECE_MERGED : 0) | (piece->what.estimated ? PIECE_ESTIMATED : 0);
}

static int64_t merged_percent(const Piece *piece, int64_t ns)
{
	return piece->merged ? (int64_t)(100 * (double)ns / (double)piece->duration_ns + 0.5) : 0;
}

/* The row of `waits` for a way of waiting. */
static uint32_t wait_row(const Writer *writer, Table *waits, IdTable *rows, WaitId id)
{
	uint32_t next = table_row_count(waits) + 1, row = id_table_intern(rows, id, 0, next);
	if (row == next) {
		const Wait *wait = timeline_wait(writer->timeline, id);
		g_autoptr(GString) phrase = g_string_new(NULL);
		say_wait(phrase, writer->timeline, VERB_PARTICIPLE, STACK_NONE, id, NULL);
		table_add(waits, page_name(writer->page, phrase->str), page_name(writer->page, state_name(wait->state)),
		          writer->report->lock_numbers[wait->lock], wait->purpose == PURPOSE_STALL);
	}
	return row - 1;
}

static uint32_t former_names(const Writer *writer, const Thread *thread)
{
	g_autoptr(GString) names = g_string_new(NULL);
	for (uint32_t i = 0; i < MIN(thread->former_name_count, MAX_FORMER_NAMES); i++)
		SAY(names, "%s%s", i ? ", " : "", timeline_name(writer->timeline, thread->former_names[i].name));
	return page_name(writer->page, names->str);
}

static void add_lane_row(const Writer *writer, Table *lanes, uint32_t lane, uint32_t pieces)
{
	Page *page = writer->page;
	const Thread *thread = writer->lanes->pdata[lane], *creator = &writer->timeline->threads[thread->creator];
	g_autofree char *stranger = thread->creator && !writer->lane_of[thread->creator]
	                                    ? g_strdup_printf("%s %d", creator->name, creator->tid)
	                                    : NULL;
	table_add(lanes, page_name(page, thread->name), former_names(writer, thread),
	          page_name(page, trace_thread(writer->timeline->trace, thread->id)->settings.command), thread->pid,
	          thread->tid, writer->depths[lane], writer->lane_of[thread->creator], page_name(page, stranger ?: ""),
	          thread->start_ns, pieces, thread->state_ns[SPAN_RUNNING], thread->state_ns[SPAN_RUNNABLE],
	          thread->state_ns[SPAN_BLOCKED]);
}

static void put_lanes(const Writer *writer)
{
	Page *page = writer->page;
	g_auto(Strip) strip = strip_new(MAX_PIECES);
	for (guint lane = 0; lane < writer->lanes->len; lane++)
		add_lane(writer, &strip, lane);

	Table *lanes =
		table_new("name former command pid tid depth creator stranger start pieces running runnable blocked");
	Table *pieces = table_new("duration state flags marks stack wait waker outsider running runnable");
	Table *waits = table_new("phrase end lock stalls");
	g_auto(IdTable) wait_rows = { 0 };
	for (guint lane = 0, next = 0; lane < writer->lanes->len; lane++) {
		guint first = next;
		for (; next < strip.pieces->len && strip_at(&strip, next)->row == lane; next++) {
			const Piece *piece = strip_at(&strip, next);
			ThreadId waker = piece->merged ? 0 : piece->what.thread;
			bool has_no_lane = waker && !writer->lane_of[waker];
			table_add(pieces, piece->duration_ns, piece->what.state, flags_of(piece), piece->marks,
			          page_stack(page, piece->what.context),
			          wait_row(writer, waits, &wait_rows, piece->what.wait), writer->lane_of[waker],
			          has_no_lane ? page_name(page, writer->timeline->threads[waker].name) : 0,
			          merged_percent(piece, piece->running_ns), merged_percent(piece, piece->runnable_ns));
		}
		add_lane_row(writer, lanes, lane, next - first);
	}
	page_put_table(page, "lanes", lanes);
	page_put_table(page, "pieces", pieces);
	page_put_table(page, "waits", waits);
	page_put(page, "resolution_ns", json_integer(strip.resolution_ns));
	page_put(page, "close_ups", json_integer(writer->close_ups->len));
}

typedef struct {
	PathWalker *walker;
	Table *paths, *segments;
	Strip *strip;
} Paths;

static void add_segment(const Segment *segment, void *data)
{
	Paths *paths = data;
	Piece piece = { .start_ns = segment->start_ns, .duration_ns = segment->duration_ns };
	piece.what.context = blame_context(path_blames(paths->walker), segment->blame);
	piece.what.thread = segment->on_path;
	piece.what.state = segment->state;
	piece.what.estimated = segment->evidence == EVIDENCE_ESTIMATED;
	strip_add(paths->strip, piece);
}

static void add_path(const Writer *writer, Paths *paths, const Execution *execution)
{
	g_auto(Strip) strip = strip_new(execution ? MAX_EXECUTION_SEGMENTS : MAX_RUN_SEGMENTS);
	paths->strip = &strip;
	path_walker_rewind(paths->walker);
	path_walk_joined(paths->walker, execution, add_segment, paths);
	paths->strip = NULL;
	if (!strip.pieces->len)
		return;
	table_add(paths->paths, execution ? execution->id : 0, strip_at(&strip, 0)->start_ns, strip.pieces->len,
	          strip.resolution_ns);
	for (guint i = 0; i < strip.pieces->len; i++) {
		const Piece *piece = strip_at(&strip, i);
		table_add(paths->segments, piece->duration_ns, piece->what.state, flags_of(piece),
		          page_stack(writer->page, piece->what.context), writer->lane_of[piece->what.thread]);
	}
}

/* Half the room goes to the slowest executions. The rest is spread over the others, ever more densely. */
static void put_paths(const Writer *writer)
{
	const Report *report = writer->report;
	guint count = report->examples->len + report->listed->len;
	g_autoptr(PathWalker) walker = path_walker_new(writer->timeline);
	Paths paths = { walker, table_new("id start segments resolution"), table_new("duration state flags stack lane"),
		        NULL };
	if (writer->timeline->has_wakers)
		add_path(writer, &paths, NULL);
	guint slowest = 0;
	for (;
	     slowest < count && (slowest < report->examples->len || table_row_count(paths.segments) < MAX_SEGMENTS / 2);
	     slowest++)
		add_path(writer, &paths, notable_execution(report, slowest));
	for (guint stride = 1U << g_bit_storage(count); stride; stride /= 2)
		for (guint i = slowest + stride - 1; i < count && table_row_count(paths.segments) < MAX_SEGMENTS;
		     i += 2 * stride)
			add_path(writer, &paths, notable_execution(report, i));
	page_put_table(writer->page, "paths", paths.paths);
	page_put_table(writer->page, "segments", paths.segments);
}

/* Past the limit, the last one stands for all the rest. */
static void put_gaps(Page *page, const GArray *gaps)
{
	Table *table = table_new("+start +end");
	for (guint i = 0; i < MIN(gaps->len, MAX_GAPS); i++)
		table_add(table, g_array_index(gaps, Gap, i).start_ns,
		          g_array_index(gaps, Gap, i + 1 < MAX_GAPS ? i : gaps->len - 1).end_ns);
	page_put_table(page, "gaps", table);
}

void html_put_timeline(Report *report)
{
	Page *page = report->page;
	const Timeline *timeline = report->timeline;
	g_autoptr(GPtrArray) lanes = g_ptr_array_new();
	g_autoptr(GPtrArray) close_ups = g_ptr_array_new();
	g_autofree uint32_t *lane_of = g_new0(uint32_t, timeline->thread_count);
	g_autofree uint32_t *depths = g_new0(uint32_t, timeline->thread_count);
	Writer writer = { report, page, timeline, lanes, lane_of, depths, close_ups };
	choose_lanes(&writer);
	choose_close_ups(&writer);
	put_paths(&writer);
	put_lanes(&writer);
	put_gaps(page, timeline->gaps);
	page_end_section(page, "timeline");
}
