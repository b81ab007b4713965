"""The alerts and the Grafana dashboard, on a real Prometheus."""

import json
import re
from pathlib import Path

import httpx
import pytest
import yaml

from stream_nb.broker.node import free_port
from tests.deploy import DEPLOY, program, run
from tests.support import eventually
from tests.support.project import MODEL_F
from tests.support.web import Server

RULES = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"][0]["rules"]
CASES = Path(__file__).with_name("alerts.test.yml")


def test_each_alert_has_a_case_in_which_it_fires_and_one_in_which_it_does_not():
    checks = [
        c for case in yaml.safe_load(CASES.read_text())["tests"] for c in case["alert_rule_test"]
    ]
    tried = {(check["alertname"], bool(check["exp_alerts"])) for check in checks}
    assert tried == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}
    assert "SUCCESS" in run("promtool", "test", "rules", CASES)


@pytest.mark.slow
def test_every_query_of_the_dashboard_and_every_metric_of_an_alert_has_data(colours):
    colours.train(MODEL_F)
    servers = [Server(colours, role, "--metrics-port") for role in ("trainer", "scorer", "joiner")]
    servers.append(serve := Server(colours, "serve", "--port"))
    targets = [f"127.0.0.1:{server.ready().port}" for server in servers]
    job = {"job_name": "ours", "scrape_interval": "250ms", "static_configs": [{"targets": targets}]}
    config = colours.write("prometheus.yml", json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    flags = f"--config.file={config}", f"--web.listen-address={address}", "--storage.tsdb.path=data"
    colours.start(*flags, program=[program("prometheus")]).wait_for("ready to receive")

    panels = json.loads((DEPLOY / "grafana.json").read_text())["panels"]
    queries = {target["expr"] for panel in panels for target in panel["targets"]}
    queries = {q.replace("$name", colours.name).replace("$__rate_interval", "1m") for q in queries}
    queries |= {name for rule in RULES for name in re.findall(r"stream_nb_\w+", rule["expr"])}

    def has_data(query):
        url, asked = f"http://{address}/api/v1/query", {"query": query}
        found = httpx.get(url, params=asked, trust_env=False).json()["data"]["result"]
        return any(series["value"][1] != "NaN" for series in found)

    def all_have_data():
        name = serve.request("/predict", "POST", json={"colour": "red"}).json()["id"]
        colours.send("labels", [{"id": name, "y": "A"}])
        colours.send("unlabeled", [{"colour": "red", "id": "same"}, b"?"])
        queries.difference_update(list(filter(has_data, queries)))
        print(queries)
        return not queries

    eventually(all_have_data, pause=0.5)


def test_a_joiner_without_grades_blanks_no_panel(tmp_path):
    panels = json.loads((DEPLOY / "grafana.json").read_text())["panels"]
    (panel,) = (panel for panel in panels if panel["title"] == "Recent accuracy, as served")
    series = {'stream_nb_served_recent_accuracy{instance="a"}': "0.5"}
    series['stream_nb_served_recent_accuracy{instance="b"}'] = "NaN"
    series |= {f'stream_nb_process_info{{instance="{name}", name="x"}}': "1" for name in "ab"}
    query = {"expr": panel["targets"][0]["expr"].replace("$name", "x")}
    case = {
        "input_series": [{"series": name, "values": value} for name, value in series.items()],
        "promql_expr_test": [query | {"exp_samples": [{"labels": "{}", "value": 0.5}]}],
    }
    (tmp_path / "case.yml").write_text(json.dumps({"tests": [case | {"interval": "1m"}]}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "case.yml")
