python = find_program('python3')
commands = [
  'bottlenecks', 'burst', 'compare', 'doctor', 'edges', 'executions', 'export', 'hot', 'import', 'info', 'path',
  'record', 'report', 'whatif',
]
if get_option('latency')
  commands += 'latency'
endif

foreach command : [''] + commands
  arguments = command == '' ? [] : [command]
  custom_target(
    input: 'manual_page.py',
    output: '-'.join(['whyslow'] + arguments) + '.1',
    command: [python, '@INPUT@', whyslow] + arguments,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endforeach

data = get_option('datadir')
install_data('whyslow.bash', rename: 'whyslow', install_dir: data / 'bash-completion/completions')
install_data('_whyslow', install_dir: data / 'zsh' / (get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'))
configure_file(
  input: 'whyslow@.service.in',
  output: 'whyslow@.service',
  configuration: {
    'bindir': get_option('prefix') / get_option('bindir'),
    'docdir': get_option('prefix') / data / 'doc/whyslow',
  },
  install_dir: get_option('prefix') / 'lib/systemd/system',
)
install_data('../README.md', install_dir: data / 'doc/whyslow')
install_subdir('../docs', install_dir: data / 'doc/whyslow')
