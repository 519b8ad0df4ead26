"""The table of verbs, from which the parser, the help and the slash commands are made."""

from __future__ import annotations

from postbox.config.clients import CLIENTS, OTHER_CLIENTS
from postbox.verbs.spec import Operand, Option, Verb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.tasks.sending import SendOptions

# An Option whose type mypy does not see, so that it can be a value of `_SEND_FLAGS`.
_flag: Any = Option

COMMON = (
    Option("dir", "PATH", "the mailbox; overrides $POSTBOX_DIR and .postbox.toml"),
    Option("tenant", "NAME", "act as this tenant, and see only its work"),
    Option("json", "", "print JSON (most verbs do when piped)"),
    Option("help", "", "print this"),
)

_ID = Operand("ID", "task_id")
_ID_FLAG = Option("id", "ID", "the same as ID", into="task_id")
_TEXT = Operand("TEXT", "text", required=False)
_FILE = Option("body-file", "FILE", "read TEXT from a file, or from stdin if FILE is -")
_SESSION = _flag("session", "NAME", "who is acting (default: the client's session, or the folder)")
_TTL = Option("ttl", "DURATION", "how long the lease lasts, such as 30m (default: lease_ttl)")
_TIMEOUT = Option("timeout", "DURATION", "give up waiting after this long, with exit 7")
_IDENTITIES = Option("identities", "A,B", "act for these addresses", also="identity", many=True)
_ATTACH = _flag("attach", "FILE", "attach a copy of this file; at most 25 MiB in all", many=True)
_NO_DEDUPE = _flag("no-dedupe", "", "send it even if it repeats an open one from the last day")
_AS = Option("source", "ADDRESS", "act as this address (default: your own)")
_GROUP = Option("group", "NAME", "every task in this group, in place of ID")
_ANSWER = Option("wait", "", "wait for the first reply or acknowledgement, and print it")
_REVISION = Option("revision", "TOKEN", "refuse unless the task is at this revision (show --json)")
_SOME_ID = Operand("ID", "task_id", required=False)
_MAILBOX = Option("mailbox", "PATH", "the mailbox directory (default: _briefs)")
_CLIENT_NAMES = ", ".join(client.name for client in CLIENTS)
_OTHER_TOOLS = "agent-mailbox, agent-maildir or nestwork"

# Typed as SendOptions, so that mypy demands a flag for each option and an option for each flag.
_SEND_FLAGS: SendOptions = {
    "subject": _flag("subject", "TEXT", "one line about it (default: the first line of TEXT)"),
    "priority": _flag("priority", "LEVEL", "low, normal or high"),
    "after": _flag("after", "ID|GROUP", "not claimable until that work is done", many=True),
    "not_before": _flag("not-before", "TIME", "not claimable until then: 30m, or 2030-01-31T09:00"),
    "due": _flag("due", "TIME", "notify you if it is unfinished at this time"),
    "supersedes": _flag("supersedes", "ID", "withdraw that task, and take its place", many=True),
    "key": _flag("key", "KEY", "a second send with the same key sends nothing"),
    "group": _flag("group", "NAME", "add it to the group of this name"),
    "review": _flag("review", "", "its report waits for you to accept or reject it"),
    "attach": _ATTACH,
    "dedupe": _NO_DEDUPE,
    "force": _flag("force", "", "send even if TARGET looks like a typo for a known name"),
    "type": _flag("type", "TYPE", "your own label for the kind of task (default: brief)"),
    "source": _flag("source", "ADDRESS", "where the outcome returns to (default: this folder)"),
    "session": _SESSION,
}

