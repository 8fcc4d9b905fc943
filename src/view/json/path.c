#include "view/json/path.h"

json_t *json_chain(Chain chain)
{
	const Blame *last = chain_last(chain);
	json_t *stack = json_stack(blames_timeline(chain.blames)->contexts, blame_context(chain.blames, chain.id));
	json_t *object = json_add_location(json_object(), chain_location(chain));
	json_object_update_new(object, json_pack("{s:s, s:s, s:o}", "thread", last->thread, "state",
	                                         path_state_name(last->state), "stack", stack));
	return object;
}

json_t *json_path_states(const int64_t state_ns[PATH_STATE_COUNT])
{
	json_t *states = json_object();
	for (int state = 0; state < PATH_STATE_COUNT; state++) {
		g_autofree char *key = g_strconcat(path_state_key(state), "_ns", NULL);
		json_object_set_new(states, key, json_integer(state_ns[state]));
	}
	return states;
}
