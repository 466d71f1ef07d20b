# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for vunwind.  Commands and options come from its --help.

# Print "OPTION VALUE" for each spelling of each option in the help on stdin.
_vunwind_options()
{
	awk -F '  +' '/^  (    )?-/ {
		n = split($2, word, /,? /)
		for (i = 1; i <= n; i++)
			if (word[i] ~ /^-/)
				print word[i], word[n] ~ /^-/ ? "" : word[n]
	}'
}

# Offer what compgen makes of these arguments.
_vunwind_offer()
{
	case $1 in -[dfc]) compopt -o filenames 2>/dev/null ;; esac
	mapfile -t COMPREPLY < <(compgen "$@")
}

# Complete the word $2, which is a value of the kind $1.
_vunwind_value()
{
	local tasks=()

	case $1 in
	PID*) tasks=(/proc/[0-9]*) ;;
	TID*) tasks=(/proc/[0-9]*/task/[0-9]*) ;;
	DIR*) _vunwind_offer -d -- "$2" ;;
	FILE* | OLD) _vunwind_offer -f -- "$2" ;;
	COMMAND*) _vunwind_offer -c -- "$2" ;;
	esac
	if [ ${#tasks[@]} -gt 0 ]; then
		_vunwind_offer -P "${2%"${2##*,}"}" -W "${tasks[*]##*/}" -- "${2##*,}"
	fi
}

_vunwind()
{
	local program=${1/#\~\//$HOME/} word=$2 help option value i ended=
	local -A takes=([--help]='')

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && ${COMP_WORDS[1]} == help ]]; then
		help=$("$program" --help 2>/dev/null) || return 0
		if [[ $word == -* ]]; then
			value=$(_vunwind_options <<<"$help" | grep -e ^--)
		else
			value=$(awk '/^  [a-z]+  / { print $1 }' <<<"$help")
		fi
		_vunwind_offer -W "$value" -- "$word"
		return 0
	fi

	help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null) || return 0
	while read -r option value; do
		takes[$option]=$value
	done < <(_vunwind_options <<<"$help")

	for ((i = 2; i < COMP_CWORD; i++)); do
		option=${COMP_WORDS[i]}
		# Bash also ends a word at = and :, as in --event=sched:sched_switch.
		if [[ $option == [=:] ]]; then
			((++i < COMP_CWORD)) || return 0
		elif [[ $ended || $option != -* ]]; then
			[[ ${help%%$'\n'*} != *PID... ]] || continue
			# These are the arguments of a command, or more files.
			_vunwind_offer -f -- "$word"
			return 0
		elif [[ $option == -- ]]; then
			ended=yes
		elif [[ ${takes[$option]-} ]]; then
			[[ ${COMP_WORDS[i + 1]} != = ]] || ((++i))
			if ((++i >= COMP_CWORD)); then
				_vunwind_value "${takes[$option]}" "$word"
				return 0
			fi
		fi
	done

	if [[ ! $ended && $word == -* ]]; then
		_vunwind_offer -W "$(printf '%s\n' "${!takes[@]}" | grep -e ^--)" -- "$word"
	elif [[ ${help%%$'\n'*} =~ \ (COMMAND|FILE|PID)\.\.\.|\ (PID)$ ]]; then
		_vunwind_value "${BASH_REMATCH[1]}${BASH_REMATCH[2]}" "$word"
	fi
	return 0
}

complete -F _vunwind vunwind