_HAND_OFF = (
    Verb(
        "send",
        "Queue a task for another folder, or one each for several. Outcomes come back to you.",
        "postbox.verbs.sending:send",
        'postbox send api "Add GET /health; done when curl shows the build hash"',
        (Operand("TARGET[,TARGET...]", "target"), _TEXT),
        (
            *_SEND_FLAGS.values(),  # type: ignore[arg-type]
            Option("wait", "", "wait for the outcome, or a question, and print it"),
            _TIMEOUT,
            Option("quiet", "", "print only the id"),
            _FILE,
            Option("target", "TARGET", "the same as TARGET"),
            Option("body", "TEXT", "the same as TEXT", into="text"),
        ),
    ),
    Verb(
        "plan",
        "Send a Markdown checklist as a group of tasks. A dry run until --apply.",
        "postbox.verbs.planning:plan",
        "postbox plan checkout.md --to api --apply",
        (Operand("FILE", "file"),),
        (
            Option("to", "TARGET", "for the items with no @name, and no heading that is a name"),
            Option("group", "NAME", "what to call the group (default: the file's name)"),
            Option("parallel", "", "order the items only by (after T1), and not as in the file"),
            Option("review", "", "each report waits for you to accept or reject it"),
            Option("apply", "", "send what is new, and update what still waits"),
            Option("tick", "", "tick the items in FILE whose tasks are done"),
            _SESSION,
        ),
    ),
    Verb(
        "inbox",
        "List messages and tasks for you, outcomes of what you sent, and what you hold.",
        "postbox.verbs.inbox:inbox",
        "postbox inbox --format json",
        (),
        (
            Option("format", "FORMAT", "human (the default), json, or pointer (a short count)"),
            _IDENTITIES,
            Option("cwd", "PATH", "list the tasks whose target is a glob for this folder"),
            Option("as-source", "ADDRESS", "list every outcome of what this address sent"),
            _AS,
            Option("session", "NAME", "leave out what this session was shown"),
            Option("mark-processed", "", "record what is listed as shown to the session"),
        ),
        json_when_piped=False,
    ),
    Verb(
        "claim",
        "Take a task, and print it with its blockers' outcomes.",
        "postbox.verbs.claims:claim",
        "postbox claim --next --ttl 2h",
        (_SOME_ID,),
        (
            Option("next", "", "take the most urgent task for you, and of those the oldest"),
            _TTL,
            Option("wait", "", "with --next, wait until there is one"),
            _TIMEOUT,
            Option("force", "", "take a task that is addressed to someone else"),
            Option(
                "take-over", "", "take it from its holder or from dead/; a worker's run is stopped"
            ),
            _IDENTITIES,
            _ID_FLAG,
            _SESSION,
        ),
    ),
    Verb(
        "report",
        "Finish a task that you hold. The outcome returns to its sender.",
        "postbox.verbs.claims:report",
        'postbox report 7c1e9a04 "Added on branch health; the JSON key is build"',
        (_ID, _TEXT),
        (
            Option("outcome", "TEXT", "the same as TEXT", into="text"),
            _ATTACH,
            _FILE,
            _ID_FLAG,
            _SESSION,
        ),
    ),
)
_FOLLOW = (
    Verb(
        "status",
        "Show what needs you, then the queue, or what came of each task in a group.",
        "postbox.cli.status:status",
        "postbox status",
        (Operand("GROUP", "group", required=False),),
        (
            Option("watch", "", "keep it up to date; piped, a line of JSON at each change"),
            Option("line", "", "print one short line, for a status bar or a prompt"),
            Option("markdown", "", "print GROUP's summary for a pull request or a chat"),
            Option("notify", "", "watch, and put what is new for you on the desktop"),
            _SESSION,
        ),
    ),
    Verb(
        "show",
        "Print a task or a message with its whole thread. It claims nothing.",
        "postbox.verbs.showing:show",
        "postbox show 7c1e9a04",
        (_ID,),
        (
            Option("output", "", "print what a worker's runs of the task printed"),
            Option("follow", "", "the same, and go on until the task neither waits nor runs"),
            Option("diff", "", "print the task's change to the code"),
            _SESSION,
        ),
    ),
    Verb(
        "wait",
        "Wait for outcomes or replies; with no ID or group, for anything new.",
        "postbox.verbs.waiting:wait",
        "postbox wait 7c1e9a04 52d0b6f3 --timeout 30m",
        (Operand("ID", "task_ids", required=False, many=True),),
        (
            Option("group", "NAME", "wait until this group has ended, or cannot go on", many=True),
            _AS,
            Option("all", "", "until every one has ended (the default)"),
            Option("any", "", "until the first has ended"),
            _TIMEOUT,
            _SESSION,
        ),
    ),
    Verb(
        "search",
        "Find the tasks and messages that contain all these words, in the archive too.",
        "postbox.verbs.searching:search",
        "postbox search login page --to web --since 7d",
        (Operand("TEXT", "words", required=False, many=True),),
        (
            Option("from", "ADDRESS", "only what this address sent", into="source"),
            Option("to", "ADDRESS", "only what was sent to this address", into="target"),
            Option("state", "STATE", "ready, claimed, review, done, dead or message"),
            Option("since", "TIME", "sent at or after this time: 2h (ago), or 2030-01-31"),
            Option("until", "TIME", "sent at or before this time"),
        ),
    ),
    Verb(
        "log",
        "Print the audit trail, or only the events for one id.",
        "postbox.verbs.trail:log",
        "postbox log --follow",
        (Operand("ID", "item_id", required=False),),
        (Option("follow", "", "go on printing events as they happen; piped, as JSON lines"),),
    ),
)
_HOLDING = (
    Verb(
        "note",
        "Record your progress for the next holder, or add a note to a waiting task.",
        "postbox.verbs.claims:note",
        'postbox note 7c1e9a04 "About to run the migration" --kind intent',
        (_ID, _TEXT),
        (Option("kind", "KIND", "intent, progress (the default) or outcome"), _FILE, _SESSION),
    ),
    Verb(
        "renew",
        "Keep a task for longer.",
        "postbox.verbs.claims:renew",
        "postbox renew 7c1e9a04 --ttl 30m",
        (_ID,),
        (Option("ttl", "DURATION", "how long from now (default: as claimed)"), _SESSION),
    ),
    Verb(
        "release",
        "Give a task back. No attempt is counted.",
        "postbox.verbs.claims:release",
        'postbox release 7c1e9a04 "The schema is done; the backfill is left"',
        (_ID, _TEXT),
        (_FILE, _SESSION),
    ),
    Verb(
        "fail",
        "Give a task up, and tell its sender why.",
        "postbox.verbs.claims:fail",
        'postbox fail 7c1e9a04 "The staging database is gone"',
        (_ID, _TEXT),
        (Option("retry", "", "count an attempt and queue it again"), _FILE, _SESSION),
    ),
)
_STEER = (
    Verb(
        "edit",
        "Change a waiting task. At a terminal, with no change given, it opens $EDITOR.",
        "postbox.cli.editor:edit",
        'postbox edit 7c1e9a04 "Add GET /healthz" --priority high',
        (_ID, _TEXT),
        (
            Option("subject", "TEXT", "one line about it; empty for the first line of its text"),
            Option("priority", "LEVEL", "low, normal or high"),
            Option("after", "ID|GROUP", "all the work that it waits for, or none", many=True),
            Option("not-before", "TIME", "not claimable until then, or none"),
            Option("due", "TIME", "notify its sender if it is unfinished then, or none"),
            _REVISION,
            _FILE,
            _SESSION,
        ),
    ),
    Verb(
        "cancel",
        "Withdraw a task, and tell whoever holds it.",
        "postbox.verbs.steering:cancel",
        'postbox cancel 7c1e9a04 "No longer needed"',
        (_SOME_ID, _TEXT),
        (_GROUP, _FILE, _SESSION),
    ),
    Verb(
        "retry",
        "Queue a dead task again.",
        "postbox.verbs.steering:retry",
        "postbox retry 7c1e9a04",
        (_SOME_ID,),
        (_GROUP, _SESSION),
    ),
    Verb(
        "review",
        "Accept reported work, or return it to its worker with your feedback.",
        "postbox.verbs.lanes:review",
        'postbox review reject 7c1e9a04 "It answers 200 even when the database is down"',
        (Operand("accept|reject", "action"), _ID, _TEXT),
        (Option("force", "", "judge a task that someone else sent"), _REVISION, _FILE, _SESSION),
    ),
    Verb(
        "move",
        "Move a task to the lane before or after its own, or reassign it. Its assignee is told.",
        "postbox.verbs.lanes:move",
        "postbox move 7c1e9a04 doing --to web",
        (_ID, Operand("todo|doing|review|done", "lane", required=False)),
        (
            Option("to", "TARGET", "reassign it to this address"),
            Option("force", "", "skip a lane, start a blocked task, or judge someone else's"),
            _REVISION,
            _SESSION,
        ),
    ),
)
_TALK = (
    Verb(
        "tell",
        "Send a message to names, a '#topic', a @role or all.",
        "postbox.verbs.talking:tell",
        "postbox tell '#deploy' 'Stop merging until 15:00'",
        (Operand("TO[,TO...]", "to", hint="A shell drops an unquoted #topic, so quote it."), _TEXT),
        (
            Option("subject", "TEXT", "one line about it (default: the first line of TEXT)"),
            _ATTACH,
            _ANSWER,
            _TIMEOUT,
            _NO_DEDUPE,
            Option("force", "", "send even if a name looks like a typo for a known one"),
            _FILE,
            _AS,
            _SESSION,
        ),
    ),
    Verb(
        "reply",
        "Answer a message, or write to a task's other party, in its thread.",
        "postbox.verbs.talking:reply",
        'postbox reply 7c1e9a04 "Which port should it use?" --wait --timeout 10m',
        (Operand("ID", "item_id"), _TEXT),
        (_ATTACH, _ANSWER, _TIMEOUT, _FILE, _AS, _SESSION),
    ),
    Verb(
        "ack",
        "Take messages out of your inbox. Their senders can see that.",
        "postbox.verbs.talking:ack",
        "postbox ack 7c1e9a04 52d0b6f3",
        (Operand("ID", "message_ids", required=False, many=True),),
        (
            Option("all", "", "every message in your inbox"),
            Option("status", "TEXT", "a word or a line for the sender, such as declined"),
            _AS,
            _SESSION,
        ),
    ),
    Verb(
        "who",
        "List who is here, when each was last seen, and what each holds.",
        "postbox.verbs.presence:who",
        "postbox who --me",
        (),
        (Option("me", "", "say who you are, and where that came from"), _SESSION),
    ),
    Verb(
        "register",
        "Describe yourself, or take a name. Sessions register by themselves.",
        "postbox.verbs.presence:register",
        'postbox register reviewer --description "Reviews pull requests"',
        (Operand("NAME", "name", required=False),),
        (
            Option("description", "TEXT", "one line that others see in postbox who"),
            Option("harness", "NAME", "what you run in, such as codex"),
            Option("remove", "", "forget the name; its tasks and messages are kept"),
            _SESSION,
        ),
    ),
    Verb(
        "topic",
        "Join, leave or list topics. In a pattern, * is any text.",
        "postbox.verbs.talking:topic",
        "postbox topic join 'build.*'",
        (Operand("join|leave|list", "action"), Operand("PATTERN", "pattern", required=False)),
        (_AS, _SESSION),
    ),
    Verb(
        "lock",
        "Hold a named lease or a role (default: orchestrator), or reserve paths.",
        "postbox.verbs.locking:lock",
        "postbox lock acquire --path 'src/billing/**' --ttl 30m",
        (Operand("acquire|renew|release|list", "action"), Operand("NAME", "name", required=False)),
        (
            Option("path", "GLOB", "reserve these files; others are warned on editing", many=True),
            Option("ttl", "DURATION", "how long, or forever (default: while your session works)"),
            Option("fleet", "", "hold it across every site on the NATS link"),
            Option("wait", "", "wait until it is free"),
            _TIMEOUT,
            _AS,
            _SESSION,
        ),
    ),
)
_UNATTENDED = (
    Verb(
        "work",
        "Have a coding agent or a command do each task, with no window open.",
        "postbox.work.handler:work",
        "postbox work --client claude --budget 20 -- --model sonnet",
        (Operand("-- CMD", "command", required=False, many=True),),
        (
            Option("client", "NAME", f"{_CLIENT_NAMES} (CMD is more flags for it), or acp"),
            Option("worktree", "", "give each task a git worktree and a branch of its own"),
            Option("setup", "CMD", "a shell command that prepares a worktree"),
            Option("check", "CMD", "a shell command that must exit 0, or the task goes back"),
            Option("check-timeout", "DURATION", "the limit for a check or a set-up (default: 30m)"),
            Option("land", "BRANCH", "put each task's change on this branch; implies --worktree"),
            Option("push", "REMOTE", "land on this remote's branch"),
            Option("concurrency", "N", "how many tasks at once (default: 1)"),
            Option("timeout", "DURATION", "stop a run that takes longer, and count an attempt"),
            Option("stall", "DURATION", "likewise for a silent one, or off (with --client: 30m)"),
            Option(
                "leftovers", "end|keep", "what a run leaves running (--client, --worktree: end)"
            ),
            Option("budget", "USD", "start no run once this is spent; USD/day is per 24 hours"),
            Option("once", "", "exit when no task is ready"),
            Option("until", "GROUP", "exit when this group has ended, or cannot go on"),
            Option("per-hour", "N", "start at most this many tasks in any hour"),
            Option("breaker", "N", "pause after this many failures in a row (default: 5)"),
            Option("backoff", "DURATION", "the first delay or pause; it doubles (default: 30s)"),
            Option("ttl", "DURATION", "how soon a killed worker's task is free (default: 2m)"),
            _IDENTITIES,
            Option("print-unit", "", "print a systemd or launchd unit that runs this worker"),
        ),
    ),
    Verb(
        "pause",
        "Stop workers and woken sessions from taking tasks: those for one address, or all.",
        "postbox.verbs.pausing:pause",
        "postbox pause api",
        (Operand("TARGET", "target", required=False),),
        (Option("now", "", "also stop the running work, and give its tasks back"), _SESSION),
    ),
    Verb(
        "resume",
        "End a pause: that of one address, or all.",
        "postbox.verbs.pausing:resume",
        "postbox resume api",
        (Operand("TARGET", "target", required=False),),
        (_SESSION,),
    ),
    Verb(
        "schedule",
        "Send a task later, or again and again; or list or remove schedules.",
        "postbox.verbs.scheduling:schedule",
        'postbox schedule add api "Update the dependencies" --cron "0 7 * * mon"',
        (
            Operand("add|list|remove", "action"),
            Operand("TARGET|ID", "which", required=False),
            _TEXT,
        ),
        (
            Option("cron", "EXPR", "minute, hour, day, month and weekday, in quotes"),
            Option("at", "TIME", "send it once, at this time: 30m, or 2030-01-31T09:00"),
            Option("zone", "ZONE", "such as Europe/Berlin or +05:30 (default: this machine's)"),
            Option("skip-if-waiting", "", "add no occurrence while the last is still unclaimed"),
            Option("subject", "TEXT", "one line about it (default: the first line of TEXT)"),
            Option("priority", "LEVEL", "low, normal or high"),
            Option("force", "", "add it even if TARGET looks like a typo for a known name"),
            _FILE,
            Option("source", "ADDRESS", "where the outcomes return to (default: this folder)"),
            _SESSION,
        ),
    ),
    Verb(
        "agent",
        "Run the agents and workers in a roster: all of them, or those named.",
        "postbox.agents.handler:agent",
        "postbox agent run --roster agents.toml",
        (Operand("run", "action"), Operand("NAME", "names", required=False, many=True)),
        (
            Option("roster", "FILE", "an agents.toml (default: your own for this mailbox)"),
            Option("once", "", "exit when no task is ready"),
            Option("print-unit", "", "print a systemd or launchd unit that runs this roster"),
        ),
    ),
)
_CONNECT = (
    Verb(
        "board",
        "See and steer all the work in a browser.",
        "postbox.board.handler:board",
        "postbox board --open",
        (),
        (
            Option("port", "PORT", "listen on this port of 127.0.0.1; 0 takes any free one"),
            Option("open", "", "open it in your browser", into="open_browser"),
            Option("roster", "FILE", "the agents.toml to show (default: your own)"),
            Option("edit-agents", "", "let the page edit the roster, which can run commands"),
        ),
        json_when_piped=False,
        needs="web",
    ),
    Verb(
        "mcp",
        "Serve the verbs as MCP tools, on stdin and stdout.",
        "postbox.mcp.handler:serve",
        "postbox mcp --http 8765",
        (),
        (
            Option("http", "PORT", "listen on 127.0.0.1 instead, behind a token; 0 takes any port"),
            Option("name", "NAME", "give the client this address, beside its folder's"),
        ),
        json_when_piped=False,
        needs="mcp",
    ),
    Verb(
        "link",
        "Connect the mailbox to other machines, email or a webhook, and tend its links.",
        "postbox.verbs.linking:link",
        "postbox link add webhook http://127.0.0.1:8080/postbox --name ci",
        (
            Operand("add|invite|join|list|remove|sync|verify|log", "action"),
            Operand("KIND|NAME|INVITATION", "which", required=False),
            Operand("URL", "url", required=False),
        ),
        (
            Option("name", "NAME", "add, invite, join: what to call it (default: its kind)"),
            Option("site", "NAME", "add, invite, join: this site's name (default: host name)"),
            Option("ttl", "DURATION", "invite: how long it can be used (default: 1d; at most 7d)"),
            Option("trust-others", "", "invite, join: also trust the sites that the other trusts"),
            Option("watch", "", "sync: keep syncing until interrupted"),
            Option("print-unit", "", "sync --watch: print a systemd or launchd unit that runs it"),
            Option(
                "resend", "ID,ID", "sync: send these undelivered mails again, or all", many=True
            ),
            Option("this-copy", "", "sync: be the site here, and stop any other copy of it"),
            Option("trust", "SITE=KEY", "verify: trust this site's key; SITE= revokes", many=True),
            Option("trust-via", "SITE", "verify: also trust the sites that this one trusts"),
            Option("no-trust-via", "SITE", "verify: withdraw all trust that came by way of it"),
            Option("limit", "N", "log: how many of the latest items to show (default: 50)"),
            Option("creds", "FILE", "nats: a .creds file, or a user's NKey seed"),
            Option("tls-ca", "FILE", "nats, mail: the CA that signed the server's certificate"),
            Option("tls-cert", "FILE", "nats: this site's certificate, if the server asks for one"),
            Option("tls-key", "FILE", "nats: its key, if that is in another file"),
            Option("tls-first", "", "nats: begin with TLS, for a server with handshake_first"),
            Option("to", "A,B", "webhook: only their events; mail: agents that get it", many=True),
            Option("event", "A,B", "webhook: only these events, such as send,report", many=True),
            Option("style", "STYLE", "webhook: sign as standard (default), github, slack or hex"),
            Option(
                "secret-file",
                "FILE",
                "a webhook's secret (default: a new one) or a mail password; - is stdin",
            ),
            Option("with-body", "", "webhook: post each text and outcome too"),
            Option("allow-public", "", "webhook: post beyond loopback and private addresses"),
            Option("smtp", "URL", "mail: the server to send through, as in smtps://HOST"),
            Option("address", "ADDRESS", "mail: the account's address (default: the URL's user)"),
            Option("smtp-secret-file", "FILE", "mail: the SMTP password, if it is different"),
            Option("token-command", "CMD", "mail: prints an OAuth token, in place of a password"),
            Option("allow", "A,B", "mail: who may send tasks; @DOMAIN is anyone there", many=True),
            Option("deny", "A,B", "mail: ignore any thread that includes these", many=True),
            Option("write-to", "A,B", "mail: others who may get email and reply", many=True),
            Option("mailing-list", "ID", "mail: also take mail with this List-Id", many=True),
            Option("require-auth", "SERVER", "mail: accept only senders that this server verified"),
            Option("copy-to", "ADDRESS", "mail: send a copy of the agents' talk there"),
            Option("late-after", "TIME", "mail: tell a sender of a wait this long (10m), or never"),
            Option("unread", "", "mail: also take the unread mail that is there already"),
            Option("peer", "SITE=ADDRESS", "mail: another site's account", many=True),
        ),
    ),
)
_SET_UP = (
    Verb(
        "wire",
        "Put folders on one mailbox. A dry run until --apply.",
        "postbox.setup.wire.handler:wire",
        "postbox wire --all . --mailbox _briefs --allow --apply",
        (Operand("FOLDER", "folders", required=False, many=True),),
        (
            Option("all", "PARENT", "every folder in this one", into="parent"),
            _MAILBOX,
            Option("exclude", "A,B", "folders to leave out", many=True),
            Option("allow", "", "let Claude run postbox and write the mailbox without asking"),
            Option("with-hooks", "", "add the hooks to each folder, for use without the plugin"),
            Option("wake", "", "let idle sessions wake and claim their tasks; it spends tokens"),
            Option("teams", "", "forward tasks and messages to Claude Code teammates"),
            Option("no-wake", "", "turn --wake and --teams off again"),
            Option("status-line", "", "show what needs you in Claude Code's status line"),
            Option("no-status-line", "", "take that out again"),
            Option("remove", "", "take the folders off their mailbox, and undo all of the above"),
            Option("moved-from", "PATH", "where the mailbox, or FOLDER, was; mend what names it"),
            Option("apply", "", "make the changes"),
        ),
        json_when_piped=False,
    ),
    Verb(
        "init",
        "Wire this folder alone.",
        "postbox.setup.wire.handler:init",
        "postbox init --mailbox ../_briefs",
        (),
        (
            _MAILBOX,
            Option("match", "MODE", "role (the default), explicit-list or cwd-glob"),
            Option(
                "identity",
                "A,B",
                "the addresses that it answers to (default: its name)",
                into="identities",
                also="identities",
                many=True,
            ),
        ),
        json_when_piped=False,
    ),
    Verb(
        "setup",
        "Add postbox to a client without the plugin, or to a shell; or take it off this machine.",
        "postbox.setup.install.handler:setup",
        f"postbox setup --{OTHER_CLIENTS[0].name} --{OTHER_CLIENTS[1].name} --dry-run",
        (),
        (
            Option("claude", "", "Claude Code, without the plugin"),
            *(Option(client.name, "", client.title) for client in OTHER_CLIENTS),
            Option("project", "", "add a block to CLAUDE.md and AGENTS.md in this folder"),
            Option("completion", "SHELL", "completion for bash, zsh or fish", into="shell"),
            Option("dry-run", "", "show the diff, and change nothing"),
            Option("uninstall", "", "remove what setup added; with no other flag, all of it"),
            Option("remove-all", "", "list all that postbox put on this machine, wiring included"),
            Option("apply", "", "with --remove-all: remove it, and keep the mailboxes"),
        ),
        json_when_piped=False,
    ),
    Verb(
        "doctor",
        "Check the set-up, and give each problem the command that fixes it.",
        "postbox.setup.doctor.handler:doctor",
        "postbox doctor",
        (),
        (
            Option("integrations", "", "also check that each client will hear of news"),
            Option("repair", "", "first mend damaged locks, and accept a mailbox made anew"),
            Option("roster", "FILE", "check this roster and its keys, in place of your own"),
        ),
    ),
    Verb(
        "migrate",
        "Import a folder of briefs, or another tool's store. A dry run until --apply.",
        "postbox.migrate.handler:migrate",
        "postbox migrate --from ~/.agent-mail --apply",
        (),
        (
            Option("from", "DIR", f"briefs, or the store of {_OTHER_TOOLS}", into="source"),
            Option("to", "DIR", "the mailbox (default: this folder's)"),
            Option("apply", "", "import it"),
        ),
    ),
    Verb(
        "sweep",
        "Return lapsed claims and do all other due work now. It also happens by itself.",
        "postbox.verbs.upkeep:sweep",
        "postbox sweep",
    ),
    Verb(
        "cleanup",
        "Archive old finished work. It deletes only with --yes.",
        "postbox.verbs.upkeep:cleanup",
        "postbox cleanup",
        (),
        (Option("yes", "", "also delete archived work whose sender has seen its outcome"),),
    ),
    Verb(
        "demo",
        "Play a round trip between two temporary folders.",
        "postbox.cli.demo.handler:demo",
        "postbox demo",
        options=(
            Option("mail", "", "play one by email instead, with no account and no key"),
            Option("stay", "", "with --mail: keep a scripted team up, to which you can write"),
            Option("land", "", "play three tasks that are checked and landed on a git branch"),
        ),
        json_when_piped=False,
    ),
)

