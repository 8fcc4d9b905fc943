sources += files(
  'html/executions.c',
  'html/flame.c',
  'html/latency.c',
  'html/page.c',
  'html/report.c',
  'html/source.c',
  'html/strip.c',
  'html/timeline.c',
  'json/bottlenecks.c',
  'json/edges.c',
  'json/hot.c',
  'json/json.c',
  'json/path.c',
  'text/bottlenecks.c',
  'text/compare.c',
  'text/edges.c',
  'text/executions.c',
  'text/hot.c',
  'text/hot_annotation.c',
  'text/import.c',
  'text/info.c',
  'text/path.c',
  'text/readiness.c',
  'text/screen.c',
  'text/summary.c',
  'words/hot.c',
)
if get_option('latency')
  sources += files(
    'json/latency.c',
    'text/latency.c',
    'text/latency_changes.c',
  )
endif

subdir('html')
