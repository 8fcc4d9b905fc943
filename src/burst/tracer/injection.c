#include "burst/tracer/injection.h"

#include "base/error.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

/* The end of the vDSO's last page is executable in every process, and holds nothing that runs. */
static uint64_t find_stub_room(int memory_fd, const TaskMaps *maps)
{
	const MapsLine *vdso = task_maps_named(maps, "[vdso]");
	Elf64_Ehdr header;
	Elf64_Phdr code;
	if (!vdso || pread(memory_fd, &header, sizeof header, vdso->start) != sizeof header ||
	    pread(memory_fd, &code, sizeof code, vdso->start + header.e_phoff) != sizeof code ||
	    code.p_type != PT_LOAD || code.p_memsz > vdso->end - vdso->start - SYSCALL_STUB_SIZE)
		return 0;
	return vdso->end - SYSCALL_STUB_SIZE;
}

bool injector_open(Injector *injector, const Tracee *tracee, const TaskMaps *maps, GError **error)
{
	int fd = task_open(tracee->pid, tracee->tid, "mem", O_RDWR);
	if (fd < 0)
		return fail_errno(error, "cannot open its memory");
	*injector = (Injector){ .memory_fd = fd, .address = find_stub_room(fd, maps) };
	if (injector->address &&
	    pread(fd, injector->original, SYSCALL_STUB_SIZE, injector->address) == SYSCALL_STUB_SIZE)
		return true;
	injector_close(injector);
	return fail(error, "it has no vDSO with room for the code that maps the cache");
}

void injector_close(Injector *injector)
{
	close(injector->memory_fd);
	*injector = (Injector){ 0 };
}

static bool write_stub(const Injector *injector, const uint8_t *stub, GError **error)
{
	return pwrite(injector->memory_fd, stub, SYSCALL_STUB_SIZE, injector->address) == SYSCALL_STUB_SIZE ||
	       fail_errno(error, "cannot write to its memory");
}

static StopKind run_to_next_stop(Tracee *tracee)
{
	tracee_resume(tracee, RESUME_TO_SYSCALL);
	return tracee_wait(tracee, INT64_MAX);
}

bool injector_call(Injector *injector, Tracee *tracee, const Syscall *call, int64_t *result, GError **error)
{
	bool is_entering = tracee->stop == STOP_SYSCALL_ENTRY;
	ThreadRegisters native = tracee->registers;
	if (is_entering)
		thread_take_back_syscall(&native);
	thread_forget_syscall(&native);

	ThreadRegisters calling = native;
	uint8_t stub[SYSCALL_STUB_SIZE];
	thread_prepare_syscall(&calling, call, injector->address, stub);
	if (!write_stub(injector, stub, error))
		return false;
	if (is_entering)
		thread_enter_syscall(&calling);
	tracee->registers = calling;
	bool done = (is_entering || run_to_next_stop(tracee) == STOP_SYSCALL_ENTRY) &&
	            run_to_next_stop(tracee) == STOP_SYSCALL_EXIT;
	*result = thread_syscall_result(&tracee->registers);
	tracee->registers = native;
	/* One from the cache may have been pending behind another stop. The original instruction will raise it again.
	 */
	if (tracee_has_fault(tracee))
		tracee->signal.si_signo = 0;

	/* The thread must be out of the stub before the stub goes. */
	if (tracee->stop != STOP_NONE) {
		tracee_store_registers(tracee);
		write_stub(injector, injector->original, NULL);
	}
	return done;
}

bool injector_insist(Injector *injector, Tracee *tracee, const Syscall *call)
{
	while (tracee->stop != STOP_NONE) {
		if (tracee->signal.si_signo) {
			tracee_interrupt(tracee);
			run_to_next_stop(tracee);
		} else if (tracee->stop != STOP_SYSCALL_ENTRY && tracee_was_interrupted(tracee)) {
			run_to_next_stop(tracee);
		} else {
			g_autoptr(GError) problem = NULL;
			int64_t result;
			if (injector_call(injector, tracee, call, &result, &problem) || problem)
				return !problem;
		}
	}
	return false;
}
