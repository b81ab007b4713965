import shutil
import subprocess

import yaml

from tests.support import ROOT, require

DEPLOY = ROOT / "deploy"


def program(name):
    return require(shutil.which(name), name)


def run(name, *args, stdin=None):
    done = subprocess.run(
        [program(name), *map(str, args)], input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def rendered(*flags, **values):
    """The chart's manifests, by kind and name."""
    chart = DEPLOY / "chart"
    text = run(
        "helm", "template", "churn", chart, *flags, "--values", "-", stdin=yaml.safe_dump(values)
    )
    return {(m["kind"], m["metadata"]["name"]): m for m in yaml.safe_load_all(text) if m}


def pods(manifests):
    found = [m["spec"]["template"] for (kind, _), m in manifests.items() if kind == "Deployment"]
    return {pod["spec"]["containers"][0]["name"]: pod for pod in found}


def config_map(manifests):
    (found,) = (manifest for (kind, _), manifest in manifests.items() if kind == "ConfigMap")
    return found
