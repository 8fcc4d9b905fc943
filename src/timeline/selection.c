/* What --thread chooses. */
#include "base/text.h"
#include "timeline/timeline.h"

static bool name_matches(const char *name, const char *wanted)
{
	enum {
		KERNEL_NAME_LENGTH = 15
	};
	/* The kernel cuts long names, and users type them whole. */
	return strlen(name) == KERNEL_NAME_LENGTH ? g_str_has_prefix(wanted, name) : g_str_equal(wanted, name);
}

/* Marks those of the thread's names in the window that match, and adds the rest to `others`. */
static bool select_names(Timeline *timeline, const Thread *thread, const char *wanted, GPtrArray *others)
{
	bool found = false;
	int64_t since_ns = thread->start_ns;
	for (uint32_t i = 0; i <= thread->former_name_count && (!i || since_ns < thread->end_ns); i++) {
		FormerName held = i < thread->former_name_count ? thread->former_names[i]
		                                                : (FormerName){ INT64_MAX, thread->name_id };
		ThreadName *name = &g_array_index(timeline->names, ThreadName, held.name);
		since_ns = held.until_ns;
		if (held.until_ns <= thread->start_ns)
			continue;
		if (name_matches(name->text, wanted))
			found = name->selected = true;
		else
			g_ptr_array_add(others, (void *)name->text);
	}
	return found;
}

bool timeline_select_threads(Timeline *timeline, const char *const *wanted, GError **error)
{
	g_autofree bool *by_id = g_new0(bool, timeline->thread_count), *by_name = g_new0(bool, timeline->thread_count);
	for (; *wanted; wanted++) {
		g_autoptr(GPtrArray) others = g_ptr_array_new();
		guint64 tid = 0;
		bool is_number = g_ascii_string_to_unsigned(*wanted, 10, 1, INT32_MAX, &tid, NULL), found = false;
		for (ThreadId id = 1; id < timeline->thread_count; id++) {
			const Thread *thread = &timeline->threads[id];
			bool is_there = thread->selected || thread->counted;
			if (is_there && is_number && (int32_t)tid == thread->tid)
				found = by_id[id] = true;
			else if (is_there && select_names(timeline, thread, *wanted, others))
				found = by_name[id] = true;
		}
		if (!found) {
			g_autofree char *hint = text_suggest(*wanted, (const char *const *)others->pdata, others->len);
			return fail(error, "no thread has the name or id '%s'.%s 'whyslow info' lists the threads.",
			            *wanted, hint);
		}
	}
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		Thread *thread = &timeline->threads[id];
		thread->selected &= by_id[id] || by_name[id];
		thread->counted &= by_id[id] || by_name[id];
		thread->partly_selected = !by_id[id] && by_name[id] && thread->former_name_count;
	}
	return true;
}
