/*
 * Four workers price orders and write each to an audit log. Most of the CPU time goes to pricing, so that is what a
 * CPU profiler shows. What makes the program slow is elsewhere: one call is made with the log's lock held.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	WORKERS = 4,
	ORDERS_PER_WORKER = 150,
	PRICING_STEPS = 300000,
	REPLICA_DELAY_US = 2000,
};

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile uint64_t log_checksum;

__attribute__((noinline)) static uint64_t price_order(uint64_t order)
{
	for (int step = 0; step < PRICING_STEPS; step++)
		order = (order ^ order >> 29) * 0x9e3779b97f4a7c15 + 1;
	return order;
}

/* Stands for a round trip to another machine. */
static void wait_for_replica(void)
{
	usleep(REPLICA_DELAY_US);
}

__attribute__((noinline)) static void write_audit_log(uint64_t price)
{
	pthread_mutex_lock(&log_lock);
	log_checksum += price;
	wait_for_replica();
	pthread_mutex_unlock(&log_lock);
}

static void *handle_orders(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	for (uint64_t order = 0; order < ORDERS_PER_WORKER; order++)
		write_audit_log(price_order(order));
	return unused;
}

int main(void)
{
	pthread_t workers[WORKERS];
	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&workers[i], NULL, handle_orders, NULL) != 0)
			return 1;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("Handled %d orders.\n", WORKERS * ORDERS_PER_WORKER);
	return 0;
}
