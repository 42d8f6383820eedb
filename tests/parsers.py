"""Every parser of ours with sound input for it, and ways to spoil that input.

Commands and arguments are only parsed here, never run. See docs/reliability.md.
"""

import asyncio
import contextlib
import json
import re
import signal
import tempfile
from dataclasses import astuple
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import httpx

from bot.app import App
from bot.commands import direct, jobs, remind, spend
from bot.slack import render as slack
from bot.telegram import render as telegram
from core.chat.posts import markdown, say
from core.errors import UserError
from core.extensions.agent_file import AgentFile
from core.files import envfile, webpages
from core.formats import mime, yamlfile
from core.formats.markup import html_to_text
from core.memory import tokenizer
from core.memory.wiki import markup, paths
from core.models import providers
from core.models.failures import Failure
from core.models.stream import stream
from core.models.wire import Draft, Usage
from core.settings import Settings
from core.times import parse_duration, parse_zone
from core.toolsets.calendar import times
from core.toolsets.drive.cells import Area
from core.toolsets.email import drafts
from core.toolsets.files import content, edits, patch
from core.toolsets.mcp import entries
from core.toolsets.shell import reader
from core.toolsets.shell.lexer import Unclear
from core.toolsets.web import ssrf
from core.types.messages import Request, UserMessage
from core.types.results import ToolError
from core.workflows.graph import Workflow
from jobs import phrases
from tests.standins.slack_content import read_content
from tests.world import ROOT

TYPED_ERRORS = (UserError, ToolError, Unclear, Failure)
ZONE, NOW = ZoneInfo("Europe/Berlin"), datetime(2030, 3, 30, 12, tzinfo=UTC)
SAID = phrases.Said(ZONE, NOW.timestamp())
ASKER = SimpleNamespace(zone=ZONE, tx=SAID, address="telegram:1", do=lambda *args: None)
TEXT = content.Text("one\ntwo\n\nthree")
PARSERS = {}
# fmt: off
ODDITIES = [
    *"\0\r\n\t \"'`\\/|&;<>()[]{}#*_~$%@!?:=,.-+^\ufeff\u00a0\u2028\u202e\u0301²٣İß😀中",
    "\r\n", "0", "-1", "99", "9999", "9" * 20, "9" * 5000, "1e999", "nan", "null", "true", "[]",
    "{}", '""', "..", "\\u0000", "\\ud800", "&#0;", "&#xd800;", "%00", "x" * 300,
]
VALUES = [
    "null", "true", "-5", "1.5", "NaN", "1e999", "9" * 30, '""', '"7"', '"\\ud800"', '"\\u0000"',
    "[]", "[1]", "[null]", "[[]]", "{}", '{"a": 1}',
]
# fmt: on
VALUE = re.compile(r'(?<=: )("[^"]*"|\[[^][]*]|\{[^{}]*}|[^\s,{}[\]][^\n,}\]]*)')


def parser(name, *samples):
    return lambda parse: PARSERS.setdefault(name, (parse, samples))[0]


def mutated(chance, samples):
    if chance.random() < 0.3 and (values := list(VALUE.finditer(chance.choice(samples)))):
        found = chance.choice(values)  # Well-formed, but with a value of the wrong kind.
        return found.string[: found.start()] + chance.choice(VALUES) + found.string[found.end() :]
    pieces = re.findall(r"\w+|.", chance.choice(samples), re.DOTALL)
    for _ in range(chance.randint(1, 4)):
        place, other = chance.randint(0, len(pieces)), chance.choice(samples)
        start = chance.randint(0, len(other))
        new = chance.choice(["", other[start : start + 12], *chance.sample(ODDITIES, 3)])
        pieces[place : place + chance.choice([0, 1, 1, 3])] = [new]
    return "".join(pieces)


