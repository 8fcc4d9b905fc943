/*
 * Names for requests, from their first bytes. The bytes are untrusted and may be secret: a name holds no query string
 * and no literal, and whatever is not understood gets none.
 */
#pragma once

#include "trace/copier.h"

enum {
	MAX_REQUEST_NAME_SIZE = 200,
	MAX_REQUEST_NAMES = 1000, /* Later ones are all OTHER_REQUESTS. */
};

#define OTHER_REQUESTS "[other]"

typedef struct RequestNames RequestNames;

RequestNames *request_names_new(void);
void request_names_free(RequestNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RequestNames, request_names_free)

/*
 * Takes the start of what a server has read. Connections have small numbers. Returns NULL, or a name that lives until
 * the next renewal and is still to be cleaned.
 */
const char *request_names_see_read(RequestNames *names, uint32_t connection, const uint8_t *bytes, size_t size);

/* Only the first read after a write begins a request. The others are its body, however much they look like one. */
void request_names_see_write(RequestNames *names, uint32_t connection);

/* Keeps what is known of the connections that have been copied, under their new numbers. */
void request_names_renew(RequestNames *names, const TraceCopier *copier);
