/* The HotSpot JVM, versions 17 and 21. */
#include "runtime/hotspot/walk.h"

static bool recognise(RuntimeBuild *build)
{
	if (strstr(binary_path(build->binary), "/libjvm.so"))
		build->state = jvm_find_exports(build->binary);
	return build->state != NULL;
}

static JavaProcess *open_process(RuntimeProcess *process)
{
	JavaProcess *java = g_new0(JavaProcess, 1);
	java->build = process->build;
	java->jvm.pid = process->pid;
	if (jvm_read_layout(&java->jvm, process->build->state, process->bias))
		java->heaps = code_heaps_new(&java->jvm);
	else if (java->jvm.version)
		runtime_caveat(process->build,
		               "Java methods have no names, because whyslow reads HotSpot 17 and 21, and this is %u. "
		               "Start it with -XX:+PreserveFramePointer and run `jcmd PID Compiler.perfmap` before "
		               "recording to name the compiled ones.",
		               java->jvm.version);
	else
		runtime_caveat(process->build, "The methods of a JVM have no names, because it ended before its memory "
		                               "was read, or because reading that is not permitted.");
	if (java->heaps)
		java->methods = java_methods_new(&java->jvm);
	return java;
}

static void free_process(void *state)
{
	JavaProcess *java = state;
	g_clear_pointer(&java->heaps, code_heaps_free);
	g_clear_pointer(&java->methods, java_methods_free);
	g_free(java);
}

static TakeoverResult step(RuntimeProcess *process, Takeover *takeover)
{
	if (takeover->region->cfi)
		return TAKEOVER_DECLINED;
	/* Generated code has run, so the code cache has been set up. */
	JavaProcess *java = process->state = process->state ?: open_process(process);
	if (!java->heaps ||
	    !code_heaps_contain(java->heaps, takeover->frame->registers.values[CPU_INSTRUCTION_POINTER]))
		return TAKEOVER_DECLINED;
	if (!java->call_stub_return)
		java->call_stub_return = jvm_pointer(&java->jvm, java->jvm.layout.call_stub_return_address);
	java->time_ns = takeover->input->time_ns;
	/* An unloading that is noticed late casts doubt on stacks that came after it. */
	if (java->time_ns > java->jvm.watched_ns)
		jvm_watch_unloading(&java->jvm);
	return java_step(java, takeover);
}

/* The libraries of the JDK, and its launcher. Its classes are marked while recording. */
static bool owns(const RuntimeCode *code)
{
	static const char *const modules[] = {
		"java",         "javac",        "libjvm.so",        "libjava.so",
		"libjli.so",    "libjimage.so", "libnio.so",        "libnet.so",
		"libextnet.so", "libverify.so", "libmanagement.so", "libmanagement_ext.so",
		"libjsvml.so",  "libjsig.so",   "libinstrument.so", NULL,
	};
	return code->kind != MODULE_MANAGED &&
	       (g_strv_contains(modules, code->module) || g_str_has_prefix(code->function, "Java_java_"));
}

#define LOCKS "java.util.concurrent.locks."

static const RuntimeSign signs[] = {
	{ "ObjectMonitor::enter", SENSE_PARKING_LOCK, "a monitor" },
	{ "ObjectMonitor::ReenterI", SENSE_PARKING_LOCK, "a monitor" },
	{ LOCKS "ReentrantLock*", SENSE_PARKING_LOCK, "a ReentrantLock" },
	{ LOCKS "ReentrantReadWriteLock*", SENSE_PARKING_LOCK, "a ReentrantReadWriteLock" },
	{ LOCKS "StampedLock*", SENSE_PARKING_LOCK, "a StampedLock" },
	{ "java.lang.Thread.join", SENSE_JOIN, NULL },
	{ "Threads::destroy_vm", SENSE_JOIN, NULL },
	{ "JavaThread::sleep*", SENSE_SLEEP, NULL },

	/* The thread that needs a collection waits for it beneath these. The others stop at a safepoint. */
	{ "MemAllocator::*", SENSE_PAUSE, "a garbage collection" },
	{ "JVM_GC", SENSE_PAUSE, "a garbage collection" },
	{ "java.lang.Runtime.gc", SENSE_PAUSE, "a garbage collection" },
	{ "SafepointSynchronize::block", SENSE_PAUSE, "a safepoint" },
	{ "SafepointMechanism::process", SENSE_PAUSE, "a safepoint" },

	{ "VM_G1*", SENSE_COLLECTS, NULL },
	{ "VM_GenCollect*", SENSE_COLLECTS, NULL },
	{ "VM_ParallelGC*", SENSE_COLLECTS, NULL },
	{ "VM_CollectForMetadataAllocation::doit", SENSE_COLLECTS, NULL },
	{ "GangWorker::*", SENSE_COLLECTS, NULL },
	{ "WorkerThread::run", SENSE_COLLECTS, NULL },
	{ "ConcurrentGCThread::run", SENSE_COLLECTS, NULL },
	{ "java.lang.ClassLoader.loadClass", SENSE_LOADS, NULL },
	{ "SystemDictionary::load_instance_class*", SENSE_LOADS, NULL },
	{ "CompileBroker::compiler_thread_loop", SENSE_LOADS, NULL },
	{ "ObjectMonitor::TrySpin", SENSE_SPINS, NULL },
	{ 0 },
};

static const char *const housekeepers[] = {
	"C1 CompilerThre", "C2 CompilerThre", "VM Thread",       "VM Periodic Tas", "Service Thread", "Monitor Deflati",
	"Sweeper thread",  "Signal Dispatch", "Notification Th", "Reference Handl", "Finalizer",      "Common-Cleaner",
	"Attach Listener", "GC Thread#*",     "G1 Main Marker",  "G1 Conc#*",       "G1 Refine#*",    "G1 Service",
	"StringDedup*",    "ZDirector",       "ZDriver*",        "ZStat",           "ZUncommitter",   "ZUnmapper",
	"ZWorker*",        "XWorker*",        "RuntimeWorker#*", "Shenandoah*",     "JFR *",          NULL,
};

const Runtime hotspot_runtime = {
	.module_name = "[java]",
	.recognise = recognise,
	.free_build = g_free,
	.free_process = free_process,
	.step = step,
	.owns = owns,
	.signs = signs,
	.housekeepers = housekeepers,
};
