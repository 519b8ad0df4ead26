"""The shells' completion scripts. They list no verbs, so they stay valid after an upgrade."""

from postbox.errors import UsageError
from postbox.model.text import listed, one_line

# Installed scripts rely on `postbox __complete SHELL WORDS...`, so it must not change. It prints
# `words` or `files`, and then one line for each candidate: the word, a tab and a description.
_BASH = r"""# Completion for postbox in bash.
_postbox() {
    local kind word
    COMPREPLY=()
    {
        read -r kind
        while IFS= read -r word; do COMPREPLY+=("${word%%$'\t'*}"); done
    } < <(command postbox __complete bash "${COMP_LINE:0:COMP_POINT}" "$2" "${COMP_TYPE-}" \
        2>/dev/null)
    [[ $kind == files ]] || compopt +o default 2>/dev/null
    return 0
}
complete -o default -F _postbox postbox
"""
_ZSH = r"""#compdef postbox
_postbox() {
    local line
    local -a lines found shown
    lines=("${(@f)$(command postbox __complete zsh "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" \
        2>/dev/null)}")
    if [[ $lines[1] == files ]]; then
        [[ $PREFIX == --*=* ]] && compset -P 1 '*='
        _files
        return
    fi
    for line in "${(@)lines[2,-1]}"; do
        found+=("${line%%$'\t'*}")
        shown+=("${line/$'\t'/  }")
    done
    compadd -V postbox -l -d shown -a found
}
if [[ $funcstack[1] == _postbox && $zsh_eval_context[-1] == loadautofunc ]]; then
    _postbox "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
    compdef _postbox postbox
fi
"""
_FISH = r"""# Completion for postbox in fish.
function __postbox_complete
    set -l earlier (commandline -opc)
    set -l typed (commandline -ct)
    set -l word (string unescape -- "$typed")
    set -l lines (command postbox __complete fish $earlier[2..] "$word" 2>/dev/null)
    if test "$lines[1]" = files
        complete -C "__postbox_any_file $typed"
    else
        string join \n -- $lines[2..]
    end
end
complete -c postbox -e
complete -c postbox -f -k -a '(__postbox_complete)'
"""
_SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}
SHELLS = tuple(_SCRIPTS)


def script(shell: str) -> str:
    """Return a script that can be sourced, or saved in the shell's completions directory."""
    if shell not in _SCRIPTS:
        cause = f'there is no completion for "{one_line(shell, 40)}"'
        raise UsageError(cause, f"Use {listed(list(SHELLS), 'or')}.")
    return _SCRIPTS[shell]
