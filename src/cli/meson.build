sources += files(
  'calibrate.c',
  'command.c',
  'commands.c',
  'commands/bottlenecks.c',
  'commands/burst.c',
  'commands/compare.c',
  'commands/doctor.c',
  'commands/edges.c',
  'commands/executions.c',
  'commands/export.c',
  'commands/hot.c',
  'commands/import.c',
  'commands/info.c',
  'commands/path.c',
  'commands/record.c',
  'commands/report.c',
  'commands/whatif.c',
  'destination.c',
  'executions_input.c',
  'input.c',
  'launcher.c',
)
if get_option('latency')
  sources += files(
    'commands/latency.c',
  )
endif
