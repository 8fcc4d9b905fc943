sources += files(
  'x86_64/atomics.c',
  'x86_64/calibration_loops.c',
  'x86_64/extent.c',
  'x86_64/flow.c',
  'x86_64/idioms.c',
  'x86_64/instruction.c',
  'x86_64/jump_tables.c',
  'x86_64/model.c',
  'x86_64/operand.c',
  'x86_64/probe_places.c',
  'x86_64/registers.c',
  'x86_64/stack_scan.c',
)
