#include "analysis/path/overview.h"

#include "analysis/path/route.h"
#include "analysis/path/thresholds.h"

typedef struct {
	guint step;
	int64_t ns;
} ThemeInStep;

typedef struct {
	PathOverview *overview;
	GArray *theme_of; /* By BlameId. */
	int64_t *thread_ns;
	PathStep run; /* Neighbouring segments of one theme and thread. */
	ThreadId run_thread;
	int64_t run_longest_ns;
	ThreadId step_thread;
	ThemeInStep *themes;
} Surveyor;

static bool joins_last_step(Surveyor *surveyor, PathStep *last)
{
	const PathStep *run = &surveyor->run;
	int64_t least_ns = surveyor->overview->times.duration_ns / STEP_DIVISOR;
	bool is_same = last->theme == run->theme && surveyor->step_thread == surveyor->run_thread;
	bool is_blip = last->duration_ns - last->theme_ns + run->duration_ns < last->duration_ns / BLIP_DIVISOR;
	if (!last->mixed && (is_same || is_blip))
		return true;
	if (run->duration_ns >= least_ns || (!last->mixed && last->duration_ns >= least_ns))
		return false;
	return last->mixed = true;
}

static void end_run(Surveyor *surveyor)
{
	GArray *steps = surveyor->overview->steps;
	const PathStep *run = &surveyor->run;
	if (!run->duration_ns)
		return;
	if (!steps->len || !joins_last_step(surveyor, &g_array_index(steps, PathStep, steps->len - 1))) {
		g_array_append_val(steps, ((PathStep){ .start_ns = run->start_ns }));
		surveyor->step_thread = surveyor->run_thread;
	}
	ThemeInStep *sum = &surveyor->themes[run->theme];
	*sum = (ThemeInStep){ steps->len, (sum->step == steps->len ? sum->ns : 0) + run->duration_ns };
	PathStep *step = &g_array_index(steps, PathStep, steps->len - 1);
	step->duration_ns += run->duration_ns;
	if (sum->ns > step->theme_ns) {
		step->chain = step->theme_ns && step->theme == run->theme ? step->chain : run->chain;
		step->theme = run->theme;
		step->theme_ns = sum->ns;
	}
}

static void survey(const Segment *segment, void *data)
{
	Surveyor *surveyor = data;
	Chain chain = { surveyor->overview->trees->blames, segment->blame };
	uint32_t theme = g_array_index(surveyor->theme_of, uint32_t, segment->blame);
	if (theme != surveyor->run.theme || segment->on_path != surveyor->run_thread || !surveyor->run.duration_ns) {
		end_run(surveyor);
		surveyor->run = (PathStep){ .start_ns = segment->start_ns, .theme = theme };
		surveyor->run_thread = segment->on_path;
		surveyor->run_longest_ns = 0;
	}
	surveyor->run.duration_ns += segment->duration_ns;
	if (segment->duration_ns > surveyor->run_longest_ns) {
		surveyor->run_longest_ns = segment->duration_ns;
		surveyor->run.chain = chain;
	}
	surveyor->thread_ns[segment->on_path] += segment->duration_ns;
}

static int by_share(const void *a, const void *b)
{
	const PathShare *left = a, *right = b;
	return left->ns != right->ns ? COMPARE(right->ns, left->ns) : strcmp(left->name, right->name);
}

static void add_shares(const Surveyor *surveyor)
{
	PathOverview *overview = surveyor->overview;
	g_auto(IdTable) share_ids = { 0 };
	for (ThreadId id = 1; id < overview->timeline->thread_count; id++) {
		if (!surveyor->thread_ns[id])
			continue;
		const char *name = overview->timeline->threads[id].name;
		uint32_t share_id = id_table_intern(&share_ids, 0, (uintptr_t)name, overview->shares->len + 1);
		if (share_id > overview->shares->len)
			g_array_append_val(overview->shares, ((PathShare){ .name = name }));
		PathShare *share = &g_array_index(overview->shares, PathShare, share_id - 1);
		share->ns += surveyor->thread_ns[id];
		share->threads++;
	}
	g_array_sort(overview->shares, by_share);
}