GROUPS = {
    "Hand off work": _HAND_OFF,
    "Follow work": _FOLLOW,
    "While you hold a task": _HOLDING,
    "Steer work": _STEER,
    "Talk": _TALK,
    "Run unattended": _UNATTENDED,
    "Connect": _CONNECT,
    "Set up": _SET_UP,
}
VERBS = {verb.name: verb for group in GROUPS.values() for verb in group}

# These run a command, reach outside the mailbox, change a client's settings or lift a person's
# pause, so permission to run postbox excludes them. A client matches only a command's first words.
# So no flag may come first, and the edit that opens an editor cannot be told from the others.
GUARDED = ("agent", "board", "edit", "link", "mcp", "resume", "setup", "wire", "work")

# Words that people try, and the command to suggest for each.
GUESSES = {
    "list": "search",
    "ls": "search",
    "find": "search",
    "whoami": "who --me",
    "unregister": "register --remove",
    "message": "tell",
    "broadcast": "tell all",
    "subscribe": "topic join",
    "unlock": "lock release",
    "watch": "status --watch",
    "thread": "show",
    "read": "show",
    "done": "report",
    "finish": "report",
    "complete": "report",
    "take": "claim",
    "next": "claim --next",
    "update": "edit",
    "amend": "edit",
    "unpause": "resume",
    "stop": "pause",
    "delete": "cancel",
    "accept": "review accept",
    "approve": "review accept",
    "reject": "review reject",
    "assign": "move ID --to TARGET",
    "reassign": "move ID --to TARGET",
    "worker": "work",
    "agents": "agent run",
    "cron": "schedule",
    "unwire": "wire --remove",
    "install": "setup",
    "uninstall": "setup --remove-all",
    "leave": "setup --remove-all",
    "sync": "link sync",
    "webhook": "link add webhook",
}
