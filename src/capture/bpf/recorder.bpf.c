/* The recorder's kernel side. Every hook fires for all tasks, and first checks that the target is concerned. */
#include "capture/bpf/go/goroutines.h"
#include "capture/bpf/samples.h"

/* The helpers that read memory are open only to GPL-compatible programs. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";
