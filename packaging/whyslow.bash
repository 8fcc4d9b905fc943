# shellcheck shell=bash
# Completes from whyslow's own help text.

_whyslow() {
	local current=${COMP_WORDS[COMP_CWORD]} program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} words index
	for ((index = 1; index < COMP_CWORD; index++)); do
		if [ "${COMP_WORDS[index]}" = -- ]; then
			((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
			return
		fi
	done

	[[ $command != -* ]] || command=record
	case ${COMP_WORDS[COMP_CWORD - 1]} in
	--format) words="folded pprof chrome llvm-sample bolt" ;;
	--weight) words="wall cpu wait criticality" ;;
	--timer) words="auto cpu thread" ;;
	-p | --pid) words=$(cd /proc && echo [0-9]*) ;;
	*)
		if [[ $current == -* ]]; then
			words=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  .\{3\} \(--[a-z-]*\).*/\1/p')
			((COMP_CWORD > 1)) || words+=" --version"
		elif ((COMP_CWORD == 1)) || [ "$command" = help ]; then
			words=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p')
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$current")
}

complete -o default -F _whyslow whyslow
