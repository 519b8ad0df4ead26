"""Each test has one process serve an agent per case, as the libraries are slow to import."""

import json
import socket
import threading
import time

from support.agents import KEY, repeat
from support.model_api import Refusal, tool
from support.waiting import eventually

from postbox.model.task import NEEDS_PERSON_FIELD
from postbox.model.times import span

LIMIT = Refusal(429, "rate_limit_error", "Slow down")
OVERLOAD = Refusal(529, "overloaded_error", "Overloaded")


def send_to_each(lead, names):
    return {name: lead.send(name, "Do it", force=True).id for name in names}


def last_note(task):
    return task.history[-1]["note"]


def test_each_provider_gets_its_own_key_and_is_asked_to_cache(team, models, lead, shop):
    team.write(f"""
        [agents.claude]
        [agents.uncached]
        cache = false
        max_output_tokens = 500
        [agents.routed]
        model = "openrouter:anthropic/claude-sonnet-4.6"
        [agents.local]
        model = "ollama:qwen3:8b"
        [agents.gateway]
        model = "gateway:claude-sonnet-4-6"
        [providers.ollama]
        base_url = "{models.url}/v1"
        [providers.gateway]
        api = "anthropic"
        base_url = "{models.url}"
    """)
    team.env |= dict.fromkeys(
        ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "else"
    )
    ids = send_to_each(lead, ("claude", "uncached", "routed", "local", "gateway"))

    assert team.once().err == ""

    claude, uncached, routed, local, gateway = (models.asked(name)[0] for name in ids)
    body = claude.body
    marked = (body["tools"][-1], body["system"][-1], body["messages"][-1]["content"][-1])
    assert [block["cache_control"]["type"] for block in marked] == ["ephemeral"] * 3
    assert "cache_control" not in json.dumps(uncached.body) and uncached.body["max_tokens"] == 500
    assert routed.path == "/api/v1/chat/completions" and "cache_control" in json.dumps(routed.body)
    assert claude.headers["authorization"] == routed.headers["authorization"] == f"Bearer {KEY}"
    assert local.body["model"] == "qwen3:8b"
    assert not [v for r in (local, gateway) for v in r.headers.values() if "else" in v or KEY in v]
    assert shop.ok("lead", "show", ids["claude"]).json["usage"] == {
        **{"requests": 1, "input_tokens": 100, "output_tokens": 10, "cache_read_tokens": 30},
        **{"cache_write_tokens": 0, "models": ["claude-sonnet-4-6"]},
    }
    assert "Usage: 100 tokens in (30 cached), 10 out" in shop.terminal(
        "lead", "show", ids["claude"]
    )


def test_the_next_model_takes_over_in_mid_task(team, models, lead):
    team.write('[agents.helper]\nfallback = ["openai:second", "openai:third"]')
    refusals = {"claude-sonnet-4-6": OVERLOAD, "second": LIMIT}
    script = [tool("report_status", text="Begun"), lambda r: refusals.get(r.body["model"], r.news)]
    models.scripts = {"helper": script}
    task = lead.send("helper", "Do it")

    team.once()

    done = lead.show(task.id)
    assert (done.outcome, done.attempts) == ("Noted.", 0)
    assert list(dict.fromkeys(r.body["model"] for r in models.requests)) == [*refusals, "third"]
    assert done.envelope.fields["usage"]["models"] == ["claude-sonnet-4-6", "third"]


def test_a_limit_or_an_overload_costs_no_attempt_and_shows_in_status(team, models, lead):
    team.write('[agents.limited]\n[agents.busy]\nmodel = "openai:m"', defaults='backoff = "1s"')
    models.scripts = {"limited": [LIMIT], "busy": [Refusal(503, "server_error", "Busy")]}
    ids = send_to_each(lead, models.scripts)
    team.start()

    eventually(lambda: sum(not service.ok for service in lead.services()) == 2)
    assert "is at its rate limit (429: Slow down)" in lead.services()[1].text
    models.scripts = {}

    done = lead.wait(*ids.values(), timeout="90s")
    assert [(task.outcome, task.attempts) for task in done] == [("ok", 0)] * 2
    eventually(lambda: all(service.ok for service in lead.services()))


