sources += files(
  'address_set.c', 'conveyor.c', 'error.c', 'id_table.c', 'invoker.c', 'open_regular.c', 'output_file.c', 'text.c',
  'units.c',
)