def pumped(chance, samples, size):
    """One short piece many times over, which is what makes a pattern or a recursion blow up."""
    text = mutated(chance, samples)
    start = chance.randrange(len(text) + 1)
    piece = text[start : start + chance.randint(1, 6)] or " "
    return text[:start] + piece * (size // len(piece)) + chance.choice(["", "x", text[start:]])


class TooSlow(BaseException):
    """Not an Exception, so that no parser can catch it."""


def attempt(name, text, cpu_seconds=10):
    """Raises unless the parser gives a value or an error of its own."""

    def give_up(*_):
        raise TooSlow(f"{name} took over {cpu_seconds} s of CPU")

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
    try:
        with contextlib.suppress(*TYPED_ERRORS):
            PARSERS[name][0](text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@contextlib.contextmanager
def _saved(text):
    with tempfile.NamedTemporaryFile() as file:
        file.write(text.encode(errors="replace"))
        file.flush()
        yield Path(file.name)


MARKDOWN = (
    "# Title\n**bold _both_** ~~no~~ `code` [link](https://a.example/x_(y)) <b> &amp; ||hide||",
    "> quote\n> - [x] done\n>   1. first\n\n```py\nprint(1)\n```\n---\n![alt](a.png) a@b.example",
    "| a | b |\n|:--|--:|\n| *1* | <https://b.example> |\n\n[r]: https://c.example\n\n[r] <@U1>",
)
HTML = (
    '<html><head><base href="/b/"><style>p{}</style></head><body><h1>T</h1><p style="color:red">'
    '<a href="https://a.example/x">a &amp; b</a><br><img alt="i" src="i.png"></p></body></html>',
    '<ol start="3"><li>x<ul><li>y</ul></ol><table><tr><td colspan="2">1<td>2</table>'
    "<blockquote><pre>c</pre></blockquote><!-- c --><![CDATA[d]]>",
)
TIMES = ("in 1h30m", "tomorrow 9am", "fri 14:00", "1st feb 2031 noon", "2030-03-31T02:30+01:00")
SCHEDULES = (*TIMES, "every 2 days", "every monday and friday at 9", "*/5 1-3 1,15 JAN-DEC 0")

parser(
    "shell",
    "git -C a log -n 3 --oneline | grep -e 'a b' 2>/dev/null && ls *.py; echo \"x\" # c",
    "sed -n '1,3p' a || find . -name \\*.md -maxdepth 2 | sort -k2 | head -5 <in 2>&1",
    "printf '%s\\n' a; mkdir -p x/y\ncat ~/a",
)(reader.read)
parser("duration", "90s", "1h 30m", "2.5 days")(parse_duration)
parser("time zone", "Europe/Berlin", "america/new york")(parse_zone)
parser("A1 range", "Tab!A1:C9", "'It''s'!$B$2", "A:C", "2:5")(
    partial(Area.parse, tabs=["Tab", "It's"])
)
parser("wiki path", "[[trips/Rome.md]]", "wiki:a\\b")(paths.clean)
parser("web address", "https://a.example:8080/p?q=1#f", "bücher.example", "http://[::1]/")(
    ssrf.parse_address
)
parser("mail address", '"Ada, L" <ada@bücher.example>', "mailto:a@b.example")(drafts.parse_address)
parser("mail HTML", *HTML)(html_to_text)
parser("web page", *HTML)(partial(webpages.markdown, base="https://a.example/"))
parser("calendar time", "2030-01-31T09:00", "2030-01-31", "2030-01-31T09:00:00.5+23:00")(
    partial(times.parse_end, zone=ZONE)
)
parser(
    "recurrence", "RRULE:FREQ=MONTHLY;BYDAY=-1MO,WE;UNTIL=20310101T000000Z", "FREQ=DAILY;COUNT=3"
)(partial(times.parse_rule, start=NOW))
parser("/run", '{"path": "a", "n": [1, 2.5, null]}', "`{“a”: true}`")(direct.parse_args)
parser("/budget", "$5.50", "3m tokens", "2,000,000 tokens")(spend._parse_cap)
parser("/budget for good", "$5 a day", "$30/month", "25% a member")(spend._parse_lasting)
parser("/remind", *(f"{time} to call Ada" for time in SCHEDULES), "call Ada at 5pm")(
    lambda text: phrases.read_sentence(text[: remind.MAX_TEXT].strip(), SAID)
)
parser(
    "/jobs add",
    'notes | every 6h | /run read_file {"path": "a"}',
    "```yaml\nname: a\nprompt: b\ncron: 0 9 * * 1\npreapproved: [{tool: x, count: 2}]\n```",
)(partial(jobs._add, ASKER))
parser("YAML", "a: &x [1, 2.5, {b: null}]\nc: *x\nd: |\n  text\n? e\n: !!str 'f' # g\n<<: {h: ~}")(
    partial(yamlfile.parse, source="a.yaml")
)


@parser("agent file", (ROOT / "examples/agents/analyst/SOUL.yaml").read_text())
def _agent(text):
    yamlfile.parse(text, "a.yaml").validate(AgentFile)


@parser("workflow file", (ROOT / "core/workflows/shipped/audit.yaml").read_text())
def _workflow(text):
    yamlfile.parse(text, "a.yaml").validate(Workflow)


@parser("schedule", *SCHEDULES, "@daily", "0 0 L * 5#2")
def _schedule(text):
    now = NOW.timestamp()
    schedule = phrases.parse(text, ZONE, now)
    assert schedule.describe(now)
    assert schedule.after(now) > now


@parser(
    "patch",
    "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@ one\n-two\n+2\n \n three\n"
    "*** End of File\n*** Add File: c\n+new\n*** Delete File: d\n*** End Patch",
)
def _patch(text):
    for section in patch.parse(text):
        patch.apply_hunks(TEXT, section)


@parser("line anchors", "{}/{}/new".format(*(content.anchor(n, "r") for n in (2, 4))))
def _anchors(text):
    start, end, new = (*text.split("/", 2), "", "")[:3]
    for edit in ({"start": start[:20], "end": end[:20]}, {"after": end[:20]}):
        edits.apply_edits(TEXT, [edits.Edit(new=new, **edit)], "r")


@parser(
    "mcp.json",
    '// c\n{"mcpServers": {"a": {"command": "uvx b", "args": ["${X:-y}"], "env": {"K": 1},},}}',
    '{"servers": {"b": {"type": "http", "url": "https://a.example:1/mcp", "timeout": "30s",'
    ' "headers": {"Authorization": "Bearer ${env:X}"}, "disabled": false}}} /* c */',
)
def _mcp(text):
    with _saved(text) as path:
        entries.load(path, Settings({"X": "x"}))


@parser(".env", "# c\nexport A='b c' # d\nE=\"f\\n\"\r\ng = h\nI=“j”\n")
def _env(text):
    with _saved(text) as path:
        before = envfile.read(path)
        envfile.save(path, {"A": "it's", "Z": "z"})
        assert envfile.read(path) == before | {"A": "it's", "Z": "z"}


@cache
def _declared():
    async def declared():
        with tempfile.TemporaryDirectory() as home:
            async with App(Settings({"SAYSO_HOME": home})).opened() as rt:
                return list(rt.settings.declared.values())

    return asyncio.run(declared())


@parser(
    "settings",
    *("telegram:1001,slack:U1", "openai:gpt", "https://a.example:1/v1", "22:00-07:00", "500k"),
    *("10%", "5m", "~/a,/b", "a.example:80", "true", "1.5/3", "a:b=1/2"),
)
def _settings(text):
    for setting in _declared():
        if setting.parse is not parse_zone:  # It has its own entry, and is slow to refuse.
            with contextlib.suppress(UserError):
                Settings({setting.name: text})[setting]


@parser("Telegram Markdown", *MARKDOWN)
def _telegram(text):
    telegram.render(say(markdown(text)))


@parser("Slack Markdown", *MARKDOWN)
def _slack(text):
    for part in slack.render(say(markdown(text))):
        if isinstance(part, slack.Message):
            read_content({"text": part.text, "blocks": part.blocks})


@parser(
    "wiki page",
    "---\ntags: [a, b]\naliases: c\n---\n# T\n[[a/b#h|label]] ![[c]] [d](e%20f.md) #tag `[[no]]`",
    "```\n[[code]]\n```\n[x](<a b.md> 't') %% [[c]] %% <!-- [[d]] --> | [[e\\|f]] |",
)
def _wiki(text):
    markup.parse(text)
    markup.with_links(text, lambda link: "moved")
    markup.with_metadata(text, {"tags": ["z"]})


@parser("search terms", '"Café" AND running* -x NEAR(a b) 東京タワー e.g. 3.14 don\'t')
def _search(text):
    assert not any('"' in term for term in tokenizer.query_terms(text))
    tokenizer.snippet(text, text)


@parser(
    "mail",
    'Content-Type: multipart/mixed; boundary="b"\n\n--b\nContent-Type: text/html; charset=utf-8\n'
    "Content-Transfer-Encoding: quoted-printable\n\n<p>=C3=A9</p>\n--b\nContent-Disposition: "
    "attachment; filename*=utf-8''%C3%A9.txt\nContent-Transfer-Encoding: base64\n\naGk=\n--b\n"
    'Content-Type: message/rfc822; name="=?utf-8?b?w6k=?="\n\nSubject: s\n\nx\n--b--\n',
)
def _mail(text):
    mime.parse(text.encode(errors="replace"))


def _reply(provider, text):
    async def pieces():
        data = text.encode(errors="replace")
        for start in range(0, len(data), 97):
            yield data[start : start + 97]

    async def read():
        model = providers.Model(providers.PROVIDERS[provider], "m", "http://stand-in", "key")
        transport = httpx.MockTransport(lambda request: httpx.Response(200, content=pieces()))
        async with httpx.AsyncClient(transport=transport) as http:
            request, draft = Request("", [UserMessage(text="hi")]), Draft()
            try:
                await stream(http, model, request, draft, 60, lambda text: None)
            finally:  # What came is charged for, whether or not the rest could be read.
                assert all(0 <= (n or 0) < 2**53 for n in astuple(draft.usage or Usage()))
                "".join(call.name + call.arguments for call in draft.calls)

    asyncio.run(read())


def _stream(provider, *events):
    sample = "".join(f"event: e\r\ndata: {json.dumps(event)}\n\n: ping\n\n" for event in events)
    parser(f"stream of {provider}", sample)(partial(_reply, provider))


_CALL = {"name": "t", "arguments": "{}"}
_TOKENS = {"input_tokens": 1, "output_tokens": 2}
_stream(
    "ollama",
    {"choices": [{"delta": {"content": "<think>a</think>b"}}]},
    {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": _CALL}]}}]},
    {
        "choices": [{"delta": {}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1, "cost": 0.1},
    },
)
_stream(
    "anthropic",
    {"type": "message_start", "message": {"usage": _TOKENS}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a"}},
    {
        "type": "content_block_start",
        "index": 1,
        "content_block": {"type": "tool_use", "id": "c", "name": "t", "input": {}},
    },
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": _TOKENS},
    {"type": "message_stop"},
)
_stream(
    "openai",
    {"type": "response.output_text.delta", "delta": "a"},
    {
        "type": "response.output_item.done",
        "item": {"type": "function_call", "call_id": "c"} | _CALL,
    },
    {"type": "response.completed", "response": {"status": "completed", "usage": _TOKENS}},
)
_stream(
    "gemini",
    {"candidates": [{"content": {"parts": [{"text": "a"}, {"functionCall": {"name": "t"}}]}}]},
    {"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 1}},
)