def test_a_bad_key_a_mistyped_model_or_a_server_that_is_down_costs_no_attempt(team, models, lead):
    models.scripts = {
        "refused": [Refusal(401, "authentication_error", "Bad key")],
        "mistyped": [Refusal(404, "not_found_error", "model: cluade")],
    }
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        team.write(f"""
            [agents.refused]
            [agents.mistyped]
            [agents.offline]
            model = "local:m"
            [providers.local]
            api = "anthropic"
            base_url = "http://127.0.0.1:{closed.getsockname()[1]}"
        """)
        ids = send_to_each(lead, ("refused", "mistyped", "offline"))

        assert team.once().code == 1

    for task, why in zip(map(lead.show, ids.values()), ("the key", "not known", "not be reached")):
        assert (task.state, task.attempts, why in last_note(task)) == ("ready", 0, True)


def test_a_model_that_cannot_run_never_costs_an_attempt_however_long_it_lasts(team, models, lead):
    cases = {
        "limited": (LIMIT, "is at its rate limit"),
        "broken": (Refusal(500, "api_error", "Oops"), "failed (500: Oops)"),
        "gateway": (Refusal(502, "api_error", "Bad gateway"), "502"),
        "refused": (
            Refusal(401, "authentication_error", f"Bad {KEY} " + "and so on " * 50),
            "A person must sign in: correct MODEL_KEY",
        ),
    }
    team.write("".join(f"[agents.{name}]\n" for name in cases), defaults='backoff = "1ms"')
    models.scripts = {name: [refusal] for name, (refusal, _) in cases.items()}
    ids, running = send_to_each(lead, cases), team.start()

    delays = {name: [] for name in cases}
    while min(map(len, delays.values())) < 12:
        event = running.until("postponed")
        delays[event["agent"]].append(event["text"].rpartition("again in ")[2])

    troubles = {service.name: service.text for service in lead.services() if not service.ok}
    assert [name for name, (_, why) in cases.items() if why not in troubles[name]] == []
    assert "Bad ${MODEL_KEY}" in troubles["refused"]
    assert (delays["broken"][0], delays["broken"][11]) == (span(1), span(2048))
    models.scripts = {}
    done = lead.wait(*ids.values(), timeout="90s")
    assert [(task.outcome, task.attempts) for task in done] == [("ok", 0)] * 4


def test_a_long_outage_stops_adding_notes_once_the_delay_is_at_its_longest(team, models, lead):
    team.write('[agents.helper]\nbackoff = "30m"')
    models.scripts = {"helper": [OVERLOAD]}
    task = lead.send("helper", "Do it")
    lead.claim(task.id, session="earlier", force=True)
    lead.release(task.id, session="earlier", note="The model was overloaded")

    assert team.once().events[-1]["text"].endswith("(529: Overloaded); again in 30m")

    assert len([record for record in lead.show(task.id).history if record.get("note")]) == 1


def test_an_empty_answer_needs_a_person_and_can_be_retried(team, models, lead):
    team.write('[agents.mute]\n[agents.blank]\nmodel = "openai:m"')
    models.scripts = {"mute": [""], "blank": [" \n"]}
    ids = send_to_each(lead, models.scripts)

    ran = team.once()

    assert (ran.code, [e["event"] for e in ran.events].count("needs-person")) == (1, 2)
    for task in map(lead.show, ids.values()):
        need = task.envelope.fields[NEEDS_PERSON_FIELD]
        assert (task.state, task.attempts, need) == ("dead", 0, "empty")
        lead.retry(task.id)
    models.scripts = {}
    team.once()
    assert [lead.show(task_id).outcome for task_id in ids.values()] == ["ok", "ok"]


