"""Webhooks, from a request on loopback to the message in the chat."""

import asyncio
import base64
import gzip
import hmac
import json
import re
import socket
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from typer.testing import CliRunner

from bot.app import App
from bot.cli.commands.jobs import command
from core.chat import people
from core.formats import yamlfile
from core.settings import Settings
from jobs import stored
from jobs.operations import scheduled
from tests.jobs.rig import FRIDAY, HOUR, create, heard, job
from tests.world import MEMBER, OWNER, ROOT

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
BEARER = {"Authorization": f"Bearer {SECRET}"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MB = 2**20


@pytest.fixture
async def world(start, unused_tcp_port):
    world = await start(SAYSO_WEBHOOK_LISTEN=f"127.0.0.1:{unused_tcp_port}", HOOK_SECRET=SECRET)
    world.port = unused_tcp_port
    world.travel(FRIDAY)
    await listening(world)
    return world


async def listening(world):
    def is_up():
        return (state := world.rt.health.services.get("Webhooks")) and not state.problem

    async with asyncio.timeout(30):
        while not is_up():
            await asyncio.sleep(0.005)


async def restart(world, **env):
    await world.settled()  # A stop in the middle of sending may repeat the message.
    await world.restart(**env)
    await listening(world)


def trigger(scheme="token", **more):
    return {"event": "webhook", "scheme": scheme, "secret_setting": "HOOK_SECRET", **more}


async def load(world, text):
    def work(tx):
        local = people.find(tx, world.rt.settings, people.LOCAL)
        scheduled.import_yaml(tx, world.rt, local, yamlfile.parse(text, "hooks.yaml"), False)

    await world.rt.store.run(work)


async def hook(world, name, scheme="token", prompt="", **more):
    await load(
        world, json.dumps({"name": name, "prompt": prompt, "trigger": trigger(scheme, **more)})
    )


async def connect(world, data=b""):
    reader, writer = await asyncio.open_connection("127.0.0.1", world.port)
    writer.write(data)
    return reader, writer


async def answer(reader, writer):
    head, _, text = (await reader.read()).decode().partition("\r\n\r\n")
    writer.close()
    return f"{head.split()[1]} {text.strip()}".strip()


def request(name, body, headers, method="POST"):
    body = body if isinstance(body, bytes) else encoded(body).encode()
    sized = {} if "Transfer-Encoding" in headers else {"Content-Length": len(body)}
    lines = "".join(f"{key}: {value}\r\n" for key, value in (sized | headers).items())
    return f"{method} /hooks/{name} HTTP/1.1\r\nHost: sayso\r\n{lines}\r\n".encode() + body


async def post(world, name, body, headers=BEARER, method="POST"):
    return await answer(*await connect(world, request(name, body, headers, method)))


async def told(world, name, body, headers=BEARER):
    """Send an event that is accepted, and return what the owner reads below the job's name."""
    before = len(world.telegram.bot_messages(OWNER))
    assert await post(world, name, body, headers) == "200 accepted"
    await world.skip(10)
    (message,) = world.telegram.bot_messages(OWNER)[before:]
    return message.text.partition("\n")[2].strip()


def encoded(body):
    return body if isinstance(body, str) else json.dumps(body)


def signed(text, secret=SECRET):
    return hmac.digest(secret.encode(), text.encode(), "sha256").hex()


def github(body, event="issues", delivery=None, secret=SECRET):
    signature = signed(encoded(body), secret)
    return {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": delivery or signature,
    }


def proofs(body, secret, at):
    """By hook, what each sender sends. Stripe's and Standard's come from their own libraries."""
    from standardwebhooks import Webhook
    from stripe import WebhookSignature

    name, moment = f"msg_{signed(body)}", datetime.fromtimestamp(at, UTC)
    standard = {"id": name, "timestamp": at, "signature": Webhook(secret).sign(name, moment, body)}
    standard["signature"] = f"v1,b2xk {standard['signature']}"  # As while a secret is replaced.
    stripe = WebhookSignature.generate_signature_header(body, secret, at)
    grafana = {"X-Grafana-Alerting-Signature": signed(f"{at}:{body}", secret), "X-Time": at}
    basic = base64.b64encode(f"me:{secret}".encode()).decode()
    return [
        ("stripe", {"Stripe-Signature": f"{stripe},v1=00,v0=11"}),
        ("standard", {f"webhook-{key}": value for key, value in standard.items()}),
        ("standard", {f"svix-{key}": value for key, value in standard.items()}),
        ("grafana", grafana),
        ("github", github(body, secret=secret)),
        ("hmac", {"Sentry-Hook-Signature": signed(body, secret)}),
        ("named", {"X-Mine": f"sha256={signed(body, secret)}"}),
        ("token", {"Authorization": f"Bearer {secret}"}),
        ("token", {"Authorization": f"Basic {basic}"}),
        ("token", {"X-Gitlab-Token": secret}),
        ("key", {"X-Key": secret}),
    ]


async def test_each_scheme_takes_its_own_senders_and_no_other(world, monkeypatch):
    monkeypatch.setattr("bot.webhooks.listener.MAX_UNPROVEN", 1000)
    for scheme in ("stripe", "standard", "github", "hmac", "token"):
        await hook(world, scheme, scheme)
    await hook(world, "grafana", "hmac", time_header="X-Time")
    await hook(world, "named", "hmac", header="X-Mine")
    await hook(world, "key", header="X-Key")
    refusal, now = await post(world, "nothing-here", "{}"), int(time.time())
    assert refusal.startswith("401")

    for n in range(11):
        body = json.dumps({"id": f"évt {n}"}, ensure_ascii=False)
        name, headers = proofs(body, SECRET, now)[n]
        wrong = [
            (body, {}),
            (body, dict.fromkeys(headers, "é,=t= Basic")),
            (body, proofs(body, SECRET[:-1] + "x", now)[n][1]),
            (body, {k: v for o, h in proofs(body, SECRET, now) if o != name for k, v in h.items()}),
            *([(body + " ", headers)] if n < 7 else []),
            *((body, proofs(body, SECRET, now + off)[n][1]) for off in (-400, 400) if n < 4),
        ]
        assert {await post(world, name, *each) for each in wrong} == {refusal}, name
        assert await post(world, name, body, headers) == "200 accepted", name
        assert await post(world, name, body, headers) == "200 duplicate", name
    assert not world.model.requests


async def test_a_redelivery_fires_nothing_but_the_same_news_later_does(world):
    await hook(world, "repo", "github")
    await hook(world, "pay", "stripe")
    await hook(world, "errors", "hmac")
    await hook(world, "Front door", max_per_hour=60)
    paid, sentry = '{"id": "evt_1"}', {"Sentry-Hook-Signature": signed("boom")}

    async def send_all():
        answers = [
            await post(world, "repo", "push", github("push", delivery=str(time.time()))),
            await post(world, "pay", paid, proofs(paid, SECRET, int(time.time()))[0][1]),
            await post(world, "errors", "boom", sentry),
            await post(world, "front-door", "open"),
        ]
        return [each == "200 accepted" for each in answers]

    assert await send_all() == [True] * 4
    await restart(world)
    assert await send_all() == [False] * 4
    await world.skip(300)
    assert await send_all() == [False, False, False, True]
    await world.skip(HOUR)
    assert await send_all() == [False, False, True, True]
    await world.skip(10)
    assert [await told(world, "Front%20door", state) for state in ("shut", "open")] == [
        "shut",
        "open",
    ]
    said = "\n".join(message.text for message in world.telegram.bot_messages(OWNER))
    assert [said.count(word) for word in ("push", "evt_1", "boom", "open")] == [1, 1, 2, 4]


ISSUE = {
    "action": "created",
    "issue": {
        "url": "https://api.github.com/repos/ada/shop/issues/7",
        "html_url": "https://github.com/ada/shop/issues/7",
        "title": "Cart is empty",
        "user": {"login": "bo"},
        "labels": [{"name": "bug"}, {"name": "ui"}],
        "state": "open",
        "locked": False,
        "body": "It was full",
    },
    "comment": {"html_url": "https://github.com/ada/shop/issues/7#c1", "body": "Me too"},
    "repository": {"full_name": "ada/shop", "description": "A shop"},
    "sender": {"login": "helper[bot]"},
}


async def test_filters_cost_no_model_call_and_what_passes_is_outside_content(world):
    where = {"issue.labels.name": ["BUG", "crash"], "issue.locked": False, "sender.login": "*[bot]"}
    await hook(
        world, "repo", "github", "Triage", events=["issue_comment"], where=where, contains="too"
    )
    for body, event in [
        (ISSUE, "issues"),
        (ISSUE | {"sender": {"login": "t"}}, "issue_comment"),
        (ISSUE | {"issue": ISSUE["issue"] | {"labels": []}}, "issue_comment"),
        (ISSUE | {"comment": None}, "issue_comment"),
        ("[" * 100_000, "issue_comment"),
    ]:
        assert await post(world, "repo", body, github(body, event)) == "200 filtered"
    assert await post(world, "repo", {}, github({}, "ping")) == "200 pong"
    assert not await heard(world, 10) and not world.model.requests

    form = urlencode({"payload": json.dumps(ISSUE | {"long": "x" * 9000 + f" {SECRET} the end"})})
    assert await told(world, "repo", form, github(form, "issue_comment") | FORM) == "Hello"
    (asked,) = world.model.requests
    assert "issue_comment.created" in asked.text and "[secret] the end" in asked.text
    assert "api.github.com" not in asked.text and "without its API links" in asked.text
    assert (await world.call("get_automation_result", name="repo")).outside == "a webhook"


async def test_yaml_is_taken_as_typed_or_its_doubt_is_told(world):
    head = "trigger:\n  event: webhook\n  scheme: token\n  secret_setting: HOOK_SECRET\n"
    await load(world, f"name: v\n{head}  where: {{version: 10.10}}")
    for sent, outcome in {'"10.10"': "accepted", '"10.1"': "filtered", "10.10": "accepted"}.items():
        assert await post(world, "v", f'{{"version": {sent}}}', BEARER) == f"200 {outcome}"
    await world.skip(10)

    for typed in ("prompt: Count the # of bugs", "call:\n  args:\n    text: a # of bugs"):
        (reply,) = await world.say(f"/jobs add\nname: a\nevery: 1d\n{typed}")
        assert "“# of bugs” is read as a comment" in reply.text
    (card,) = await world.say("/jobs add\nname: a  # b\nevery: 1d #c\nprompt: Is ticket #42 shut?")
    assert "Task: Is ticket #42 shut?" in card.text


async def test_a_long_event_keeps_its_end_and_the_history_says_what_came(world):
    await hook(world, "logs")
    log = "Backup began\n" + "copied a file\n" * 400 + "ERROR: disk full"
    for body in (log, {"message": log}, {"message": log} | dict.fromkeys("abcdefghi", 1)):
        shown = await told(world, "logs", body)
        assert re.search(r"(?s)^Backup began.*\d more characters cut here.*ERROR: disk full", shown)
    await told(world, "logs", "Door *open*")
    (past,) = await world.say("/jobs history logs")
    assert re.search(r"(?s)Door \*open\*.*Backup began", past.text)
    await world.press(past, "Run 4")
    assert "Door *open*" in past.text and "tools" not in past.text


async def test_an_event_is_posted_readably_and_as_text(world):
    await hook(world, "news")
    await hook(world, "kuma", show=["msg", "monitor.name"])
    comment = await told(world, "news", ISSUE, BEARER | {"X-GitHub-Event": "issue_comment"})
    assert comment.splitlines() == [
        *("issue_comment.created", "Cart is empty", "Me too", "state: open", "full_name: ada/shop"),
        *("login: helper[bot]", "https://github.com/ada/shop/issues/7#c1", "(9 more fields)"),
    ]
    markup = "<b>a</b> *b* [c](https://example.com) /approve"
    for body, headers, expected in [
        (markup, FORM, markup),
        ({"message": "Door open", "floor": 2}, FORM, "Door open\nfloor: 2"),
        ("a=1&a=2&b=x+y", FORM, "a: 1\na: 2\nb: x y"),
        ('{"text": "a\\u0000\\ud800b"}', {}, "a\ufffd?b"),
        (gzip.compress(b"packed"), {"Content-Encoding": "gzip"}, "packed"),
        (b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n", {"Transfer-Encoding": "chunked"}, "abc"),
        ('{"text": "Tür auf"}'.encode("utf-16"), {}, "Tür auf"),
        ("", {}, "(An empty event)"),
    ]:
        assert await told(world, "news", body, BEARER | headers) == expected
    part = (
        '--x\r\nContent-Disposition: form-data; name="data"\r\n\r\n{"msg": "🔴 Down"}\r\n--x--\r\n'
    )
    multipart = BEARER | {"Content-Type": "multipart/form-data; boundary=x"}
    assert await told(world, "kuma", part, multipart) == "msg: 🔴 Down\nmonitor.name: (missing)"
    assert not world.model.requests


async def test_a_burst_is_batched_and_what_cannot_wait_is_refused_and_told(world, monkeypatch):
    monkeypatch.setattr("jobs.events.triggers.MAX_WAITING", 40)
    await hook(world, "burst", prompt="Sum up", max_per_hour=1)
    await told(world, "burst", "first")
    bodies = [f"<{n}> {'x' * 2500} <{n}>" for n in range(39)] + ["y" * 50_000]
    assert {*await asyncio.gather(*(post(world, "burst", b) for b in bodies))} == {"200 accepted"}
    assert (await post(world, "burst", "surplus")).startswith("429 Too many events")

    await restart(world)
    assert "1 event" in await heard(world, HOUR)
    assert await post(world, "burst", "surplus") == "200 accepted"
    for _ in range(3):
        await world.skip(HOUR)
    runs = [asked.text for asked in world.model.requests[1:]]
    assert len(runs) == 3 and all("".join(runs).count(body) == 1 for body in bodies[:-1])
    assert "surplus" in runs[-1] and "more characters cut here" in "".join(runs)


async def test_a_paused_hook_skips_new_events_and_keeps_those_that_waited(world):
    await hook(world, "door", max_per_hour=1)
    await told(world, "door", "first")
    assert await post(world, "door", "waited") == "200 accepted"
    await world.say("/jobs pause door")
    assert [await post(world, "door", body) for body in ("aaa", "bbb")] == ["200 paused"] * 2
    assert not await heard(world, 2 * HOUR)
    assert "skipped 2 times. An event came while" in await world.ask("/jobs history door")
    resumed = await world.ask("/jobs resume door")
    assert "waited" in resumed and "aaa" not in resumed

    # Nobody chose to miss events when Sayso pauses a job by itself, as after failures.
    await world.rt.store.run(stored.pause, await job(world, "door"), "after 5 failures")
    assert await post(world, "door", "kept") == "200 accepted" and not await heard(world, 2 * HOUR)
    assert "kept" in await world.ask("/jobs resume door")


async def test_too_much_is_refused_without_keeping_out_a_real_sender(world, monkeypatch):
    await hook(world, "door")
    chunked = b"%x\r\n%s\r\n" % (MB + 1, b"x" * (MB + 1))  # It never ends.
    for body, headers, status in [
        (b"", {"Content-Length": MB + 1}, "413"),
        (chunked, {"Transfer-Encoding": "chunked"}, "413"),
        (gzip.compress(b"x" * 2 * MB), {"Content-Encoding": "gzip"}, "413"),
        (b"not packed", {"Content-Encoding": "gzip"}, "415"),
        (b"zz\r\n", {"Transfer-Encoding": "chunked"}, "400"),
    ]:
        assert (await post(world, "door", body, BEARER | headers)).startswith(status)
    assert await post(world, "door", "", method="GET") == "405 Use POST."

    monkeypatch.setattr("bot.webhooks.listener.MAX_UNPROVEN", 2)
    monkeypatch.setattr("bot.webhooks.listener.MAX_PROVEN", 4)
    unsigned = [await post(world, name, "x", {}) for name in ("door", "other") * 3]
    assert [each[:3] for each in unsigned] == ["401"] * 2 + ["429"] * 4
    assert await post(world, "door", "x" * MB) == "200 accepted"

    _, hasty = await connect(world, request("door", "half", BEARER)[:-1])
    hasty.close()  # Nothing may be stored, or logged as an error.
    assert (await post(world, "door", "x", {})).startswith("429")

    monkeypatch.setattr("bot.webhooks.connections.MAX_CONNECTIONS", 2)
    monkeypatch.setattr("bot.webhooks.connections.MAX_HELD", 1000)
    idle = [await connect(world) for _ in range(2)]
    assert await post(world, "door", "one") == "200 accepted"
    assert await answer(*idle[0]) == "429"
    idle[1][1].write(request("door", "x" * 2000, {})[:-1])
    assert await answer(*idle[1]) == "429"
    assert {await post(world, "door", "one") for _ in range(5)} == {"200 duplicate"}
    later = [await post(world, "door", body) for body in ("two", "three", "four")]
    assert [each[:3] for each in later] == ["200", "200", "429"]

    monkeypatch.setattr("bot.webhooks.connections.SECONDS", 0.05)
    for start in (b"", b"POST /hooks/door HTTP/1.1\r\nHost", request("door", "slow", BEARER)[:-1]):
        assert await answer(*await connect(world, start)) == "408"


async def test_a_hook_needs_a_good_secret_of_its_own_and_an_owners_card(world):
    settings = {
        "SHORT_SECRET": "hunter22",
        "DULL_SECRET": "ab" * 20,
        "MY_HOOK": "a b c d e f g h i",
    }
    await restart(world, **settings, GITHUB_TOKEN="ghp_0123456789abcdef")
    for changes, problem in [
        ({"scheme": ""}, "needs a `scheme`"),
        ({"secret_setting": ""}, "needs `secret_setting`"),
        ({"secret_setting": "SAYSO_HOME"}, "ends in _SECRET"),
        ({"secret_setting": "NEW_SECRET"}, "NEW_SECRET is not set. Set it in .env"),
        ({"secret_setting": "SHORT_SECRET"}, "too easy to guess"),
        ({"secret_setting": "DULL_SECRET"}, "too easy to guess"),
        ({"secret_setting": "TELEGRAM_BOT_TOKEN"}, "Sayso's own"),
        ({"secret_setting": "OPENAI_API_KEY"}, "Sayso's own"),
        ({"secret_setting": "MY_HOOK", "scheme": "standard"}, "not in the form"),
        ({"time_header": "X-Time"}, "for hmac only"),
        ({"where": {"issue": {"state": "open"}}}, "Write a path with dots"),
        ({"sender": "ada"}, "has no sender"),
        ({"event": "new_mail"}, "has no scheme"),
    ]:
        result = await world.call("create_automation", name="door", trigger=trigger() | changes)
        assert problem in result.content
    assert world.rt.settings.secrets.mask(settings["MY_HOOK"]) == "[secret]"

    card = await create(world, "Front door", trigger=trigger())
    address = f"Address: POST http://127.0.0.1:{world.port}/hooks/front-door"
    assert address in card.first_text and address in await world.ask("/jobs show front door")
    twin = await world.call("create_automation", name="front-door", trigger=trigger())
    assert "Another automation has the address" in twin.content
    call = json.dumps({"name": "mine", "trigger": trigger()})
    await world.say(f"/run create_automation {call}", MEMBER)
    assert "the secret of another hook too" in world.telegram.bot_messages(OWNER)[-1].text

    other = trigger(secret_setting="GITHUB_TOKEN")
    card = await world.card("update_automation", name="front door", trigger=other)
    assert "Check that GITHUB_TOKEN is meant for this hook" in card.first_text
    assert (await world.calls())[-1].verdict.rule == "widens"


async def test_a_lost_secret_and_a_busy_port_are_told_and_stop_nothing(world, monkeypatch):
    monkeypatch.setattr("bot.listening.RETRY_SECONDS", 0.02)
    await hook(world, "door")
    for _ in range(2):
        await restart(world, HOOK_SECRET="")
    for token in (SECRET, ""):
        assert (await post(world, "door", "x", {"X-Gitlab-Token": token})).startswith("401")
    assert "It refuses every request" in await world.ask("/jobs show door")

    await world.stop()
    with socket.create_server(("127.0.0.1", world.port)):
        await world.restart(HOOK_SECRET=SECRET)
        await world.telegram.bot_says(OWNER, "cannot listen on .* already in use", 30)
        assert "Hello" in await world.ask("hi")
    await world.telegram.bot_says(OWNER, "Webhooks are back", 30)
    assert await told(world, "door", "open") == "open"
    said = "\n".join(message.text for message in world.telegram.bot_messages(OWNER))
    for news in ("stopped listening. HOOK_SECRET is not set", "listening again", "cannot listen"):
        assert said.count(news) == 1


async def test_an_event_comes_from_the_command_line_with_no_port_and_no_bot(start, monkeypatch):
    world = await start(HOOK_SECRET=SECRET)
    await hook(world, "my builds", events=["push"])
    await create(world, "hourly")
    assert "only `sayso jobs fire` reaches it" in await world.ask("/jobs show my builds")
    assert "Webhooks" not in world.rt.health.services
    await world.stop()

    def with_app(work):
        async def opened():
            app = App(Settings(world.env))
            async with app.opened():
                return await work(app)

        return asyncio.run(opened())

    monkeypatch.setattr("bot.cli.commands.jobs.with_app", with_app)
    for words, typed, expected in [
        ("my builds --event push --id 1", "It broke", "Stored"),
        ("my builds --event push --id 1", "It broke", "already had"),
        ("My-Builds", '{"type": "push", "text": "It works"}', "Stored"),
        ("my builds --event star", "A star", "does not pass the filters"),
        ("my builds", "x" * (MB + 1), "at most 1 MB"),
        ("hourly", "x", "takes no events"),
    ]:
        ran = await asyncio.to_thread(CliRunner().invoke, command, ["fire", *words.split()], typed)
        assert expected in f"{ran.output}{ran.exception}"
    await world.start()
    await world.telegram.bot_says(OWNER, r"my builds\s+push\nIt broke\n\npush\nIt works", 30)


async def test_the_manuals_recipes_load(start):
    manual = (ROOT / "docs/webhooks.md").read_text()
    world = await start(**dict.fromkeys(re.findall(r"\w+_HOOK_SECRET", manual), SECRET))
    for block in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        if "name" in yamlfile.parse(block, "webhooks.md").data:
            await load(world, block)
    assert (await world.ask("/jobs")).count("On a webhook") == 6
