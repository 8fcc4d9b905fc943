#include "analysis/executions/requests.h"

#include "analysis/executions/thresholds.h"
#include "timeline/waits.h"

/* One end of a connection. */
typedef struct {
	RequestId request;  /* Accepted: its latest. Connected: the one for which the last call was made. */
	TransferId latest;  /* Of any kind. */
	TransferId call;    /* Connected: the last write. */
	uint32_t service;   /* One more than the index. */
	int64_t arrival_ns; /* Of the latest bytes. */
	uint8_t exchanges, pauses, late_parts;
	bool is_multiplexed;
	bool serves_requests; /* Connected: some call on it was made for one. */
} Connection;

typedef struct {
	Traffic *traffic;
	const Trace *trace;
	Connection *connections; /* By ObjectId. */
	TransferId *latest;      /* By ThreadId. A thread works for the request of its latest transfer. */
	GHashTable *services;    /* Indices plus one, by name. */
} Reader;

const char *service_name(const char *address)
{
	const char *colon = strrchr(address, ':');
	bool is_internet = colon && (*address == '[' || g_ascii_isdigit(*address)) && g_ascii_isdigit(colon[1]);
	return is_internet ? colon + 1 : address;
}

static Request *request_of(const Reader *reader, RequestId id)
{
	return &g_array_index(reader->traffic->requests, Request, id);
}

static Service *service_of(Reader *reader, ObjectId socket)
{
	GArray *services = reader->traffic->services;
	uint32_t *number = &reader->connections[socket].service;
	const char *address = trace_object(reader->trace, socket)->name;
	if (!*number && !(*number = GPOINTER_TO_UINT(g_hash_table_lookup(reader->services, service_name(address))))) {
		*number = g_array_append_val(services, ((Service){ .address = address }))->len;
		g_hash_table_insert(reader->services, (void *)service_name(address), GUINT_TO_POINTER(*number));
	}
	return &g_array_index(services, Service, *number - 1);
}

static void begin_request(Reader *reader, TransferId id, const Transfer *read, Connection *connection)
{
	Request *before = request_of(reader, connection->request);
	Request request = { .first = id };
	Service *service = service_of(reader, read->socket);
	service->thread = read->thread;
	request.service = connection->service - 1;
	request.flags |= read->flags & TRANSFER_TIMED ? 0 : REQUEST_UNTIMED;
	connection->exchanges += connection->exchanges <= HANDSHAKE_EXCHANGES;
	if (before->last && connection->exchanges > HANDSHAKE_EXCHANGES) {
		int64_t answered_ns = traffic_transfer(reader->traffic, before->last)->ready_ns;
		bool was_there = read->flags & TRANSFER_LEFT_OVER || read->ready_ns + WRITE_LAG_NS < answered_ns;
		request.flags |= was_there ? REQUEST_OVERLAPS : 0;
	}
	connection->request = g_array_append_val(reader->traffic->requests, request)->len - 1;
	connection->pauses = connection->late_parts = 0;
}

static void on_late_part(Request *request, Connection *connection)
{
	request->flags |= connection->exchanges > HANDSHAKE_EXCHANGES ? REQUEST_OVERLAPS : 0;
	connection->is_multiplexed |= ++connection->late_parts >= MULTIPLEXED_FEWEST_PARTS;
}

/* A client that has seen the reply's first part cannot be told from one that asks anew, so any read after one does. */
static RequestId on_question(Reader *reader, TransferId id, const Transfer *read, Connection *connection)
{
	Request *request = request_of(reader, connection->request);
	bool is_open = connection->request && !request->last;
	if (read->flags & TRANSFER_ENDS)
		return is_open ? connection->request : 0;
	if (!is_open)
		begin_request(reader, id, read, connection);
	else if (read->flags & TRANSFER_TIMED && read->ready_ns - connection->arrival_ns > MESSAGE_GAP_NS &&
	         !(traffic_transfer(reader->traffic, connection->latest)->flags & TRANSFER_LARGE))
		on_late_part(request, connection);
	if (!is_open || read->flags & TRANSFER_TIMED)
		connection->arrival_ns = read->ready_ns;
	return connection->request;
}

/*
 * A loop that must first connect makes its call after it has read other requests. But it answers the right one as soon
 * as it has read the call's reply.
 */
static void claim_last_call(Reader *reader, RequestId request, const Transfer *write)
{
	TransferId reply = reader->latest[write->thread];
	const Transfer *read = reply ? traffic_transfer(reader->traffic, reply) : NULL;
	if (!read || read->is_write || !(trace_object(reader->trace, read->socket)->flags & OBJECT_CONNECTED))
		return;
	Connection *backend = &reader->connections[read->socket];
	if (backend->call < request_of(reader, request)->first)
		return;
	backend->request = reader->traffic->links[reply].request = request;
	if (backend->call < reply)
		reader->traffic->links[backend->call].request = request;
}

