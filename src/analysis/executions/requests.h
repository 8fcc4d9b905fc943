/*
 * Requests, as the sockets show them. On an accepted connection, one runs from the arrival of its first byte to the
 * last byte sent before the next arrives. docs/internals/requests.md gives the reasons for the finer rules.
 */
#pragma once

#include "timeline/timeline.h"

/* Both count from 1. A TransferId is one more than an index into timeline->transfers. */
typedef uint32_t RequestId;
typedef uint32_t TransferId;

typedef enum {
	REQUEST_UNTIMED = 1,  /* Its arrival was not seen, so it counts from the read. */
	REQUEST_OVERLAPS = 2, /* Other messages came before it was answered, as with pipelining or HTTP/2. */
	REQUEST_STREAMS = 4,  /* Its reply is a series of messages with pauses between them. */
	REQUEST_DROPPED = 8,  /* The connection was closed with no reply. */
	REQUEST_IRREGULAR = REQUEST_OVERLAPS | REQUEST_STREAMS,
} RequestFlags;

typedef struct {
	TransferId first; /* Its first read. */
	TransferId last;  /* The last write of its reply, or 0. */
	uint32_t service; /* An index. */
	uint32_t flags;   /* RequestFlags */
} Request;

/* A transfer's place among those that were made for one request: its reads, its calls to others, and its reply. */
typedef struct {
	RequestId request; /* Or 0. */
	TransferId previous, next;
	TransferId next_on_thread; /* Whatever that was for. */
	TransferId answer;         /* For the read of a call's reply: the recorded peer's latest transfer, or 0. */
} TransferLinks;

/* All connections that were accepted on one port or path. The counts are of the whole recording. */
typedef struct {
	const char *address; /* Of one of them, or of the listener. */
	ThreadId thread;     /* One that serves it, or 0. */
	uint32_t answered, untimed, overlapping, streams;
	uint32_t called;      /* Made by a recorded thread on behalf of another request. */
	uint32_t own_clients; /* Made by a recorded thread for reasons of its own. */
	uint32_t given_up;    /* Closed with no reply, after a long time. */
	uint32_t pushes;      /* Writes that answer nothing. */
	uint32_t held;        /* Replies whose end Nagle's rule kept back. */
	double ns, irregular_ns;
	double held_ns; /* The most that they can have lost. */
} Service;

typedef struct {
	const Timeline *timeline;
	GArray *requests;     /* Request, by RequestId. */
	TransferLinks *links; /* By TransferId. */
	GArray *services;     /* Service */
	IdTable loop_stacks;  /* Those in which threads poll for clients, without their kernel frames. */
} Traffic;

Traffic *traffic_new(const Timeline *timeline);
void traffic_free(Traffic *traffic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Traffic, traffic_free)

/* The one that most requests enter by, from clients that serve no request themselves. NULL if none was asked. */
const Service *traffic_outermost(const Traffic *traffic);

/* `name` is a port, a path, or an address with its port. NULL if there is none. */
const Service *traffic_find(const Traffic *traffic, const char *name);

/* Whether the span is an event loop's own sleep, whose stack says nothing of any one request. */
bool traffic_is_loop_sleep(const Traffic *traffic, const Span *span);

/* "8080" or "/run/app.sock". */
const char *service_name(const char *address);

/* Whether so much of its traffic breaks the rule that the rest would give a false picture. */
bool service_is_irregular(const Service *service);

static inline const Request *traffic_request(const Traffic *traffic, RequestId id)
{
	return &g_array_index(traffic->requests, Request, id);
}

static inline const Transfer *traffic_transfer(const Traffic *traffic, TransferId id)
{
	return &g_array_index(traffic->timeline->transfers, Transfer, id - 1);
}
