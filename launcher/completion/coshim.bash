# Bash completion for coshim(1).

# Fills COMPREPLY from compgen's arguments, for the caller's $current.
_coshim_offer() { mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current"); }

_coshim_offer_files() {
  compopt -o filenames 2>/dev/null
  _coshim_offer "$1"
}

# Completes an option, its value, the program or the program's own arguments, from word $1 on.
# $2 has the command's own options.
_coshim_run() {
  local i option='' options_ended=''
  for ((i = $1; i < COMP_CWORD; i++)); do
    case $options_ended$option:${COMP_WORDS[i]} in
      --?*:=) ;;
      --?*:*) option= ;;
      :--) options_ended=yes ;;
      :--loops | :--overlap | :--stats | :--log | :--load | :--count | :--rounds) option=${COMP_WORDS[i]} ;;
      :=) option=--switch ;;
      :-*) ;;
      *)
        # bash-completion, where it is loaded, knows the program's own arguments.
        if declare -F _command_offset >/dev/null; then _command_offset "$i"; else _coshim_offer_files -f; fi
        return
        ;;
    esac
  done
  [[ $current != = ]] || current=
  case $options_ended$option:$current in
    --loops:*) _coshim_offer -W auto ;;
    --overlap:*) _coshim_offer -W 'auto always never' ;;
    --stats:*) _coshim_offer_files -f ;;
    --log:*)
      _coshim_offer -W syslog
      _coshim_offer_files -f
      ;;
    --count:* | --rounds:*) ;;
    --switch:*) _coshim_offer -W 'yes no' ;;
    :-*)
      _coshim_offer -W '--loops --pin --no-pin --overlap --stats --log --verbose --no-verbose
        --children --no-children --help --version'" ${2-}"
      ;;
    *) _coshim_offer_files -c ;;
  esac
}

# Completes the given options, or a process id.
_coshim_inspect() {
  if [[ ${COMP_WORDS[*]:0:COMP_CWORD} =~ --sort( =)?$ ]]; then
    [[ $current != = ]] || current=
    _coshim_offer -W 'cpu id name state for'
  elif [[ ${COMP_WORDS[*]:0:COMP_CWORD} =~ --(interval|count|seconds)( =)?$ ]]; then
    return 1
  elif [[ $current == -* ]]; then
    _coshim_offer -W "$* --help"
  else
    local processes=(/proc/[0-9]*)
    _coshim_offer -W "${processes[*]#/proc/}"
  fi
}

_coshim() {
  local current=${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _coshim_offer -W 'run check compare list ps stacks stats top'
    [[ -z $current ]] || _coshim_run 1
    return
  fi
  case ${COMP_WORDS[1]} in
    run) _coshim_run 2 ;;
    check) _coshim_inspect --json --seconds && _coshim_offer_files -c ;;
    compare) _coshim_run 2 '--json --load --count --rounds' ;;
    list) _coshim_offer -W '--json --prometheus --help' ;;
    ps) _coshim_inspect --json --tree --sort ;;
    stacks)
      _coshim_inspect --json --folded
      _coshim_offer_files -f
      ;;
    stats) _coshim_inspect --json --prometheus --tree ;;
    top) _coshim_inspect --tree --sort --interval --count ;;
    *) _coshim_run 1 ;;
  esac
}

complete -F _coshim coshim
