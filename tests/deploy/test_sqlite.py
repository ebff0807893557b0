"""The chart's one pod on SQLite, as a local process."""

import shutil
from pathlib import Path

from . import team
from .release import Release
from .support import SHAPES, of_kind

VALUES = team.VALUES | SHAPES["sqlite"] | {"backup": {"claim": "backups"}}


def test_it_passes_the_scenario_and_survives_a_restart_and_a_lost_volume(
    tmp_path: Path, world: team.World
) -> None:
    with Release("daybeat", tmp_path, dict(team.SECRETS)) as release:
        release.apply(VALUES)
        api = release.admin()
        team.scenario(api, world)
        held = team.send(api, not_before=team.after(3600))
        release.roll("daybeat-server")
        assert api.ok(f"GET /v1/messages/{held['id']}")["state"] == "HELD"

        release.run_job(of_kind(release.objects, "CronJob")["daybeat-backup"])
        release.stop(*release.pods)
        shutil.rmtree(tmp_path / "claims/daybeat-data")
        # Nobody notices the loss until the empty store has been backed up.
        release.apply(VALUES)
        release.run_job(of_kind(release.objects, "CronJob")["daybeat-backup"])
        release.stop(*release.pods)
        shutil.rmtree(tmp_path / "claims/daybeat-data")
        earlier = {"claim": "backups", "restore": True, "restoreFile": "daybeat.backup.1"}
        release.apply(VALUES | {"backup": earlier})
        release.run_job(of_kind(release.objects, "Job")["daybeat-restore"])
        release.apply(VALUES)
        assert api.ok(f"GET /v1/messages/{held['id']}")["state"] == "HELD"
