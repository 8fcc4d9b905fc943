sources += files(
  'bottlenecks.c', 'burst.c', 'calibrate.c', 'command.c', 'commands.c', 'compare.c', 'destination.c', 'doctor.c',
  'edges.c', 'executions.c', 'executions_input.c', 'export.c', 'hot.c', 'import.c', 'info.c', 'input.c',
  'launcher.c', 'path.c', 'record.c', 'report.c',
)
if get_option('latency')
  sources += files(
    'latency.c',
  )
endif
