import asyncio
import re

from core.workflows import graph, library
from tests.homefiles import reload, write
from tests.standins import ToolCall
from tests.world import MEMBER, OWNER, PATIENCE

WRITE = ToolCall("write_file", {"path": "a.txt", "content": "x"})
DIAMOND = """
nodes:
  top: {prompt: I am top}
  left: {prompt: I am left, needs: top, tools: [write_file]}
  right:
    prompt: I am right
    needs: [top]
    output: {type: object, required: [n], properties: {n: {type: integer}}}
  bottom: {prompt: I am bottom, needs: "left, right"}
"""


def submit(output):
    return ToolCall("submit_output", {"output": output})


def node_of(request):
    return (found := re.search(r"I am (\w+)", request.messages[1]["content"])) and found[1]


def nodes(**answers):
    """Each node gives its answers in turn, and then its last one for ever."""

    def script(request):
        left = answers[node_of(request) or "chat"]
        answer = left.pop(0) if len(left) > 1 else left[0]
        return answer(request) if callable(answer) else answer

    return script


def asked(world, node):
    return [request for request in world.model.requests if node_of(request) == node]


def inputs(request):
    return submit(" ".join(request.last_user_text.split("]\n", 1)[1].split()))


async def test_a_diamond_survives_a_kill_while_a_node_waits_on_a_card(start):
    world = await start(process=True)
    write(world.home, {"workflows/diamond.yaml": DIAMOND})
    world.model.script = nodes(
        chat=[
            ToolCall("workflow", {"name": "diamond", "input": "go"}),
            lambda r: r.tool_results[0],
        ],
        top=[submit("T")],
        left=[WRITE, submit("L")],
        right=[submit({"n": 1})],
        bottom=[inputs],
    )
    await world.telegram.user_says("Run it")
    card = await world.telegram.bot_asks(OWNER, "Approve", PATIENCE)
    assert "the workflow diamond, step left" in card.text
    checklist = await world.telegram.bot_says(OWNER, "⏳ left\n✅ right\n▫️ bottom", PATIENCE)
    await world.delivered()
    await world.kill()
    await world.start()

    await world.telegram.user_presses(card, "Approve")
    answer = await world.telegram.bot_says(OWNER, "Output of left", PATIENCE)
    assert 'input: go Output of left: L Output of right: { "n": 1 }' in answer.text
    assert checklist.text == "Workflow diamond: done\n✅ top\n✅ left\n✅ right\n✅ bottom"
    assert [len(asked(world, node)) for node in ("top", "left", "right", "bottom")] == [1, 2, 1, 1]


async def test_bad_output_goes_back_is_repaired_once_fails_visibly_and_can_be_retried(world):
    write(world.home, {"workflows/diamond.yaml": DIAMOND})
    together = asyncio.Barrier(2)

    def after_both_began(answer):
        async def script(request):
            await together.wait()
            return answer

        return script

    right = [after_both_began(submit({"n": "one"})), submit({}), submit(3), submit('{"n": 2}')]
    world.model.script = nodes(
        top=[[submit("T"), ToolCall("current_time")], submit("T")],
        left=[after_both_began("Just words"), submit("L")],
        right=right,
        bottom=[inputs],
    )
    checklist, failure = await world.say("/workflow diamond")
    assert "only call of its step" in asked(world, "top")[1].text
    assert "output.n: 'one' is not of type 'integer'" in asked(world, "right")[1].text
    assert asked(world, "right")[2].body["tool_choice"]["function"]["name"] == "submit_output"
    assert "❌ right: The output does not fit" in checklist.text and "▫️ bottom" in checklist.text
    assert failure.text == "⚠️ The workflow diamond failed at 1 step. Its checklist says why."

    await world.press(checklist, "Retry")
    assert '{ "n": 2 }' in world.telegram.bot_messages()[-1].text and not checklist.buttons
    assert [len(asked(world, node)) for node in ("top", "left", "right", "bottom")] == [2, 2, 4, 1]


async def test_stop_ends_every_node_and_asking_again_keeps_the_finished_ones(world):
    write(world.home, {"workflows/diamond.yaml": DIAMOND})
    world.model.script = nodes(
        top=[submit("T")], left=[WRITE, submit("L")], right=[submit({"n": 1})], bottom=[submit("B")]
    )
    checklist, card = await world.say("/workflow diamond")
    await world.say("/stop")
    assert "stopped" in checklist.text and "Withdrawn" in card.text
    assert await world.ask("/workflow diamond") == "B" and len(asked(world, "top")) == 1


async def test_nodes_stay_within_an_automations_scope_and_budget(world):
    write(world.home, {"workflows/diamond.yaml": DIAMOND})
    world.model.script = nodes(
        top=[submit("T")],
        left=[WRITE, lambda request: submit(request.tool_results[0])],
        right=[submit({"n": 1})],
        bottom=[inputs],
    )
    job = {"call": {"tool": "workflow", "args": {"name": "diamond"}}, "every": "1d"}
    await world.call("create_automation", approve=True, name="night", **job)
    assert "write_file is outside this run's scope" in await world.ask("/jobs run night")
    assert "ask_user" not in asked(world, "top")[0].tool_names

    await world.call("create_automation", approve=True, name="poor", max_tokens=1000, **job)
    assert "1,000 tokens" in await world.ask("/jobs run poor")
    assert len(asked(world, "bottom")) == 1


