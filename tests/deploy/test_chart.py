"""What Helm makes of the chart. `./run deploy` also runs it."""

from consumers.cli.arguments import build_parser
from tests.deploy import pods, rendered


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
    data = manifests["ConfigMap", "churn-config"]["data"]
    assert data == {"stream-nb.toml": config, "mine.py": "pass\n"}
    before, after = (pods(m)["scorer"]["metadata"]["annotations"] for m in (rendered(), manifests))
    assert before["checksum/config"] != after["checksum/config"]


def test_a_role_can_be_left_out_or_given_more():
    manifests = rendered(serve={"replicas": 0}, scorer={"args": ["--alpha", 2]})
    assert not [name for _, name in manifests if name == "churn-serve"]
    assert pods(manifests)["scorer"]["spec"]["containers"][0]["args"][-2:] == ["--alpha", "2"]
