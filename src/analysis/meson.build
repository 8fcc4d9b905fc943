sources += files(
  'annotation.c', 'bottlenecks.c', 'bottlenecks_ledger.c', 'code_map.c', 'compare.c', 'compare_groups.c',
  'compare_statistics.c', 'contention.c', 'count_model.c', 'count_prediction.c', 'criticality.c', 'edge_loops.c',
  'edges.c', 'endings.c', 'executions.c', 'executions_filter.c', 'executions_markers.c', 'executions_spread.c',
  'executions_trees.c', 'hang.c', 'hot.c', 'hot_tables.c', 'instruction_counts.c', 'interpreters.c', 'loop_paths.c',
  'parallelism.c',
  'path.c', 'path_blame.c', 'path_causes.c', 'path_disk.c', 'path_keys.c', 'path_overview.c', 'path_route.c',
  'rollup.c', 'skid.c', 'skid_evidence.c', 'skid_sources.c', 'skid_weights.c', 'standing.c', 'tally.c', 'trust.c',
  'weights.c',
)
if get_option('latency')
  sources += files(
    'inference.c', 'inference_function.c', 'inference_order.c', 'inference_passages.c', 'inference_stacks.c',
    'inference_step.c', 'latency.c', 'latency_changes.c', 'latency_contexts.c', 'latency_histogram.c',
    'latency_paths.c', 'latency_variation.c',
  )
endif
