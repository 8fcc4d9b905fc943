sources += files(
  'builder.c',
  'contexts.c',
  'estimate.c',
  'merge.c',
  'ownership.c',
  'places.c',
  'timeline.c',
  'waits.c',
)
