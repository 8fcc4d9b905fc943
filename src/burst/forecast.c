#include "burst/forecast.h"

#include "base/id_table.h"

static const uint64_t max_sizes[] = { UINT64_MAX, 64 << 10, 2 << 10 };

enum {
	DISTANCE_COUNT = G_N_ELEMENTS(max_sizes),
	MAX_QUEUE_LENGTH = 1 << 18,
	MAX_KEPT_CALLEES = 1 << 22,
	CONFIRMED = 1,
};

struct Forecast {
	GArray *queues[DISTANCE_COUNT];
	IdTable guessed; /* A function to where its callees begin, or to CONFIRMED. */
	GArray *callees; /* Each list ends with 0. */
};

Forecast *forecast_new(void)
{
	Forecast *forecast = g_new0(Forecast, 1);
	for (unsigned distance = 0; distance < DISTANCE_COUNT; distance++)
		forecast->queues[distance] = g_array_new(false, false, sizeof(uint64_t));
	forecast->callees = g_array_set_size(g_array_new(false, true, sizeof(uint64_t)), CONFIRMED + 1);
	return forecast;
}

void forecast_free(Forecast *forecast)
{
	for (unsigned distance = 0; distance < DISTANCE_COUNT; distance++)
		g_array_unref(forecast->queues[distance]);
	id_table_clear(&forecast->guessed);
	g_array_unref(forecast->callees);
	g_free(forecast);
}

static void enqueue(Forecast *forecast, unsigned distance, const void *addresses, guint count)
{
	if (distance < DISTANCE_COUNT && forecast->queues[distance]->len < MAX_QUEUE_LENGTH)
		g_array_append_vals(forecast->queues[distance], addresses, count);
}

void forecast_add(Forecast *forecast, uint64_t address)
{
	enqueue(forecast, 0, &address, 1);
	forecast_confirm(forecast, address);
}

void forecast_add_callees(Forecast *forecast, uint64_t function, unsigned distance, const GArray *callees)
{
	enqueue(forecast, distance + 1, callees->data, callees->len);
	if (distance == 0 || callees->len == 0 || forecast->callees->len > MAX_KEPT_CALLEES)
		return;
	id_table_set(&forecast->guessed, 0, function, forecast->callees->len);
	g_array_append_vals(forecast->callees, callees->data, callees->len);
	g_array_set_size(forecast->callees, forecast->callees->len + 1);
}

void forecast_confirm(Forecast *forecast, uint64_t address)
{
	uint32_t first = id_table_find(&forecast->guessed, 0, address);
	if (first <= CONFIRMED)
		return;
	id_table_set(&forecast->guessed, 0, address, CONFIRMED);
	for (const uint64_t *callee = &g_array_index(forecast->callees, uint64_t, first); *callee; callee++)
		enqueue(forecast, 1, callee, 1);
}

bool forecast_take(Forecast *forecast, bool may_guess, Guess *guess)
{
	for (unsigned distance = 0; distance < (may_guess ? DISTANCE_COUNT : 1); distance++) {
		GArray *queue = forecast->queues[distance];
		if (queue->len) {
			*guess = (Guess){ g_array_index(queue, uint64_t, queue->len - 1), distance,
				          max_sizes[distance] };
			g_array_set_size(queue, queue->len - 1);
			return true;
		}
	}
	return false;
}
