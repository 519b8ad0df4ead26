# shellcheck shell=dash
# A hook's line sources this file with its event as $1. It succeeds if the hook has nothing to do,
# and otherwise the line starts Python. Until then nothing is forked and stdin is not read.
# dash and bash 3.2 must both run it; the latter compares file times in whole seconds.

case $XDG_CACHE_HOME in
/*) postbox_cache=$XDG_CACHE_HOME/postbox ;;
*) postbox_cache=$HOME/.cache/postbox ;;
esac

# Another user's file must not be run, nor name the program to run.
postbox_is_own() {
    [ -O "$postbox_cache" ] && [ -O "$1" ]
}

# Whether nothing has changed or fallen due since shell_state.py wrote this event's state.
postbox_is_quiet() {
    case $1 in
    UserPromptSubmit) set -- prompt ;;
    PreToolUse) set -- edit ;;
    PostToolUse | PostToolUseFailure) set -- tool ;;
    Stop) set -- stop ;;
    *) return 1 ;;
    esac
    postbox_state=$postbox_cache/sessions/$CLAUDE_CODE_SESSION_ID.$1.sh
    postbox_for='' postbox_due='' postbox_activity='' postbox_now=$postbox_cache/sessions/now
    # Another client may have inherited the id of the Claude Code session that started it.
    [ -z "$POSTBOX_CLIENT" ] && postbox_is_own "$postbox_state" || return
    # shellcheck source=/dev/null
    command . "$postbox_state" || return
    [ "$postbox_for" = "$CLAUDE_PROJECT_DIR:$POSTBOX_DIR:$POSTBOX_SESSION" ] || return
    # Truncating a file reads the clock, which must not have been set back.
    true >"$postbox_now" && [ "$postbox_now" -ot "$postbox_due" ] || return
    [ ! "$postbox_now" -ot "$postbox_state" ] || return
    for postbox_path; do
        case $postbox_path in
        !*) [ ! -e "${postbox_path#!}" ] ;;
        *) [ -e "$postbox_path" ] && [ "$postbox_path" -ot "$postbox_state" ] ;;
        esac || return
    done
    [ -n "$postbox_activity" ] || return 0
    # Others can write in the mailbox, so a link there must not be followed.
    [ -f "$postbox_activity" ] && [ ! -h "$postbox_activity" ] && true >"$postbox_activity"
}

# Whether config/find.py may find settings for the folder $1; in doubt, yes. $2 is the ancestor
# to look at next, and $3 is set once a git worktree has led to its main checkout.
postbox_may_have_config() {
    while [ ! -e "$2/.postbox.toml" ] && [ ! -h "$2/.postbox.toml" ]; do
        postbox_git=''
        [ -f "$2/.git" ] && read -r _ postbox_git <"$2/.git"
        case $3$postbox_git in
        /*/.git/worktrees/*)
            postbox_git=${postbox_git%/.git/worktrees/*}${1#"$2"}
            postbox_may_have_config "$postbox_git" "$postbox_git" main && return
            ;;
        */.git/worktrees/*) return 0 ;;
        esac
        [ -n "$2" ] || return
        set -- "$1" "${2%/*}" "$3"
    done
}

# This follows `is_idle` in fast.py. A slash command is answered in any folder.
postbox_is_idle() {
    [ "$1" != UserPromptExpansion ] || return
    postbox_is_quiet "$1" && return
    [ -n "$POSTBOX_TASK" ] && [ "$1" != PreToolUse ] && return
    [ -z "$POSTBOX_DIR" ] && cd -P -- "${CLAUDE_PROJECT_DIR:-.}" >&2 || return
    set -- "$PWD"
    cd -- "$OLDPWD" && [ ! -e "$1/_briefs/.format" ] && ! postbox_may_have_config "$1" "$1"
}

# Prints the first Python that is new enough. Fails with 69 if it had to pass over Apple's stub,
# which would open a dialog. The last two names are where version managers keep their Pythons.
postbox_search() {
    IFS=: postbox_failure=1
    for postbox_name in python3 'python3.[1-9][0-9]' python3.9 \
        '../versions/*/bin/python3' '../installs/python/*/bin/python3'; do
        for postbox_folder in $PATH; do
            for postbox_path in "$postbox_folder"/$postbox_name; do
                # A relative folder would let one project supply the interpreter for all.
                if [ -n "${postbox_path%%/*}" ] || [ ! -x "$postbox_path" ]; then continue; fi
                if [ "$postbox_path" -ef /usr/bin/python3 ] && command -v xcode-select >&2; then
                    xcode-select -p >&2 || { postbox_failure=69 && continue; }
                fi
                "$postbox_path" -I -S -X utf8 -c \
                    'import sys; assert sys.version_info >= (3, 9); print(sys.executable)' && return
            done
        done
    done
    return "$postbox_failure"
}

# Sets $postbox_python. shell_state.py keeps its path, so the search is seldom needed.
postbox_find_python() {
    postbox_kept=$postbox_cache/python
    postbox_is_own "$postbox_kept" && read -r postbox_python <"$postbox_kept" &&
        [ -x "$postbox_python" ] || postbox_python=$(postbox_search </dev/null 2>/dev/null)
}

# Runs the plugin's own postbox for the event $1.
postbox_run() {
    postbox_find_python
    case $?:$1 in
    0:*) "$postbox_python" -I -S -X utf8 "$CLAUDE_PLUGIN_ROOT/bin/postbox" hook "$1" ;;
    69:SessionStart | 69:UserPromptExpansion)
        echo '{"systemMessage": "postbox: this needs Python. To get it: xcode-select --install"}' ;;
    69:*) true ;;
    *) return 1 ;;
    esac
    # 75 asks for a wake-up. Any other failure may be the interpreter's, so it is not kept.
    case $? in 0) return 0 ;; 75) return 75 ;; esac
    postbox_is_own "$postbox_kept" && true >"$postbox_kept"
    return 1
}

postbox_is_idle "$1" 2>/dev/null
