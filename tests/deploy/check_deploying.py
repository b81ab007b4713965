"""`./run deploy` builds the image, and has the chart judged and run."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
import trustme
import yaml

from stream_nb.broker.node import free_port
from tests.deploy import config_map, pods, program, rendered, run
from tests.support import ROOT, eventually
from tests.support.project import COLOUR_SCHEMA, MODEL_F

pytestmark = pytest.mark.timeout(1800)
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
SECRET = {"STREAM_NB_DASHBOARD__TOKEN": "token"}


def test_an_api_server_takes_the_chart_at_the_restricted_security_level(offline):
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    urls = f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"
    offline.start(*urls, f"--listen-peer-urls={peers}", program=[program("etcd")])
    key = offline.write("key.pem", trustme.CA().private_key_pem.bytes())
    offline.start(
        *(f"--etcd-servers={clients}", "--cert-dir=.", "--service-cluster-ip-range=10.0.0.0/24"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
        *("--endpoint-reconciler-type=none", "--service-account-issuer=test"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        f"--token-auth-file={offline.write('tokens.csv', 'token,admin,1,system:masters')}",
        program=[program("kube-apiserver")],
    )
    trust = f"--certificate-authority={offline.folder / 'apiserver.crt'}"
    flags = f"--server=https://127.0.0.1:{port}", "--token=token", trust, "--warnings-as-errors"
    flags += (f"--kubeconfig={offline.write('kubeconfig', '')}", f"--cache-dir={offline.folder}")
    create = [program("kubectl"), *flags, "create", "namespace", "ours"]
    eventually(lambda: not subprocess.run(create, capture_output=True).returncode, 120, pause=1)
    run("kubectl", *flags, "label", "ns/ours", "pod-security.kubernetes.io/warn=restricted")

    def apply(manifests):
        text = yaml.safe_dump_all(manifests.values())
        return run("kubectl", *flags, "-n", "ours", "apply", "--validate=strict", "-f-", stdin=text)

    manifests = rendered(config=COLOUR_SCHEMA, bootstrapServers="kafka:9092")
    assert apply(manifests).count("created") == len(manifests) == 8
    del pods(manifests)["serve"]["spec"]["securityContext"]
    with pytest.raises(AssertionError, match="would violate PodSecurity"):
        apply(manifests)


@pytest.fixture
def buildah(tmp_path_factory, monkeypatch):
    """The flags for a store of its own, which needs neither a daemon nor a kernel module."""
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    store = tmp_path_factory.mktemp("images")
    yield "--storage-driver=vfs", f"--root={store / 'root'}", f"--runroot={store / 'run'}"
    shutil.rmtree(store, ignore_errors=True)


@pytest.fixture
def container(buildah):
    """Of the Dockerfile's image. Debian with Python stands in for its base."""
    base = run("buildah", *buildah, "from", "scratch").strip()
    root = Path(run("buildah", *buildah, "mount", base).strip())
    run("mmdebstrap", "--variant=minbase", "--include=python3-pip", "bookworm", root)
    shutil.copy(CERTIFICATES, root / CERTIFICATES[1:])
    variables = f"--env=PIP_CERT={CERTIFICATES}", "--env=PIP_BREAK_SYSTEM_PACKAGES=1"
    run("buildah", *buildah, "config", *variables, base)
    run("buildah", *buildah, "commit", "--rm", base, "base")
    run("buildah", *buildah, "build", "--pull-never", "--from=base", "--tag=stream-nb", ROOT)
    return run("buildah", *buildah, "from", "--pull-never", "stream-nb").strip()


def test_the_charts_commands_variables_and_probes_work_in_the_image(buildah, container, project):
    config = f'name = "{project.name}"\n{COLOUR_SCHEMA}[input]\ntransform = "mine:same"\n'
    files = {"mine.py": "def same(event):\n    return event\n"}
    manifests = rendered(config=config, files=files, bootstrapServers=project.address)
    volumes = {
        "config": config_map(manifests)["data"],
        "secret": SECRET,
        "tmp": {},
    }
    for volume, contents in volumes.items():
        (project.folder / volume).mkdir()
        (project.folder / volume).chmod(0o777)
        for name, text in contents.items():
            project.write(f"{volume}/{name}", text)
    image = json.loads(run("buildah", *buildah, "inspect", container))["OCIv1"]["config"]
    root, ports = run("buildah", *buildah, "mount", container).strip(), {}
    project.send("labeled", MODEL_F)

    def start(role, pod):
        (spec,), ports[role] = pod["containers"], free_port()
        assert int(image["User"]) == pod["securityContext"]["runAsUser"]
        variables = SECRET | {variable["name"]: variable["value"] for variable in spec["env"]}
        flags = [f"--env={name}={value}" for name, value in variables.items()]
        for mount in spec["volumeMounts"]:
            mode = "ro" if mount.get("readOnly") else "rw"
            flags.append(f"--volume={project.folder / mount['name']}:{mount['mountPath']}:{mode}")
        local = {"0.0.0.0": "127.0.0.1", str(spec["ports"][0]["containerPort"]): ports[role]}
        command = [*image["Entrypoint"], *(local.get(word, word) for word in spec["args"])]
        service = project.start("run", *flags, container, *command, program=["buildah", *buildah])
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            eventually(lambda p=probe: answers(role, spec[p]["httpGet"]["path"]), 180, pause=0.5)
        return service

    def answers(role, path):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{ports[role]}{path}", trust_env=False).is_success

    try:
        found = pods(manifests)
        services = [start(role, found[role]["spec"]) for role in sorted(found, reverse=True)]
        url, token = f"http://127.0.0.1:{ports['serve']}/predict", {"Authorization": "Bearer token"}
        answer = httpx.post(url, json={"id": 1, "colour": "red"}, headers=token, trust_env=False)
        assert answer.json()["recorded"]
        project.send("unlabeled", [{"id": 2, "colour": "blue"}])
        project.send("labels", [{"id": 1, "y": "A"}, {"id": 2, "y": "B"}])
        project.configure(COLOUR_SCHEMA)
        eventually(lambda: project.json("model")["events"] == 6)
        for service in services:
            psutil.Process(service.process.pid).children(recursive=True)[-1].terminate()
        assert [service.wait() for service in services] == [0] * 5
    finally:
        for service in (s for s in project.services if s.process.poll() is None):
            for process in psutil.Process(service.process.pid).children(recursive=True):
                process.kill()
    # Nothing makes the root read-only here, so we check that it need not have been writable.
    written = run("find", root, "-uid", image["User"], "-newer", project.folder / "config/mine.py")
    assert not written
