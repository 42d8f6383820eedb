"""Google as others have emulated it (`emulate` on npm), behind our check of each request.

async with emulated_google() as google:
    world = await start(GOOGLE_API_URL=google.url)
    google.connect(world)
"""

import asyncio
import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.standins.google import ADDRESS, Google
from tests.standins.mail import free_port

FOLDER = Path(__file__).parents[2] / "build" / "emulator"
TOKEN = "emulator-token"
PROGRAM = """
import { createEmulator } from "emulate";
await createEmulator(JSON.parse(process.argv[1]));
console.log("ready");
process.stdin.on("end", () => process.exit()).resume();
"""


@contextlib.asynccontextmanager
async def emulated_google(**seed):
    """`seed` is what the emulator starts with, such as `calendars=[...]`."""
    node = shutil.which("node", path=f"{FOLDER}/node/bin:{os.environ['PATH']}")
    if not node or not (FOLDER / "node_modules" / "emulate").exists():
        pytest.skip("The Google emulator is not installed (scripts/emulator)")
    google = {"users": [{"email": ADDRESS}]} | seed
    options = {"service": "google", "hostname": "127.0.0.1", "port": free_port()}
    options["seed"] = {"tokens": {TOKEN: {"login": ADDRESS}}, "google": google}
    process = await asyncio.create_subprocess_exec(
        *(node, "--input-type=module", "--eval", PROGRAM, json.dumps(options)),
        cwd=FOLDER,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        assert await process.stdout.readline() == b"ready\n"
        async with Google(f"http://127.0.0.1:{options['port']}", TOKEN) as front:
            yield front
        assert not front.refusals
    finally:
        process.stdin.close()
        await process.wait()
