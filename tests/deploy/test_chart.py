"""What the chart renders, with no server."""

import json
import tomllib

import pytest

from .support import (
    CHART,
    DEPLOY,
    ROLES,
    ROOT,
    SHAPES,
    Json,
    helm,
    load,
    may_connect,
    of_kind,
    render,
)


def arguments(objects: list[Json]) -> dict[str, list[str]]:
    deployments = of_kind(objects, "Deployment").items()
    return {name: it["spec"]["template"]["spec"]["containers"][0]["args"] for name, it in deployments}


@pytest.mark.parametrize("shape", SHAPES)
def test_it_passes_lint(shape: str) -> None:
    done = helm("lint", "--strict", CHART, values=SHAPES[shape])
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_it_has_the_version_of_the_binary() -> None:
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert load(CHART / "Chart.yaml")["appVersion"] == version


def test_each_role_has_its_objects() -> None:
    objects = render({})
    for kind in ["Deployment", "Service", "HorizontalPodAutoscaler", "PodDisruptionBudget"]:
        assert {f"daybeat-{role}" for role in ROLES} <= of_kind(objects, kind).keys(), kind
    assert "sync_interval: always" in of_kind(objects, "ConfigMap")["daybeat-nats"]["data"]["nats.conf"]


def test_a_role_overrides_the_defaults_for_itself_alone() -> None:
    objects = render(SHAPES["everything"])
    scalers = of_kind(objects, "HorizontalPodAutoscaler")
    bounds = {name: (it["spec"]["minReplicas"], it["spec"]["maxReplicas"]) for name, it in scalers.items()}
    assert bounds == {
        "daybeat-gateway": (3, 6),
        "daybeat-presence-tracker": (2, 6),
        "daybeat-delivery-gate": (2, 6),
        "daybeat-heartbeat": (2, 6),
        "daybeat-heartbeat-online": (2, 20),
    }
    fixed = {name: it["spec"].get("replicas") for name, it in of_kind(objects, "Deployment").items()}
    assert fixed == dict.fromkeys(scalers) | {"daybeat-dream-cycle": 1}


@pytest.mark.parametrize("pools", [["online"], ["away", "standby"], ["online", "away", "standby"]])
def test_each_tier_has_exactly_one_pool(pools: list[str]) -> None:
    everyone = arguments(render({"heartbeatPools": {tier: {} for tier in pools}})).values()
    flags = [it[-1] for it in everyone if "--role=heartbeat" in it]
    tiers = [tier for flag in flags for tier in flag.removeprefix("--tiers=").split(",")]
    assert sorted(tiers) == ["away", "online", "standby"]


def test_network_policies_allow_the_call_graph_and_no_more() -> None:
    objects = render({"networkPolicy": SHAPES["everything"]["networkPolicy"]})
    workloads = of_kind(objects, "Deployment") | of_kind(objects, "StatefulSet")
    pods = {
        name.removeprefix("daybeat-"): it["spec"]["template"]["metadata"]["labels"]
        for name, it in workloads.items()
    }
    others = {
        "agent": {"agent": "true"},
        "prometheus": {"app.kubernetes.io/name": "prometheus"},
        "another release": pods["gateway"] | {"app.kubernetes.io/instance": "other"},
    }

    def callers(target: str, port: int) -> set[str]:
        everyone = (pods | others).items()
        return {name for name, labels in everyone if may_connect(objects, labels, pods[target], port)}

    assert callers("gateway", 7420) == {"agent", "prometheus"}
    chain = ["gateway", "dream-cycle", "heartbeat", "delivery-gate", "presence-tracker"]
    for place, role in enumerate(chain[1:], 1):
        assert callers(role, 7420) == {*chain[:place], "prometheus"}
    assert [callers("nats", port) for port in [4222, 6222, 8222]] == [set(ROLES), {"nats"}, set()]


def test_backups_work_with_the_values_of_a_chart_that_lacked_their_newer_keys() -> None:
    # Helm drops a key that is null, with its default.
    backup = {"claim": "backups", "keep": None, "restoreFile": None}
    job = of_kind(render({"backup": backup}), "CronJob")["daybeat-backup"]["spec"]["jobTemplate"]
    assert job["spec"]["template"]["spec"]["containers"][0]["args"][-2:] == ["--keep", "7"]
    job = of_kind(render({"backup": backup | {"restore": True}}), "Job")["daybeat-restore"]
    assert job["spec"]["template"]["spec"]["containers"][0]["args"] == ["restore", "/backup/daybeat.backup"]


def test_it_ships_the_dashboards_and_alerts() -> None:
    objects = render(SHAPES["everything"])
    shipped = of_kind(objects, "ConfigMap")["daybeat-dashboards"]["data"]
    files = {file.name: json.loads(file.read_text()) for file in (DEPLOY / "dashboards").iterdir()}
    assert len(files) == 3 and {name: json.loads(text) for name, text in shipped.items()} == files

    alerts = load(DEPLOY / "alerts.yaml")
    for rule in alerts["groups"][0]["rules"]:
        rule["expr"] = rule["expr"].replace('job="daybeat"', 'job="team/daybeat"')
        rule["labels"]["namespace"] = "team"
        rule["annotations"]["runbook_url"] = f"https://example.com/runbook#{rule['alert'].lower()}"
    assert of_kind(objects, "PrometheusRule")["daybeat"]["spec"] == alerts


def test_a_config_arrives_as_it_was_saved() -> None:
    text = '\ufeff  # {{ .Values }} 梅\r\n[fleet.prompts]\r\njob = """\r\n\t$(HOME): \r\n"""'
    maps = of_kind(render({"config": text}), "ConfigMap")
    assert [maps[name]["data"]["daybeat.toml"] for name in ["daybeat-config", "daybeat-check"]] == [text] * 2


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replica": 2}, "replica"),
        ({"roles": {"gatway": {}}}, "gatway"),
        ({"roles": {"gateway": None}}, "gateway"),
        ({"roles": {"gateway": {"replicas": 0}}}, "replicas"),
        ({"roles": {"gateway": {"replicas": 7}}}, "above its maxReplicas"),
        ({"heartbeatPools": {"asleep": {}}}, "asleep"),
        ({"config": {"team": {}}}, "config"),
        ({"ingress": {"enabled": True}}, "needs ingress.host"),
        ({"backup": {"restore": True}}, "needs backup.claim"),
        ({"backup": {"keep": 0}}, "keep"),
        ({"nats": {"url": "nats://user:password@nats:4222"}}, "put the URL in a Secret"),
        ({"nats": {"url": "nats://nats:4222", "urlSecret": "nats"}}, "not both"),
        ({"nats": {"credsSecret": "user"}}, "give nats.url too"),
        ({"nats": {"urlSecret": "nats", "tls": {"clientCertificate": True}}}, "needs nats.tls.secretName"),
        ({"sqlite": {"enabled": True}, "nats": {"urlSecret": "nats"}}, "no NATS"),
    ],
)
def test_wrong_values_are_refused_by_name(values: Json, cause: str) -> None:
    done = helm("template", CHART, values=values)
    assert done.returncode != 0 and cause in done.stderr, done.stderr
