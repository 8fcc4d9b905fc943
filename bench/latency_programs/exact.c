/*
 * The hooks of -finstrument-functions: exact calls and time for each calling context. At exit, it writes lines of
 * "CALLS NANOSECONDS ADDRESS..." to the file exact.txt, outermost address first. Compile it without instrumentation.
 */
#include "program.h"

typedef struct Node {
	void *function;
	struct Node *parent, *first_child, *next;
	long calls, total_ns, entered_ns;
} Node;

static __thread Node *current;
static Node *threads;

void __cyg_profile_func_enter(void *function, void *site);
void __cyg_profile_func_exit(void *function, void *site);

static Node *add_node(Node *parent, void *function)
{
	Node *node = calloc(1, sizeof *node);
	require(node != NULL, "calloc");
	*node = (Node){ .function = function, .parent = parent };
	node->next = __atomic_exchange_n(parent ? &parent->first_child : &threads, node, __ATOMIC_SEQ_CST);
	return node;
}

void __cyg_profile_func_enter(void *function, void *site)
{
	(void)site;
	long now_ns = wall_ns();
	Node *parent = current ? current : add_node(NULL, NULL), *node = parent->first_child;
	while (node && node->function != function)
		node = node->next;
	current = node ? node : add_node(parent, function);
	current->entered_ns = now_ns;
}

void __cyg_profile_func_exit(void *function, void *site)
{
	(void)function, (void)site;
	current->calls++;
	current->total_ns += wall_ns() - current->entered_ns;
	current = current->parent;
}

static void print_addresses(FILE *out, const Node *node)
{
	if (!node->parent)
		return;
	print_addresses(out, node->parent);
	fprintf(out, " %lx", (unsigned long)node->function);
}

static void print_nodes(FILE *out, const Node *node)
{
	for (; node; node = node->next) {
		if (node->calls) {
			fprintf(out, "%ld %ld", node->calls, node->total_ns);
			print_addresses(out, node);
			fputc('\n', out);
		}
		print_nodes(out, node->first_child);
	}
}

__attribute__((destructor)) static void write_results(void)
{
	FILE *out = fopen("exact.txt", "w");
	require(out != NULL, "exact.txt");
	print_nodes(out, threads);
	require(fclose(out) == 0, "exact.txt");
}
