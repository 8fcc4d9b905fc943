sources += files(
  'bottlenecks.c', 'bottlenecks_json.c', 'compare.c', 'edges.c', 'edges_json.c', 'executions.c', 'hot.c',
  'hot_annotation.c', 'hot_json.c', 'hot_words.c', 'html/executions.c', 'html/flame.c', 'html/latency.c', 'html/page.c',
  'html/report.c', 'html/source.c', 'html/strip.c', 'html/timeline.c', 'import.c', 'info.c', 'json.c', 'path.c',
  'path_json.c', 'readiness.c', 'screen.c', 'summary.c',
)
if get_option('latency')
  sources += files(
    'latency.c', 'latency_changes.c', 'latency_json.c',
  )
endif

subdir('html')
