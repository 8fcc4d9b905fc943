/* The timeline's data: a lane of pieces for each thread, and critical paths to draw on top. */
#include "base/units.h"
#include "timeline/slices.h"
#include "view/html/sections.h"
#include "view/html/strip.h"

enum {
	MAX_LANES = 2000,
	MAX_PIECES = 400000,
	MAX_PINNED_PIECES = MAX_PIECES / 4,
	MAX_CLOSE_UPS = 20,
	MAX_RUN_SEGMENTS = 40000,
	MAX_EXECUTION_SEGMENTS = 4000,
	MAX_SEGMENTS = 200000,
	MAX_GAPS = 10000,
};

/* As in page/lanes.js. */
enum {
	PIECE_MERGED = 1,
	PIECE_ESTIMATED = 2,
};

typedef struct {
	Page *page;
	const Timeline *timeline;
	GPtrArray *lanes;     /* Thread, by process and start. */
	uint32_t *lane_of;    /* By ThreadId: one more than its lane, or 0. */
	GPtrArray *close_ups; /* Execution: those during which nothing is merged. */
} Writer;

static int by_running_time(const void *a, const void *b)
{
	const Thread *left = *(Thread *const *)a, *right = *(Thread *const *)b;
	return COMPARE(right->state_ns[SPAN_RUNNING], left->state_ns[SPAN_RUNNING]) ?: COMPARE(left->id, right->id);
}

static int by_process(const void *a, const void *b)
{
	const Thread *left = *(Thread *const *)a, *right = *(Thread *const *)b;
	return COMPARE(left->pid, right->pid) ?: COMPARE(left->start_ns, right->start_ns) ?: COMPARE(left->id, right->id);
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
	g_ptr_array_sort(lanes, by_process);
	for (guint i = 0; i < lanes->len; i++)
		writer->lane_of[((Thread *)lanes->pdata[i])->id] = i + 1;
}

