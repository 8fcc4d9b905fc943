#include "record/markers/hooks.h"

#include "capture/markers.skel.h"

enum {
	HIT_NS = 1000,
	STEP_NS = 5000,
};

static void configure(struct markers_bpf *skeleton, const MarkerPoints *points)
{
	bool has_uprobes = false;
	for (int i = 0; i < MARKER_POINT_COUNT; i++) {
		const MarkerPoint *point = &points->at[i];
		skeleton->rodata->points[i] = point->events;
		if (point->kind == POINT_SYSCALL && point->is_keyed)
			skeleton->rodata->syscall_keys[i] =
				operand_of_argument(CONVENTION_SYSCALL, point->key_argument);
		has_uprobes |= point->kind == POINT_FUNCTION || point->kind == POINT_USDT;
	}
	const MarkerPoint *begin = &points->at[0], *end = &points->at[1];
	skeleton->rodata->begin_syscall = begin->syscall;
	skeleton->rodata->least_begin_result = marker_point_least_result(begin);
	skeleton->rodata->end_syscall = end->syscall;
	bpf_program__set_autoload(skeleton->progs.on_begin_syscall, begin->kind == POINT_SYSCALL);
	bpf_program__set_autoload(skeleton->progs.on_end_syscall, end->kind == POINT_SYSCALL);
	bpf_program__set_autoload(skeleton->progs.on_site, has_uprobes);
	bpf_program__set_autoload(skeleton->progs.on_fork, has_uprobes);
	bpf_program__set_autoload(skeleton->progs.on_exec, has_uprobes);
}

static int on_notice(void *data, void *notice, G_GNUC_UNUSED size_t size)
{
	const MarkerHooks *hooks = data;
	hooks->handler(notice, hooks->data);
	return 0;
}

static bool load(MarkerHooks *hooks, const BpfSource *source, const MarkerPoints *points, GError **error)
{
	struct markers_bpf *skeleton = hooks->skeleton = markers_bpf__open();
	if (!skeleton)
		return fail_errno(error, "cannot open the markers' BPF programs");
	configure(skeleton, points);
	hooks->planter = planter_new(skeleton->progs.on_site);
	if (!bpf_source_share(source, skeleton->obj, &skeleton->rodata->settings, error))
		return false;
	if (markers_bpf__load(skeleton) != 0 || markers_bpf__attach(skeleton) != 0)
		return fail_errno(error, "the kernel refused the markers' BPF programs");

	hooks->sites = skeleton->bss->sites;
	hooks->is_confined = skeleton->bss->is_confined;
	hooks->has_stranger = skeleton->bss->has_stranger;
	hooks->wants_forks = &skeleton->bss->wants_forks;
	hooks->notices = ring_buffer__new(bpf_map__fd(skeleton->maps.notices), on_notice, hooks, NULL);
	return hooks->notices || fail_errno(error, "cannot map the markers' ring");
}

MarkerHooks *marker_hooks_new(const BpfSource *source, const MarkerPoints *points, NoticeHandler handler, void *data,
                              GError **error)
{
	g_autoptr(MarkerHooks) hooks = g_new(MarkerHooks, 1);
	*hooks = (MarkerHooks){ .handler = handler, .data = data };
	return load(hooks, source, points, error) ? g_steal_pointer(&hooks) : NULL;
}

void marker_hooks_free(MarkerHooks *hooks)
{
	ring_buffer__free(hooks->notices);
	markers_bpf__destroy(hooks->skeleton);
	g_clear_pointer(&hooks->planter, planter_free);
	g_free(hooks);
}

static int64_t cost_ns(const struct marker_counts *counts)
{
	return (int64_t)(counts->hits * HIT_NS + counts->steps * STEP_NS);
}

MarkerCosts marker_hooks_costs(const MarkerHooks *hooks)
{
	int cpu_count = MAX(libbpf_num_possible_cpus(), 1);
	g_autofree struct marker_counts *counts = g_new0(struct marker_counts, cpu_count);
	bpf_map__lookup_elem(hooks->skeleton->maps.counts, &(uint32_t){ 0 }, sizeof(uint32_t), counts,
	                     cpu_count * sizeof *counts, 0);
	MarkerCosts costs = { 0 };
	double all_ns = 0;
	for (const struct marker_counts *cpu = counts; cpu < counts + cpu_count; cpu++) {
		if (cost_ns(cpu) > costs.busiest_ns) {
			costs.busiest_ns = cost_ns(cpu);
			costs.busiest_hits = cpu->hits;
			costs.busiest_span_ns = (int64_t)(cpu->last_ns - cpu->first_ns);
		}
		all_ns += (double)cost_ns(cpu);
		costs.unfollowed_calls += cpu->unfollowed_calls;
		costs.outer_calls += cpu->outer_calls;
		costs.nested_calls += cpu->nested_calls;
		costs.outer_calls_ns += (int64_t)cpu->outer_calls_ns;
	}
	costs.nested_ns =
		(int64_t)(all_ns * (double)costs.nested_calls / (double)MAX(costs.nested_calls + costs.outer_calls, 1));
	return costs;
}
