"""What Helm makes of the chart. `./run deploy` also runs it."""

import re
import shlex

from consumers.cli.arguments import build_parser
from tests.deploy import config_map, pods, rendered
from tests.support.docs import page


def test_each_role_has_a_command_that_exists_and_a_locked_down_pod():
    found = pods(rendered())
    assert set(found) == {"trainer", "scorer", "joiner", "serve", "dashboard"}
    for role, pod in found.items():
        (container,) = pod["spec"]["containers"]
        assert build_parser().parse_args(container["args"]).command == role
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"]["memory"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert not pod["spec"]["enableServiceLinks"]


def test_the_configuration_stays_text_and_a_change_replaces_the_pods():
    config = '  label = "{{ .y }}: <b>" # é\n\n---\n[attributes]\n'
    manifests = rendered(config=config, files={"mine.py": "pass\n"})
    data = config_map(manifests)["data"]
    assert data == {"stream-nb.toml": config, "mine.py": "pass\n"}
    before, after = (pods(m)["scorer"]["spec"]["volumes"][0] for m in (rendered(), manifests))
    metadata = config_map(manifests)["metadata"]
    assert before["configMap"]["name"] != after["configMap"]["name"] == metadata["name"]
    assert metadata["annotations"] == {"helm.sh/resource-policy": "keep"}


def test_the_manuals_command_takes_several_brokers_and_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stream-nb.toml").write_text("# settings")
    (tmp_path / "mine.py").write_text("pass")
    command = re.search(r"helm install churn deploy/chart ((?:.*\\\n)*.*)", page("deploying"))[1]
    manifests = rendered(*shlex.split(command.replace("\\\n", "")))
    assert config_map(manifests)["data"] == {"stream-nb.toml": "# settings", "mine.py": "pass"}
    variables = pods(manifests)["serve"]["spec"]["containers"][0]["env"]
    assert {"name": "STREAM_NB_BOOTSTRAP_SERVERS", "value": "a:9092,b:9092"} in variables


def test_a_role_can_be_left_out_or_given_more():
    manifests = rendered(serve={"replicas": 0}, scorer={"args": ["--alpha", 1000000]})
    assert not [name for _, name in manifests if name == "churn-serve"]
    assert pods(manifests)["scorer"]["spec"]["containers"][0]["args"][-2:] == ["--alpha", "1000000"]