/* The slowest executions are where people zoom in, so they keep every detail if there is room. */
static void choose_close_ups(Writer *writer, const Executions *executions, const GArray *listed)
{
	uint64_t pieces = 0;
	for (guint i = 0; i < MIN(listed->len, MAX_CLOSE_UPS); i++) {
		const Execution *execution = executions_at(executions, g_array_index(listed, uint32_t, i));
		int64_t from_ns = execution->start_ns, to_ns = execution_end_ns(execution);
		for (guint lane = 0; lane < writer->lanes->len; lane++) {
			const Thread *thread = writer->lanes->pdata[lane];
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

static void add_slice(const Writer *writer, Strip *strip, uint32_t lane, const Slice *slice, ContextId context)
{
	const Span *span = slice->span;
	int64_t ns = slice->end_ns - slice->start_ns;
	Piece piece = {
		.start_ns = slice->start_ns,
		.duration_ns = ns,
		.running_ns = span->state == SPAN_RUNNING ? ns : 0,
		.runnable_ns = span->state == SPAN_RUNNABLE ? ns : 0,
		.row = lane,
		.pinned = is_in_close_up(writer, slice),
		.what = { .context = context, .state = span->state, .estimated = span->flags & SPAN_ESTIMATED },
	};
	if (span->state == SPAN_BLOCKED) {
		piece.what.wait = span_state(writer->timeline, span);
		piece.what.thread =
			piece.what.wait == STATE_THREAD || piece.what.wait == STATE_OUTSIDE ? span->blocker : 0;
	}
	strip_add(strip, piece);
}

/* Samples in one function differ in their addresses, which the page does not show, so such slices are joined. */
static void add_lane(const Writer *writer, Strip *strip, uint32_t lane)
{
	const Thread *thread = writer->lanes->pdata[lane];
	Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
	Slice held = { 0 };
	ContextId held_context = CONTEXT_ROOT;
	for (Slice slice; slices_next(&slices, &slice);) {
		ContextId context = timeline_context(writer->timeline, slice.stack);
		if (slice.span == held.span && context == held_context) {
			held.end_ns = slice.end_ns;
			continue;
		}
		if (held.span)
			add_slice(writer, strip, lane, &held, held_context);
		held = slice;
		held_context = context;
	}
	if (held.span)
		add_slice(writer, strip, lane, &held, held_context);
}

static int flags_of(const Piece *piece)
{
	return (piece->merged ? PIECE_MERGED : 0) | (piece->what.estimated ? PIECE_ESTIMATED : 0);
}

static int64_t merged_percent(const Piece *piece, int64_t ns)
{
	return piece->merged ? (int64_t)(100 * (double)ns / (double)piece->duration_ns + 0.5) : 0;
}

static void put_lanes(const Writer *writer)
{
	Page *page = writer->page;
	g_auto(Strip) strip = strip_new(MAX_PIECES);
	for (guint lane = 0; lane < writer->lanes->len; lane++)
		add_lane(writer, &strip, lane);

	Table *lanes = table_new("name pid tid start pieces");
	Table *pieces = table_new("duration state flags stack wait waker outsider running runnable");
	for (guint lane = 0, next = 0; lane < writer->lanes->len; lane++) {
		const Thread *thread = writer->lanes->pdata[lane];
		guint first = next;
		for (; next < strip.pieces->len && strip_at(&strip, next)->row == lane; next++) {
			const Piece *piece = strip_at(&strip, next);
			ThreadId waker = piece->merged ? 0 : piece->what.thread;
			bool has_no_lane = waker && !writer->lane_of[waker];
			table_add(pieces, piece->duration_ns, piece->what.state, flags_of(piece),
			          page_stack(page, piece->what.context), piece->merged ? 0 : piece->what.wait,
			          writer->lane_of[waker],
			          has_no_lane ? page_name(page, writer->timeline->threads[waker].name) : 0,
			          merged_percent(piece, piece->running_ns), merged_percent(piece, piece->runnable_ns));
		}
		table_add(lanes, page_name(page, thread->name), thread->pid, thread->tid, thread->start_ns,
		          next - first);
	}
	page_put_table(page, "lanes", lanes);
	page_put_table(page, "pieces", pieces);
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
static void put_paths(const Writer *writer, const Executions *executions, const GArray *listed)
{
	g_autoptr(PathWalker) walker = path_walker_new(writer->timeline);
	Paths paths = { walker, table_new("id start segments resolution"), table_new("duration state flags stack lane"),
		        NULL };
	if (writer->timeline->has_wakers)
		add_path(writer, &paths, NULL);
	guint slowest = 0;
	for (; slowest < listed->len && table_row_count(paths.segments) < MAX_SEGMENTS / 2; slowest++)
		add_path(writer, &paths, executions_at(executions, g_array_index(listed, uint32_t, slowest)));
	for (guint stride = 1U << g_bit_storage(listed->len); stride; stride /= 2)
		for (guint i = slowest + stride - 1; i < listed->len && table_row_count(paths.segments) < MAX_SEGMENTS;
		     i += 2 * stride)
			add_path(writer, &paths, executions_at(executions, g_array_index(listed, uint32_t, i)));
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

void html_put_timeline(Page *page, const Executions *executions, const GArray *listed)
{
	const Timeline *timeline = executions->timeline;
	g_autoptr(GPtrArray) lanes = g_ptr_array_new();
	g_autoptr(GPtrArray) close_ups = g_ptr_array_new();
	g_autofree uint32_t *lane_of = g_new0(uint32_t, timeline->thread_count);
	Writer writer = { page, timeline, lanes, lane_of, close_ups };
	choose_lanes(&writer);
	choose_close_ups(&writer, executions, listed);
	put_paths(&writer, executions, listed);
	put_lanes(&writer);
	put_gaps(page, timeline->gaps);

	json_t *waits = json_array();
	for (State state = 0; state <= STATE_THREAD; state++)
		json_array_append_new(waits, json_string(state_name(state)));
	page_put(page, "waits", waits);
	page_end_section(page, "timeline");
}
