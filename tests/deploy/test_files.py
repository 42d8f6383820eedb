import re
import shutil
import subprocess

import pytest

from tests.world import ROOT

UNIT = (ROOT / "deploy/sayso.service").read_text()
CHORES = (ROOT / "deploy/chores/unit.conf").read_text()
# For a user other than root, each of these makes systemd set no_new_privs, which stops sudo.
STOP_SUDO = """
    DynamicUser LockPersonality MemoryDenyWriteExecute NoNewPrivileges PrivateDevices ProtectClock
    ProtectHostname ProtectKernelLogs ProtectKernelModules ProtectKernelTunables
    RestrictAddressFamilies RestrictNamespaces RestrictRealtime RestrictSUIDSGID
    SystemCallArchitectures SystemCallFilter SystemCallLog
"""


def test_the_chores_drop_in_lifts_all_that_stops_sudo():
    in_force = dict(re.findall(r"^(\w+)=(.*)", UNIT + CHORES, re.MULTILINE))
    assert not [name for name in STOP_SUDO.split() if in_force.get(name) not in (None, "", "false")]
    assert in_force["ProtectSystem"] == "strict"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("drop_in", ["", CHORES], ids=["plain", "chores"])
def test_systemd_accepts_the_unit(tmp_path, drop_in):
    unit = tmp_path / "sayso.service"
    unit.write_text(UNIT.replace("/opt/sayso/current/bin/sayso", "/bin/true") + drop_in)
    ran = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert ran.returncode == 0 and "sayso" not in ran.stderr
