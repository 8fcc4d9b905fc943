sources += files(
  'calibration_loops.c', 'flow.c', 'idioms.c', 'jump_tables.c', 'model.c', 'operand.c', 'probe_places.c',
  'registers.c', 'stack_scan.c', 'syscall_names.c', 'translator/code_cache.c', 'translator/emit.c',
  'translator/instruction.c', 'translator/routines.c', 'translator/thread_state.c', 'translator/translate.c',
)
