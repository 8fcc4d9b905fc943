sources += files(
  'chunks.c',
  'code.c',
  'copier.c',
  'counter_names.c',
  'definitions.c',
  'edges.c',
  'reader.c',
  'trace.c',
  'writer.c',
)
