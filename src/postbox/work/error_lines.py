"""Recognise the lines in which Claude Code, Codex and Gemini CLI say that they cannot run now.

Only the start of a line is matched, so text that merely quotes such a message does not count.
"""

from __future__ import annotations

import re

from postbox.work.endings import LIMIT, OUTAGE, SIGNED_OUT, UNUSABLE

_MAX_LENGTH = 2000
_PREFIX = r"(?:(?:\[?api )?error: ?|an unexpected critical error occurred: ?)"
# Gemini CLI puts the provider's own words between these and the status.
_GEMINI_STATUS = r"an unexpected critical error occurred: .* \(status: {}\)$"
# Any program might begin a sentence with the common phrases, so they must end where a client's do.
_ENDS = r"(?=$|\.(?: |$)| [·∙]| and could not|: oauth|, please)"
_PHRASES = {
    LIMIT: (
        r"you.ve (?:hit|reached) your [\w -]{0,40}?limit",
        r"you.re out of [\w -]{0,20}?(?:usage|credits)",
        r"(?:claude (?:ai )?)?(?:usage|weekly|session|5-hour) limit reached",
        r"credit balance is too low",
        r"quota exceeded",
        r"you have exhausted your .{0,20}quota",
        r"request rejected \(429\)",
        _GEMINI_STATUS.format("429"),
        r"(?:suggested retry after|please retry in) [\d.]+m?s\.? \(status: 429\)$",
    ),
    SIGNED_OUT: (
        r"invalid (?:api key|auth token|bearer token)" + _ENDS,
        r"not logged in" + _ENDS,
        r"please run /login",
        r"failed to authenticate" + _ENDS,
        r"(?:your )?(?:oauth (?:access )?(?:token|session)|login|session|authentication token)"
        r" (?:has |is )?(?:been )?(?:expired|revoked)" + _ENDS,
        r"(?:\[?api error: |unexpected status )40[13]\b",
        r"your access token could not be refreshed",
        r"missing environment variable: `\w*key`",
        r"please set an auth method",
        r"when using (?:gemini api|vertex ai), you must specify",
        r"update your environment and try again \(no reload needed",
        r"manual authorization is required but the current session is non-interactive",
        r"api key not valid",
        _GEMINI_STATUS.format("40[13]"),
    ),
    OUTAGE: (
        r"(?:\[?api error: (?:repeated )?|unexpected status |exceeded retry limit, last status: )"
        r"5\d\d\b",
        r"api error: (?:overloaded|connection|request timed out|unable to connect)",
        r"unable to connect to api",
        r"stream disconnected before completion",
        r"we.re currently experiencing high demand",
        r"reconnecting\.\.\. waiting for network",
        r"connection failed: error sending request",
        r"exception typeerror: fetch failed",
        # This is Node's word for a connection that broke in mid-answer.
        r"(?:\[api error|an unexpected critical error occurred): terminated\]?$",
        _GEMINI_STATUS.format(r"5\d\d"),
    ),
    UNUSABLE: (
        r"gemini cli is not running in a trusted directory",
        r"not inside a trusted directory and --skip-git-repo-check",
    ),
}
_BEGINNINGS = {
    cause: re.compile(f"{_PREFIX}?(?:{'|'.join(phrases)})", re.IGNORECASE)
    for cause, phrases in _PHRASES.items()
}
_TOO_MANY_REQUESTS = re.compile(r".{0,60}\b429\b.*(?:limit|quota|too many)", re.IGNORECASE)
_HAS_PREFIX = re.compile(_PREFIX, re.IGNORECASE)
# What a client puts after a phrase: when the limit is reset, or what to do.
_ADVICE = re.compile(
    r"(?:\|\d+|\. your limit will reset at [\w: ]{1,20}(?:\([\w/+-]+\))?"
    r"|\. (?:please|try again|upgrade|visit|check) .*"
    r"| [·∙] (?:resets [\w:, ]{1,20}(?:\([\w/+-]+\))?|(?:please|fix|run|/)[^·∙]{1,60}))*\.?",
    re.IGNORECASE,
)


def cause_in(line: str) -> str:
    """The cause that the last line of a failed command names, or ""."""
    line = line[:_MAX_LENGTH]
    named = (cause for cause, beginning in _BEGINNINGS.items() if beginning.match(line))
    return next(named, LIMIT if _TOO_MANY_REQUESTS.match(line) else "")


def cause_if_nothing_else(output: str) -> str:
    """As `cause_in`, but stricter, since this output may be the answer of a run that went well."""
    if "\n" in output or len(output) > _MAX_LENGTH:
        return ""
    if _HAS_PREFIX.match(output):
        return cause_in(output)
    for cause, beginning in _BEGINNINGS.items():
        if (found := beginning.match(output)) and _ADVICE.fullmatch(output, found.end()):
            return cause
    return ""
