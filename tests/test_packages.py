import math
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing

import pytest
import tomli_w
import tomllib
from hypothesis import given, settings
from hypothesis import strategies as st
from support.shop import REPOSITORY
from support.waiting import eventually

from postbox.runtime import packages, stand_ins

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)
SOURCE = str(REPOSITORY / "src")
PACKAGES = ("ulid", "tomllib", "tomli_w", "watchfiles", "watchfiles._rust_notify")


@pytest.fixture(params=["installed", "stand-in"])
def either_side(request, monkeypatch):
    if request.param == "stand-in":
        for name in PACKAGES:
            monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setattr(packages, "_ids", packages._Ids())


def python(script, *flags):
    script = f"import sys; sys.path.insert(0, {SOURCE!r})\n{script}"
    return subprocess.Popen(
        [sys.executable, *flags, "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


USE_ALL = """
from postbox.runtime.packages import *
new_id(), load_toml(dump_toml({"a": 1})), next(changes(["."], 1))
print(*sys.modules)
"""


def test_a_bare_python_loads_no_package_and_nothing_slow():
    loaded = set(python(USE_ALL, "-I", "-S").communicate()[0].split())
    assert "postbox.runtime.stand_ins" in loaded
    assert not loaded & {*PACKAGES, "re", "typing", "threading", "uuid", "collections"}


def test_an_installed_postbox_uses_its_packages():
    loaded = set(python(USE_ALL).communicate()[0].split())
    assert loaded >= set(PACKAGES)
    assert "postbox.runtime.stand_ins" not in loaded


def test_an_id_is_a_lower_case_uuid7_that_begins_with_the_time(either_side):
    text = packages.new_id()
    parsed = uuid.UUID(text)
    assert (str(parsed), parsed.version, parsed.variant) == (text, 7, uuid.RFC_4122)
    assert abs((parsed.int >> 80) / 1000 - time.time()) < 10


def test_ids_of_one_millisecond_sort_in_order_and_end_at_random(either_side, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 1_800_000_000 * 10**9)
    ids = [packages.new_id() for _ in range(5000)]
    assert ids == sorted(set(ids))
    assert all(len({text[index] for text in ids}) == 16 for index in range(-8, 0))
    assert uuid.UUID(ids[-1]).version == 7


def test_ids_stay_in_order_when_the_clock_is_set_back(either_side, monkeypatch):
    first = packages.new_id()
    monkeypatch.setattr(time, "time_ns", lambda: 10**18)
    assert packages.new_id() > first


def test_threads_never_mint_one_id(either_side):
    ids = []
    threads = [
        threading.Thread(target=lambda: ids.extend([packages.new_id() for _ in range(500)]))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len({text[:18] for text in ids}) == 2000


@pytest.mark.parametrize("flags", [(), ("-I", "-S")])
def test_a_child_forked_in_the_middle_of_minting_has_ids_of_its_own(flags):
    script = """
import os, signal, time
from postbox.runtime import packages
time.time_ns = lambda: 10**18
packages.new_id()
with packages._ids.lock:
    if not os.fork():
        signal.alarm(10)
        os.write(1, packages.new_id().encode() + b" ")
        os._exit(0)
os.wait()
print(packages.new_id())
"""
    child, parent = python(script, *flags).communicate()[0].split()
    assert child != parent


CONFIG = """\
# The mailbox.
handoff_dir = "../_briefs"  # relative to this file
'tenant id' = 'C:\\acme'
"a.b" = "\\u00e9\\U0001F4EC\\t\\"\\\\"
identities = [
  "product:web", # the folder
  'session:web',
]
numbers = [0, -17, +1_000, 0xFf, 0o17, 0b11, 1.5, -2e-3, 1E+0_1, inf, [true, false], []]
prose = \"\"\"
one \\
   line ""\"\"\"
raw = '''
two
lines\\''''

[ limits ]
attempts = 3
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_config_reads_the_same_on_both_sides(either_side, line_end):
    assert repr(packages.load_toml(CONFIG.replace("\n", line_end))) == repr(tomllib.loads(CONFIG))


@pytest.mark.parametrize(
    "line",
    [
        *("a = 60m", "a = web", "a =", "a", "= 1", "a = 1 b = 2", "a = 01", "a = 1__0", "a = True"),
        *('a = "open', "a = 'open", 'a = "C:\\dir"', 'a = "\\ud800"', "a = [1 2]", "a = [1,"),
        *("first = 2", "[first]", "[open", "a = 1\x00", "a = 1\rb = 2"),
        pytest.param("a = " + "[" * 5000, id="endless nesting"),
        pytest.param("a = " + "9" * 5000, id="endless digits"),
    ],
)
def test_a_mistake_is_one_line_that_names_its_line(either_side, line):
    with pytest.raises(ValueError, match=r"\Aline 3: .+\Z"):
        packages.load_toml(f"first = 1\n\n{line}")


@pytest.mark.parametrize("line", ["a.b = 1", "[a.b]", "[[a]]", "a = {b = 1}", "a = 2030-01-31"])
def test_the_stand_in_refuses_what_is_not_flat(line):
    with pytest.raises(ValueError, match=r"^line 1: .*(not supported|in quotes)"):
        stand_ins.load_toml(line)


def test_the_stand_in_reads_a_huge_file_in_linear_time():
    text = "".join(f'k{n} = ["x\\n"] # note\n' for n in range(10_000))
    started = time.process_time()
    assert len(stand_ins.load_toml(f'{text}long = "{"x" * 200_000}"')) == 10_001
    assert time.process_time() - started < 5


def is_flat(value):
    if isinstance(value, list):
        return all(map(is_flat, value))
    return isinstance(value, (str, int, float))


PIECES = [*"\"'\\[],=#._+-eE019abnux \t\n\r\x7fé{}", '"""', "'''", "0x", "inf", "nan", "true"]
noise = st.lists(st.sampled_from([*PIECES, "\\u0041", "\r\n"]), max_size=10).map("".join)


@quick
@given(noise, st.integers(0, len(CONFIG)), st.integers(0, 3))
def test_the_stand_in_agrees_with_tomllib_or_refuses(piece, at, cut):
    values = [f"a = {edge}{piece}{edge}" for edge in ("", '"', "'", '"""', "'''")]
    for text in (piece, *values, f"a = [{piece}]", CONFIG[:at] + piece + CONFIG[at + cut :]):
        try:
            ours = stand_ins.load_toml(text)
        except ValueError as error:
            assert str(error).startswith("line ") and "\n" not in str(error)
            if text in values and "\n" not in text:
                try:
                    assert not is_flat(tomllib.loads(text)["a"])
                except tomllib.TOMLDecodeError:
                    pass
        else:
            assert repr(ours) == repr(tomllib.loads(text))


texts = st.text(st.characters(codec="utf-8"), max_size=12)


@settings(quick, max_examples=60)
@given(st.dictionaries(texts, texts | st.integers() | st.booleans() | st.lists(texts), max_size=4))
def test_both_sides_write_the_same_text_and_it_reads_back(values):
    text = stand_ins.dump_toml(values)
    assert text == packages.dump_toml(values) == tomli_w.dumps(values)
    assert stand_ins.load_toml(text) == tomllib.loads(text) == values


def test_neither_side_writes_none(either_side):
    with pytest.raises(TypeError):
        packages.dump_toml({"a": None})


TICK = 10


def seconds_to_notice(watch, path):
    """Make `path` a little later, and time a reader that looks only when it is told to."""
    timer = threading.Timer(0.15, path.touch)
    started = time.monotonic()
    timer.start()
    for _ in watch:
        if path.exists():
            break
    timer.join()
    return time.monotonic() - started


def test_a_new_file_is_noticed_without_a_log_line(either_side, tmp_path, caplog, capfd):
    caplog.set_level(0)
    with closing(packages.changes([str(tmp_path)], TICK)) as watch:
        assert seconds_to_notice(watch, tmp_path / "task") < TICK / 2
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")


def test_a_change_during_the_first_scan_is_not_lost(either_side, tmp_path):
    started = time.monotonic()
    with closing(packages.changes([str(tmp_path)], TICK)) as watch:
        next(watch)
        (tmp_path / "task").touch()
        next(watch)
    assert time.monotonic() - started < TICK / 2


def test_a_quiet_directory_yields_each_tick_and_no_faster(either_side, tmp_path):
    with closing(packages.changes([str(tmp_path)], 0.1)) as watch:
        next(watch), next(watch)
        started = time.monotonic()
        os.listdir(tmp_path)
        next(watch), next(watch)
    assert 0.15 < time.monotonic() - started < 5


def test_a_directory_may_appear_later(either_side, tmp_path):
    with closing(packages.changes([str(tmp_path / "ready")], TICK)) as watch:
        next(watch)
        (tmp_path / "ready").mkdir()
        assert seconds_to_notice(watch, tmp_path / "ready/task") < TICK / 2


@pytest.mark.parametrize("remove", [os.rmdir, lambda path: os.rename(path, f"{path}.old")])
@pytest.mark.parametrize("name", ["box", "link"])
def test_a_directory_that_is_made_anew_is_still_watched(either_side, tmp_path, remove, name):
    (tmp_path / "link").symlink_to("box")
    ready = tmp_path / "box/ready"
    ready.mkdir(parents=True)
    with closing(packages.changes([str(tmp_path / name / "ready")], TICK)) as watch:
        next(watch)
        remove(ready)
        ready.mkdir()
        assert seconds_to_notice(watch, ready / "task") < TICK / 2


def test_the_installed_watchfiles_has_the_private_api_that_is_used(tmp_path, monkeypatch):
    """Without it a watch would poll, and the tests above would still pass."""
    monkeypatch.setattr(
        stand_ins, "changes", lambda *_: pytest.fail("the watch fell back to polls")
    )
    with closing(packages.changes([str(tmp_path)], TICK)) as watch:
        assert seconds_to_notice(watch, tmp_path / "task") < TICK / 2


def test_an_exhausted_watch_limit_falls_back_to_polling(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("watchfiles._rust_notify.RustNotify", refuse)
    monkeypatch.setattr(packages, "_RETRY_WATCH_SECONDS", 0.05)
    with closing(packages.changes([str(tmp_path)], TICK)) as watch:
        assert seconds_to_notice(watch, tmp_path / "task") < TICK / 2


@pytest.mark.parametrize(("stamp_ns", "grain"), [(10**18 + 1, 0.02), (10**18, 2)])
def test_polling_goes_on_yielding_while_a_change_could_share_a_timestamp(
    tmp_path, monkeypatch, stamp_ns, grain
):
    os.utime(tmp_path, ns=(stamp_ns, stamp_ns))
    naps = []
    monkeypatch.setattr(time, "sleep", naps.append)
    monkeypatch.setattr(time, "monotonic", lambda: math.fsum(naps))
    moments = []
    for _ in stand_ins.changes([str(tmp_path)], TICK):
        if time.monotonic() > TICK:
            break
        moments.append(time.monotonic())
    assert grain <= moments[-1] < grain + 0.1


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_closing_stops_the_watch(tmp_path):
    before = set(os.listdir("/proc/self/task"))
    watch = packages.changes([str(tmp_path)], TICK)
    next(watch)
    started = set(os.listdir("/proc/self/task")) - before
    assert started
    watch.close()
    eventually(lambda: started.isdisjoint(os.listdir("/proc/self/task")), seconds=5)


@pytest.mark.parametrize("flags", [(), ("-I", "-S")])
def test_ctrl_c_interrupts_a_watch(tmp_path, flags):
    script = f"""
import signal
from postbox.runtime.packages import changes
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(10)
try:
    for _ in changes([{str(tmp_path)!r}], 60):
        print("up", flush=True)
except KeyboardInterrupt:
    sys.exit(130)
"""
    process = python(script, *flags)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("", 130)


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.text(st.characters(max_codepoint=160)),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
)


@quick
@given(JSON_VALUES)
def test_the_stand_in_writes_the_same_json_as_the_standard_library(value):
    assert stand_ins.dump_json(value) == packages.dump_json(value)
