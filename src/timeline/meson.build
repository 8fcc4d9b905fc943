sources += files(
  'builder.c',
  'contexts.c',
  'estimate.c',
  'merge.c',
  'namesakes.c',
  'ownership.c',
  'places.c',
  'timeline.c',
  'waits.c',
)
