import asyncio

from core.processes import spawn


async def test_a_restart_is_recorded_and_announced_before_it_is_asked_for(
    host, programs, monkeypatch
):
    programs.add("shutdown")
    run, seen = spawn.run, []

    async def watched(argv, **options):
        seen.append(((await host.calls())[-1].state, host.telegram.bot_messages()))
        return await run(argv, **options)

    monkeypatch.setattr(spawn, "run", watched)
    card = await host.card("power_control", action="restart")
    assert "shutdown -r +1" in card.text and programs.calls == []
    await host.press(card, "Approve")
    [(state, messages)] = seen
    assert state == "started" and any(m.text.startswith("About to restart") for m in messages)
    assert "accepted" in (await host.calls())[-1].result.content

    programs.add("shutdown", "echo 'Access denied' >&2; exit 1")
    result = await host.call("power_control", approve=True, action="shutdown")
    assert result.code and "Access denied" in result.content
    assert programs.calls == ["shutdown -r +1", "shutdown -h +1"]


async def test_a_restart_that_cuts_sayso_off_is_not_repeated(host, programs):
    programs.add("shutdown", "/bin/sleep 60")
    card = await host.card("power_control", action="restart")
    await host.telegram.user_presses(card, "Approve", 1001)
    async with asyncio.timeout(30):
        while not programs.calls:
            await asyncio.sleep(0.01)
    await host.restart()
    await host.settled()
    assert (await host.calls())[-1].state == "uncertain"
    assert programs.calls == ["shutdown -r +1"]


async def test_a_desktop_can_also_sleep_and_log_out(start, programs, monkeypatch):
    monkeypatch.setenv("WAYLAND_DISPLAY", "none")
    monkeypatch.setenv("XDG_SESSION_ID", "c7")
    for name in ("shutdown", "systemctl", "loginctl"):
        programs.add(name)
    world = await start(SAYSO_HOST_TOOLS="true")
    for action in ("suspend", "hibernate", "logout", "cancel"):
        assert not (await world.call("power_control", approve=True, action=action)).code
    assert programs.calls == [
        "systemctl suspend",
        "systemctl hibernate",
        "loginctl terminate-session c7",
        "shutdown -c",
    ]