TOO_LARGE = [
    (413, "Request exceeds the maximum allowed number of bytes."),
    (400, "input length and `max_tokens` exceed context limit: 197000 + 8192 > 200000"),
    (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 30601."),
    (400, "Your input exceeds the context window of this model."),
    (400, "request (29024 tokens) exceeds the available context size (4096 tokens)"),
    (400, "This model's maximum context length is 16384 tokens. However, you requested 122946"),
    (400, "Prompt length of 5016 is longer than the maximum model length of 4096."),
    (400, "prompt too long; exceeded max context length by 4021 tokens"),
    (500, "the input length exceeds the context length"),
    (400, "However, the model is loaded with context length of only 2048 tokens"),
    (400, "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)"),
]


def test_too_much_text_is_final_in_each_servers_words_unless_a_fallback_may_take_it(
    team, models, lead
):
    refusals = {
        f"a{n}": Refusal(status, "error", said) for n, (status, said) in enumerate(TOO_LARGE)
    }
    roster = "".join(f"[agents.{name}]\n" for name in refusals)
    team.write(f'{roster}[agents.spare]\nfallback = "openai:big"', defaults='model = "openai:m"')
    models.scripts = {name: [refusal] for name, refusal in refusals.items()}
    models.scripts["spare"] = [lambda r: OVERLOAD if r.body["model"] == "big" else refusals["a0"]]
    ids = send_to_each(lead, models.scripts)

    team.once()

    *final, spare = map(lead.show, ids.values())
    ends = [(task.dead_reason, "cannot take so much text" in last_note(task)) for task in final]
    assert ends == [("failed", True)] * len(TOO_LARGE)
    assert (spare.state, spare.attempts) == ("ready", 0)


def test_trouble_that_the_task_may_cause_ends_in_a_failure_that_says_why(team, models, lead):
    never = threading.Event()
    cases = {
        "wrong": (Refusal(400, "invalid_request_error", "Oops"), "", "failed (400: Oops)"),
        "silent": (lambda _: str(never.wait(60)), 'request_timeout = "50ms"', "answer in time"),
        "slow": (lambda _: str(never.wait(60)), 'timeout = "1s"', "stopped after 1s (timeout)"),
        "garbled": (tool("report_status", words=1), "", "answer was of no use"),
        "inventive": (tool("launch"), "", "answer was of no use"),
    }
    roster = "".join(f"[agents.{name}]\n{case[1]}\n" for name, case in cases.items())
    team.write(roster, defaults='backoff = "1ms"', top="concurrency = 8")
    models.scripts = {name: [case[0]] for name, case in cases.items()}
    ids = send_to_each(lead, cases)
    team.start()

    ended = lead.wait(*ids.values(), timeout="120s")

    never.set()
    for task, (_, _, reason) in zip(ended, cases.values()):
        assert (task.dead_reason, reason in last_note(task)) == ("exhausted", True), last_note(task)


def test_what_another_try_cannot_mend_fails_at_once(team, models, lead):
    busy = tool("search_mailbox", words="anything")
    too_long = Refusal(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum")
    team.write("[agents.turns]\nmax_turns = 3\n[agents.tokens]\nmax_tokens = 200\n[agents.long]")
    models.scripts = {"turns": [busy], "tokens": [busy], "long": [too_long]}
    ids = send_to_each(lead, models.scripts)

    assert team.once().code == 1

    turns, tokens, long = map(lead.show, ids.values())
    assert {task.dead_reason for task in (turns, tokens, long)} == {"failed"}
    assert [len(models.asked(name)) for name in ids] == [3, 2, 1]
    assert "after 3 turns" in last_note(turns) and "after 220 tokens" in last_note(tokens)
    assert "cannot take so much text" in last_note(long)
    assert turns.envelope.fields["usage"]["requests"] == 3


def test_a_malformed_call_is_put_to_the_model_again(team, models, lead):
    team.write('[agents.helper]\nmodel = "openai:m"\nfallback = "anthropic:claude-sonnet-4-6"')
    unfinished = {"name": "report_status", "input": '{"text": "Half'}

    def only_claude(request):
        return repeat(request) if "claude" in request.body["model"] else OVERLOAD

    models.scripts = {"helper": [unfinished, tool("report_status", text="Whole"), only_claude]}
    task = lead.send("helper", "Do it")

    team.once()

    done = lead.show(task.id)
    assert (done.outcome, done.attempts, done.notes[0]["text"]) == ("Noted.", 0, "Whole")
    assert "JSON" in models.requests[1].news


def test_a_lease_is_kept_while_the_model_thinks(team, models, lead):
    team.write("[agents.helper]", top='ttl = "3s"')

    def think(request):
        first_expiry_ms = lead.show(task.id).expires_ms
        eventually(lambda: time.time() * 1000 > first_expiry_ms)
        return f"{len(lead.sweep())} lapsed"

    models.scripts = {"helper": [think]}
    task = lead.send("helper", "Do it")

    team.once()

    assert lead.show(task.id).outcome == "0 lapsed"
