"""An MCP server on stdio that does what a test says: `mcp_stdio.py FOLDER`.

It lists the tools in FOLDER/tools.json, waits while FOLDER/hold exists, and notes each start and
call in FOLDER/log. A call echoes its arguments, unless they hold one of the orders in `call`.
"""

import json
import os
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])


def note(line):
    with (folder / "log").open("a") as log:
        log.write(f"{line}\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    return json.loads(sys.stdin.readline() or sys.exit())


def ask(method, params):
    send(id="asked", method=method, params=params)
    while (reply := receive()).get("id") != "asked":
        if "id" in reply:
            serve(reply)
    return reply.get("result") or reply["error"]["message"]


def call(name, args):
    note(f"call {name}")
    if "die" in args:
        sys.exit(args["die"])
    if "sleep" in args:
        time.sleep(args["sleep"])
    if "result" in args:
        return args["result"]
    if "ask" in args:
        args = [ask(args["ask"], params) for params in args["each"]]
    elif "environment" in args:
        args = dict(os.environ)
    return {"content": [{"type": "text", "text": f"{name} {json.dumps(args)}"}]}


def serve(request):
    match request["method"]:
        case "initialize":
            result = {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "stand-in", "version": "1"},
            }
        case "tools/list":
            tools = json.loads((folder / "tools.json").read_text())
            start = int((request.get("params") or {}).get("cursor", 0))
            more = {"nextCursor": str(start + 40)} if len(tools) > start + 40 else {}
            result = {"tools": tools[start : start + 40], **more}
        case "tools/call":
            result = call(request["params"]["name"], request["params"].get("arguments", {}))
        case _:
            return send(id=request["id"], error={"code": -32601, "message": "Method not found"})
    return send(id=request["id"], result=result)


if __name__ == "__main__":
    note(f"start {os.getpid()}")
    print("A banner that is not JSON", flush=True)
    while (folder / "hold").exists():
        time.sleep(0.02)
    while True:
        if "method" in (message := receive()) and "id" in message:
            serve(message)