async def test_a_workflow_is_drafted_checked_and_saved_in_chat(world):
    def draft(**changes):
        return ToolCall("draft_workflow", {"name": "pair", **changes})

    def save(request):
        revision = re.findall(r"revision (\w+)", request.text)[-1]
        return ToolCall("save_workflow", {"name": "pair", "revision": revision})

    two = [
        {"name": "a", "prompt": "I am a", "agent": None, "tools": None, "output": "{}"},
        {"name": "b", "prompt": "I am b", "tools": ["@files"]},
    ]
    world.script(
        draft(set_nodes=two, add_edges=[["a", "b"]]),
        draft(add_edges=[["b", "a"]]),
        draft(remove_nodes=["a"]),
        draft(set_nodes=[{"name": "b", "mode": "readonly"}], description="Two steps"),
        save,
        "Saved",
    )
    [card] = await world.say("Make a workflow")
    assert "wait for each other" in world.model.requests[2].tool_results[0]
    assert "b needs a, which is no node" in world.model.requests[3].tool_results[0]
    assert "a [tools: those that only read]\na → b [tools: @files; mode: readonly]" in card.text
    await world.press(card, "Approve")
    assert "pair: Two steps" in await world.ask("/workflow")
    world.script(submit("done"))
    assert (await world.say("/workflow pair"))[-1].text == "done"

    write(world.home, {"workflows/pair.yaml": "nodes: {c: {prompt: Edited by hand}}"})
    world.script(draft(), lambda request: request.tool_results[0])
    assert "Edited by hand" in await world.ask("Show it")


async def test_ask_again_on_an_expired_card_saves_the_draft_of_its_own_conversation(world):
    def draft(prompt):
        nodes = [{"name": "a", "prompt": prompt}]
        return ToolCall("draft_workflow", {"name": "solo", "set_nodes": nodes})

    def save(request):
        revision = re.findall(r"revision (\w+)", request.text)[-1]
        return ToolCall("save_workflow", {"name": "solo", "revision": revision})

    world.script(draft("The first draft"), save, "It expired")
    [card] = await world.say("Make a workflow")
    await world.skip(301)
    await world.say("/new")
    world.script(draft("A later draft"), "Drafted")
    assert await world.ask("Make another") == "Drafted"

    await world.press(card, "Ask again")
    again = world.telegram.bot_messages()[-1]
    assert "The first draft" in again.text
    await world.press(again, "Approve")
    assert library.load(world.rt, "solo").nodes["a"].prompt == "The first draft"


async def test_broken_files_are_named_with_their_lines_and_the_shipped_ones_are_sound(world):
    keys = ["prompt: x", "needs: [b]", "tools: [reed_file]", "output: {type: 5}"]
    broken = "\n    ".join(["nodes:\n  a:", *keys])
    said = await reload(world, {"workflows/bad.yaml": broken})
    for problem in (
        "bad.yaml:4: a needs b",
        "bad.yaml:5: a: No tool",
        "bad.yaml:6: a: This is not",
    ):
        assert problem in said
    for name in ("audit", "investigate", "panel", "implement"):
        shipped = library.load(world.rt, name)
        assert len(shipped.last) == 1 and not list(graph.faults(world.rt, shipped))


async def test_a_node_has_its_agent_and_model_may_ask_and_is_retried_in_a_group(world):
    flow = """nodes:
      one: {prompt: I am one, agent: clerk, ask: true, tools: []}
      two: {prompt: I am two, needs: one, model: "openai-compatible:other"}"""
    await reload(world, {"agents/clerk.yaml": "prompt: You file.", "workflows/pair.yaml": flow})
    await world.say("/model openai-compatible:chosen", chat=-5)
    question = ToolCall(
        "ask_user", {"questions": [{"question": "Which?", "options": ["Red", "Blue"]}]}
    )
    world.model.script = nodes(
        one=[question, lambda request: submit(request.tool_results[0])],
        two=["No", "No", submit("**Blue** it is.\nTruly.")],
    )
    checklist, card = await world.say("/workflow pair", MEMBER, -5)
    await world.press(card, "Blue", MEMBER)
    assert "You file." in asked(world, "one")[0].text and "Blue" in asked(world, "two")[0].text
    assert [asked(world, node)[0].body["model"] for node in ("one", "two")] == ["chosen", "other"]
    assert "ask_user" not in asked(world, "two")[0].tool_names

    await world.press(checklist, "Retry")
    assert "Only the person who started" in world.telegram.bot_messages(-5)[-1].text
    await world.press(checklist, "Retry", MEMBER)
    assert world.telegram.bot_messages(-5)[-1].text == "Blue it is.\nTruly."


async def test_a_workflow_that_needs_an_input_is_shown_and_not_run_without_one(world):
    for name in ("audit", "investigate", "panel", "implement", "show audit"):
        said = await world.ask(f"/workflow {name}")
        assert said.startswith(f"Workflow {name.split()[-1]}\n") and "Nothing has started" in said
    assert "correctness (after survey): " in said
    assert "Did you mean" in await world.ask("/workflow audti")
    assert not world.model.requests and not await world.calls()
    world.script(ToolCall("workflow", {"name": "audit"}), lambda request: request.tool_results[0])
    assert 'workflow(name="audit", input="What to work on")' in await world.ask("Audit")
