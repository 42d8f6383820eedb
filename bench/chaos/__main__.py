import argparse
import asyncio
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import bench.chaos
from bench.chaos import checks
from bench.chaos.run import Plan, Shard


def play(plan: Plan) -> Counter[str]:
    """Print one line for the shard. Its folder is kept only if something was wrong."""
    folder, started = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    shard = Shard(plan, folder)
    asyncio.run(shard.run())
    found = checks.violations(shard.evidence)
    counts = shard.counts + Counter({f"VIOLATED: {name}": len(n) for name, n in found.items()})
    counts["seconds"] = round(time.monotonic() - started)
    line = {"seed": plan.seed, "counts": counts, "violations": found}
    if found:
        shown = (f"{m.chat_id} {m.sent_at:.2f} {m.text!r}\n" for m in shard.evidence.shown)
        said = (f"{s.chat} {s.at:.2f} > {s.wish} {s.name}\n" for s in shard.evidence.said)
        (folder / "chats.txt").write_text("".join(sorted([*shown, *said])))
        line["folder"] = str(folder)
    else:
        shutil.rmtree(folder)
    print(json.dumps(line, ensure_ascii=False), flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=bench.chaos.__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the first shard")
    parser.add_argument("--shards", type=int, default=21)
    parser.add_argument("--kills", type=int, default=50, help="in each shard")
    parser.add_argument("--cold", action="store_true", help="launch `sayso run` for each life")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.shards)
    plans = [Plan(seed, options.kills, forked=not options.cold) for seed in seeds]
    total = sum(map(play, plans), Counter())
    for name, number in sorted(total.items()):
        print(f"{number:8,}  {name}")
    sys.exit(any(name.startswith("VIOLATED") for name in total))


main()
