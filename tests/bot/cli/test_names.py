"""Names in place of ids, in job files and in set-up."""

from core.files import envfile
from tests.bot.test_mentions import fill


async def test_a_job_file_takes_names(shell):
    fill(shell.slack)
    file = shell.home / "jobs.yaml"
    file.write_text(
        "name: a\nprompt: Hi\nevery: 1d\nperson: slack:@ben\ndeliver_to: #alerts # Here\n"
    )
    shell.env["SAYSO_MEMBERS"] = "slack:U23"
    ran = await shell.sayso("jobs", "import", str(file))
    assert "#alerts (slack:C11)" in ran.out and "Ben Ito, a member" in ran.out, ran


async def test_setup_takes_names_and_offers_a_route_for_a_shared_channel(shell):
    fill(shell.slack)
    del shell.env["SAYSO_OWNERS"]
    answers = [*[""] * 8, "@cara", "@ben, telegram:1001", "#alert", "#alerts,#general,@ben", "", ""]
    answers += ["y", "bsh", "y", "bash", "n"]
    ran = await shell.sayso("setup", typed="\n".join(answers) + "\n")
    assert ran.status == 0 and "Several are called @cara" in ran.out, ran
    assert "Did you mean #alerts" in ran.out and "Did you mean bash" in ran.out
    assert "✓ Cards for bash that are asked in groups and channels go to #alerts" in ran.out
    saved = envfile.read(shell.home / ".env")
    assert saved["SAYSO_OWNERS"] == "slack:U23,telegram:1001"
    assert saved["SAYSO_APPROVAL_CHATS"] == "slack:C10,slack:U23"
