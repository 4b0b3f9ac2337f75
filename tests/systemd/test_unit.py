import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.needs import ROOT, program

UNIT = ROOT / "systemd/kioskd.service"


def analyze(*arguments):
    return subprocess.run([program("systemd-analyze"), *arguments], capture_output=True, text=True, check=False)


def test_its_exposure_is_at_most_two():
    report = analyze("security", "--offline=true", UNIT)
    assert float(re.search(r"exposure level for kioskd.service: ([\d.]+)", report.stdout)[1]) <= 2.0


@pytest.mark.parametrize("name", ["kioskd.service", "kioskd-screen.service"])
def test_systemd_understands_every_line(tmp_path, name):
    unit = tmp_path / name
    unit.write_text(re.sub("/opt/kioskd/bin/kioskd|/usr/bin/cage", sys.executable, UNIT.with_name(name).read_text()))
    report = analyze("verify", unit)
    assert report.returncode == 0, report.stderr
    assert name not in report.stdout + report.stderr


def test_the_command_has_the_services_settings_and_store_but_runs_none_of_its_cached_code():
    service, command = (
        dict(re.findall(r"([A-Z_]+)=(/\S+)", path.read_text())) for path in (UNIT, UNIT.with_name("kioskd-command"))
    )
    assert not Path(command["NUMBA_CACHE_DIR"]).is_relative_to(service.pop("NUMBA_CACHE_DIR"))
    assert service.keys() == {"KIOSKD_CONFIG", "KIOSKD_STATE_DIR"}
    assert service.items() <= command.items()
