sources += files(
  'address_set.c',
  'conveyor.c',
  'error.c',
  'id_table.c',
  'text.c',
  'units.c',
)