static RequestId on_answer(Reader *reader, TransferId id, const Transfer *write, Connection *connection)
{
	Request *request = request_of(reader, connection->request);
	if (write->flags & TRANSFER_ENDS) {
		RequestId unanswered = request->last ? 0 : connection->request;
		connection->request = 0;
		return unanswered;
	}
	const Transfer *before = request->last ? traffic_transfer(reader->traffic, request->last) : NULL;
	int64_t pause_ns = before && !(before->flags & TRANSFER_LARGE) ? write->time_ns - before->time_ns : 0;
	if (!connection->request || pause_ns > PUSH_SILENCE_NS) {
		service_of(reader, write->socket)->pushes++;
		return connection->request = 0;
	}
	if (pause_ns > STREAM_PAUSE_NS && ++connection->pauses >= STREAM_FEWEST_PAUSES)
		request->flags |= REQUEST_STREAMS;
	request->last = id;
	claim_last_call(reader, connection->request, write);
	return connection->request;
}

static RequestId on_call(Reader *reader, TransferId id, const Transfer *write, Connection *connection)
{
	RequestId request = reader->traffic->links[reader->latest[write->thread]].request;
	connection->call = id;
	connection->serves_requests |= request != 0;
	return connection->request = request;
}

/* The next write or a close sends what was held, and the client's next request shows that it has arrived. */
static void note_held_reply(Reader *reader, const Transfer *next, const Connection *connection)
{
	const Transfer *write = connection->latest ? traffic_transfer(reader->traffic, connection->latest) : NULL;
	if (!write || !(write->flags & TRANSFER_HELD) || (next->is_write && !(next->flags & TRANSFER_ENDS)) ||
	    next->ready_ns - write->time_ns < HELD_LEAST_NS)
		return;
	Service *service = service_of(reader, write->socket);
	service->held++;
	service->held_ns += (double)MIN(next->ready_ns - write->time_ns, DELAYED_ACKNOWLEDGEMENT_NS);
}

static void read_transfer(Reader *reader, TransferId id)
{
	const Transfer *transfer = traffic_transfer(reader->traffic, id);
	const Object *socket = trace_object(reader->trace, transfer->socket);
	Connection *connection = &reader->connections[transfer->socket];
	TransferLinks *links = reader->traffic->links;
	if (socket->flags & OBJECT_ACCEPTED && *socket->name) {
		note_held_reply(reader, transfer, connection);
		links[id].request = (transfer->is_write ? on_answer : on_question)(reader, id, transfer, connection);
		/* A close must not hide the reply before it from the caller, who may read that later. */
		if (transfer->flags & TRANSFER_ENDS && !links[id].request)
			return;
	} else if (!(socket->flags & OBJECT_CONNECTED) || transfer->flags & TRANSFER_ENDS) {
		return;
	} else if (transfer->is_write) {
		links[id].request = on_call(reader, id, transfer, connection);
	} else {
		links[id].request = connection->request;
		links[id].answer = reader->connections[socket->peer].latest;
	}
	links[reader->latest[transfer->thread]].next_on_thread = id;
	connection->latest = reader->latest[transfer->thread] = id;
}

static void link_transfers(Traffic *traffic)
{
	g_autofree TransferId *latest = g_new0(TransferId, traffic->requests->len);
	for (TransferId id = 1; id <= traffic->timeline->transfers->len; id++) {
		RequestId request = traffic->links[id].request;
		if (!request)
			continue;
		traffic->links[id].previous = latest[request];
		traffic->links[latest[request]].next = id;
		latest[request] = id;
	}
	traffic->links[0] = (TransferLinks){ 0 };
}

/* A farewell is read and closed at once. A request that ends so after a long time was given up. */
static void count_unanswered(const Traffic *traffic, Request *request, Service *service)
{
	TransferId id = request->first;
	while (traffic->links[id].next && !(traffic_transfer(traffic, id)->flags & TRANSFER_ENDS))
		id = traffic->links[id].next;
	const Transfer *end = traffic_transfer(traffic, id);
	if (!(end->flags & TRANSFER_ENDS))
		return;
	request->flags |= REQUEST_DROPPED;
	int64_t ns = end->time_ns - traffic_transfer(traffic, request->first)->ready_ns;
	service->given_up += ns >= GIVEN_UP_LEAST_NS;
}

