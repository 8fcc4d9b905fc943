/* Keys that are equal for chains of blame which are to be merged, within one recording or across two. */
#pragma once

#include "analysis/path/causes.h"

typedef struct ChainKeys ChainKeys;

ChainKeys *chain_keys_new(const Timeline *timeline, const Timeline *baseline);
void chain_keys_free(ChainKeys *keys);

/* Keys are contexts of this tree, which holds names alone. */
ContextTree *chain_keys_tree(const ChainKeys *keys);

/* The chain, with each stack cut at its culprit function, and the last thread's name and state. */
ContextId chain_key(ChainKeys *keys, Chain chain);

/*
 * One label for the kind of thread and the state, and below it the stack of the culprit alone. The label stands by
 * itself if the thread was merely kept from running, which can befall any function.
 */
ContextId chain_culprit_key(ChainKeys *keys, Chain chain);
