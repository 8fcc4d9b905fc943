sources += files(
  'bottlenecks.c',
  'caveats.c',
  'contention.c',
  'cpu.c',
  'executions.c',
  'executions_words.c',
  'hang.c',
  'path.c',
  'path_words.c',
  'phrases.c',
  'summary.c',
)
if get_option('latency')
  sources += files(
    'latency.c',
  )
endif
