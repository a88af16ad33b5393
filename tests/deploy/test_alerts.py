import re
from pathlib import Path

import pytest
import yaml

from tests.deploy.files import ALERTS, PROMETHEUS_CONFIG, ROOT
from tests.support.prometheus import run_promtool

SCENARIOS = sorted(Path(__file__).with_name("alerts").glob("*.yml"))


def test_prometheus_accepts_the_configuration_and_its_rules():
    assert "1 rule files found" in run_promtool("check", "config", PROMETHEUS_CONFIG)


@pytest.mark.parametrize("scenarios", SCENARIOS, ids=lambda path: path.stem)
def test_alerts_fire_when_they_should_and_only_then(scenarios):
    assert "SUCCESS" in run_promtool("test", "rules", scenarios)


def test_every_alert_has_a_scenario_in_which_it_fires_and_one_in_which_it_does_not():
    tests = [test for path in SCENARIOS for test in yaml.safe_load(path.read_text())["tests"]]
    checks = {
        (check["alertname"], bool(check.get("exp_alerts"))) for test in tests for check in test["alert_rule_test"]
    }
    assert checks == {(name, fires) for name in ALERTS for fires in (True, False)}


def test_every_alert_links_to_its_own_entry_in_the_runbook():
    headings = re.findall(r"^## (Streamproc\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M)
    links = {name: alert["annotations"]["runbook"] for name, alert in ALERTS.items()}
    assert links == {heading: f"docs/runbook.md#{heading.lower()}" for heading in headings}
