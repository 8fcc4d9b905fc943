sources += files(
  'calibration.c', 'calibration_store.c', 'counters.c', 'flight.c', 'marker_callers.c', 'marker_calls.c',
  'marker_code.c', 'marker_coverage.c', 'marker_files.c', 'marker_forecast.c', 'marker_hooks.c', 'marker_points.c',
  'marker_search.c', 'marker_survey.c', 'markers.c', 'recording.c', 'uprobes.c',
)
