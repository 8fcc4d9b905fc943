sources += files(
  'builder.c', 'contexts.c', 'estimate.c', 'ownership.c', 'places.c', 'timeline.c', 'waits.c',
)