static void count_requests(const Reader *reader)
{
	Traffic *traffic = reader->traffic;
	for (RequestId id = 1; id < traffic->requests->len; id++) {
		Request *request = request_of(reader, id);
		Service *service = &g_array_index(traffic->services, Service, request->service);
		if (!request->last) {
			count_unanswered(traffic, request, service);
			continue;
		}
		ObjectId client = trace_object(reader->trace, traffic_transfer(traffic, request->first)->socket)->peer;
		double ns = (double)(traffic_transfer(traffic, request->last)->ready_ns -
		                     traffic_transfer(traffic, request->first)->ready_ns);
		if (reader->connections[traffic_transfer(traffic, request->first)->socket].is_multiplexed)
			request->flags |= REQUEST_OVERLAPS;
		service->answered++;
		service->called += reader->connections[client].serves_requests;
		service->own_clients += client && !reader->connections[client].serves_requests;
		service->untimed += (request->flags & REQUEST_UNTIMED) != 0;
		service->streams += (request->flags & REQUEST_STREAMS) != 0;
		service->overlapping += (request->flags & REQUEST_IRREGULAR) == REQUEST_OVERLAPS;
		/* A stream says nothing of the requests beside it. An overlap hides just those that were slow. */
		service->ns += request->flags & REQUEST_STREAMS ? 0 : ns;
		service->irregular_ns += (request->flags & REQUEST_IRREGULAR) == REQUEST_OVERLAPS ? ns : 0;
	}
}

static StackId user_part(const Trace *trace, StackId stack)
{
	while (stack && trace_module(trace, stack_leaf(trace, stack)->module)->kind == MODULE_KERNEL)
		stack = trace_stack(trace, stack)->outer;
	return stack;
}

static void find_loop_stacks(Traffic *traffic)
{
	const Timeline *timeline = traffic->timeline;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
			const Wait *wait = span_wait(timeline, span);
			if (wait->mechanism == WAIT_POLL && !(span->flags & SPAN_ESTIMATED) &&
			    trace_object(timeline->trace, wait->object)->flags & (OBJECT_ACCEPTED | OBJECT_LISTENING))
				id_table_set(&traffic->loop_stacks, user_part(timeline->trace, span->stack), 0, 1);
		}
	}
}

bool traffic_is_loop_sleep(const Traffic *traffic, const Span *span)
{
	return id_table_find(&traffic->loop_stacks, user_part(traffic->timeline->trace, span->stack), 0);
}

Traffic *traffic_new(const Timeline *timeline)
{
	Traffic *traffic = g_new(Traffic, 1);
	*traffic = (Traffic){ timeline, g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Request)), 1),
		              g_new0(TransferLinks, timeline->transfers->len + 1),
		              .services = g_array_new(FALSE, FALSE, sizeof(Service)) };
	const Trace *trace = timeline->trace;
	g_autofree Connection *connections = g_new0(Connection, trace->objects->len);
	g_autofree TransferId *latest = g_new0(TransferId, timeline->thread_count);
	g_autoptr(GHashTable) services = g_hash_table_new(g_str_hash, g_str_equal);
	Reader reader = { traffic, trace, connections, latest, services };
	for (TransferId id = 1; id <= timeline->transfers->len; id++)
		read_transfer(&reader, id);
	for (ObjectId id = 1; id < trace->objects->len; id++)
		if (trace_object(trace, id)->flags & (OBJECT_LISTENING | OBJECT_ACCEPTED) &&
		    *trace_object(trace, id)->name)
			service_of(&reader, id);
	if (traffic->requests->len > 1)
		find_loop_stacks(traffic);
	link_transfers(traffic);
	count_requests(&reader);
	return traffic;
}

void traffic_free(Traffic *traffic)
{
	g_array_unref(traffic->requests);
	g_array_unref(traffic->services);
	id_table_clear(&traffic->loop_stacks);
	g_free(traffic->links);
	g_free(traffic);
}

const Service *traffic_outermost(const Traffic *traffic)
{
	const Service *best = NULL;
	int64_t best_score = 0;
	for (guint i = 0; i < traffic->services->len; i++) {
		const Service *service = &g_array_index(traffic->services, Service, i);
		int64_t score =
			((int64_t)(service->answered - service->called) << 31) + service->answered + service->pushes;
		best = score > best_score ? service : best;
		best_score = MAX(score, best_score);
	}
	return best;
}

const Service *traffic_find(const Traffic *traffic, const char *name)
{
	for (guint i = 0; i < traffic->services->len; i++)
		if (g_str_equal(service_name(g_array_index(traffic->services, Service, i).address), service_name(name)))
			return &g_array_index(traffic->services, Service, i);
	return NULL;
}

bool service_is_irregular(const Service *service)
{
	return service->overlapping > MOST_IRREGULAR * service->answered ||
	       service->irregular_ns > MOST_IRREGULAR * service->ns ||
	       (service->answered == service->streams && service->streams + service->pushes);
}
