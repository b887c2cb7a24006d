/**
 * Each script hands the words typed so far to `canteen completion SHELL --word=...`. The first line of the answer is
 * `words`, `files` or `folders`, and each later one is a word, a tab and its description.
 */
export const SCRIPTS: Record<string, string> = {
  bash: `_canteen() {
  local kind word _ typed=("\${COMP_WORDS[@]:1:COMP_CWORD}")
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\\t' read -r word _; do
      printf -v word %q "$word"
      COMPREPLY+=("$word")
    done
  } < <("\${1/#\\~/$HOME}" completion bash "\${typed[@]/#/--word=}" 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _canteen canteen`,

  zsh: `#compdef canteen
_canteen() {
  local -a typed answer found
  typed=("\${(@Q)words[2,CURRENT]}")
  answer=("\${(@f)$(\${~words[1]} completion zsh "\${(@)typed/#/--word=}" 2>/dev/null)}")
  compset -P '--[^=]#='
  case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    *)
      found=(\${\${\${answer[2,-1]//:/\\\\:}/$'\\t'/:}%:})
      _describe canteen found
      ;;
  esac
}
if [[ $funcstack[1] == _canteen ]]; then _canteen "$@"; else compdef _canteen canteen; fi`,

  fish: `function __canteen_complete
  set -l typed (commandline -opc)
  set -l current (commandline -ct)
  set -l program (string replace -r '^~' $HOME -- $typed[1])
  set -e typed[1]
  set -l answer ($program completion fish --word=$typed --word="$current" 2>/dev/null)
  set -l option (string match -r -- '^--[^=]*=' "$current")
  switch "$answer[1]"
    case files
      __fish_complete_path "$current"
    case folders
      __fish_complete_directories "$current"
    case words
      set -e answer[1]
      string join \\n -- "$option"$answer
  end
end
complete -c canteen -f -a '(__canteen_complete)'`,
};
