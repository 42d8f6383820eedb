from tests.homefiles import write
from tests.standins import ToolCall


async def test_workflow_run_takes_its_input_from_a_pipe_and_prints_only_the_output(shell):
    write(shell.home, {"workflows/one.yaml": "nodes: {only: {prompt: Answer}}"})
    shell.script(ToolCall("submit_output", {"output": "Tea\nThen work"}))
    ran = await shell.sayso("workflow", "run", "one", "Decide:", "-", typed="tea or coffee")
    assert (ran.status, ran.out) == (0, "Tea\nThen work\n")
    assert "Decide: tea or coffee" in shell.model.requests[0].text