static int by_cause(const void *a, const void *b, void *causes)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	int order = COMPARE(causes_at(causes, right)->ns, causes_at(causes, left)->ns);
	return order ? order : causes_compare(causes, left, right);
}

static int by_theme(const void *a, const void *b, void *causes)
{
	const Theme *left = causes_theme(causes, *(const uint32_t *)a),
		    *right = causes_theme(causes, *(const uint32_t *)b);
	int order = COMPARE(right->ns, left->ns);
	return order ? order : causes_compare(causes, left->main_cause, right->main_cause);
}

static GArray *rank(guint count, GCompareDataFunc compare, Causes *causes)
{
	GArray *indices = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), count);
	for (uint32_t i = 0; i < count; i++)
		g_array_append_val(indices, i);
	g_array_sort_with_data(indices, compare, causes);
	return indices;
}

/* Returns the theme of each chain. */
static GArray *find_causes(PathOverview *overview)
{
	const ExecutionTrees *trees = overview->trees;
	const Leaf *end = trees->leaves + trees->first_leaf[1];
	GArray *themes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	uint32_t *theme_of = (uint32_t *)g_array_set_size(themes, blames_count(trees->blames))->data;
	overview->causes = causes_new(overview->timeline, NULL);
	for (const Leaf *leaf = trees->leaves; leaf < end; leaf++)
		theme_of[leaf->blame] =
			causes_add(overview->causes, (Chain){ trees->blames, leaf->blame }, (double)leaf->ns);
	causes_find_themes(overview->causes, (double)overview->times.duration_ns / SMALL_DIVISOR);
	for (const Leaf *leaf = trees->leaves; leaf < end; leaf++)
		theme_of[leaf->blame] = causes_at(overview->causes, theme_of[leaf->blame])->theme;
	overview->ranked_causes = rank(overview->causes->causes->len, by_cause, overview->causes);
	overview->ranked_themes = rank(overview->causes->themes->len, by_theme, overview->causes);
	return themes;
}

PathOverview *path_overview_new(const Timeline *timeline, const Execution *execution)
{
	PathOverview *overview = g_new0(PathOverview, 1);
	overview->timeline = timeline;
	overview->execution = execution;
	overview->trees = execution_trees_of_one(timeline, execution);
	overview->times = execution_times(overview->trees, 0);
	overview->shares = g_array_new(FALSE, FALSE, sizeof(PathShare));
	overview->steps = g_array_new(FALSE, FALSE, sizeof(PathStep));
	g_autoptr(GArray) legs = g_array_new(FALSE, FALSE, sizeof(Leg));
	path_route(timeline, execution, legs);
	overview->first_thread = g_array_index(legs, Leg, 0).thread;
	overview->start_ns = g_array_index(legs, Leg, 0).start_ns;

	g_autoptr(GArray) theme_of = find_causes(overview);
	g_autofree int64_t *thread_ns = g_new0(int64_t, timeline->thread_count);
	g_autofree ThemeInStep *themes = g_new0(ThemeInStep, overview->causes->themes->len);
	Surveyor surveyor = { .overview = overview, .theme_of = theme_of, .thread_ns = thread_ns, .themes = themes };
	path_walker_rewind(overview->trees->walker);
	path_walk(overview->trees->walker, execution, survey, &surveyor);
	path_walker_rewind(overview->trees->walker);
	end_run(&surveyor);
	add_shares(&surveyor);
	return overview;
}

void path_overview_free(PathOverview *overview)
{
	causes_free(overview->causes);
	execution_trees_free(overview->trees);
	g_array_unref(overview->ranked_causes);
	g_array_unref(overview->ranked_themes);
	g_array_unref(overview->shares);
	g_array_unref(overview->steps);
	g_free(overview);
}
