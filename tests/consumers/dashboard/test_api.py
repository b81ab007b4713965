import jsonschema
import pytest

from tests.support import eventually
from tests.support.project import MODEL_F
from tests.support.web import Server


def test_predict_and_its_guards(colours):
    page = Server(colours, "dashboard", "--port").ready()

    def predict(**options):
        return page.request("/predict", "POST", **options)

    assert predict(json={"colour": "red"}).status_code == 503
    colours.train(MODEL_F)
    answer = eventually(lambda: (a := predict(json={"colour": "red"}).json()).get("model") and a)
    assert answer["probabilities"]["A"] == pytest.approx(27 / 32)
    assert answer == colours.json("predict", "colour=red")
    assert colours.predictions() == []

    for body, reason in {b"{": "not-json", b"[]": "not-an-object", b"{}": "no-attributes"}.items():
        refusal = predict(content=body)
        assert (refusal.status_code, refusal.json()["reason"]) == (422, reason)
    assert predict(content=b" " * 600_000).status_code == 413
    assert predict(content=iter([b" " * 300_000] * 2)).status_code == 413
    assert page.request("/api/model", headers={"Host": "example.test"}).status_code == 400
    assert "default-src 'self'" in page.request("/").headers["Content-Security-Policy"]
    assert "requestBody" in page.request("/openapi.json").json()["paths"]["/predict"]["post"]
    assert "--port" in colours.run("dashboard", "--port", page.port, status=1).stderr

    colours.send("unlabeled", [{"id": n, "colour": "red"} for n in range(30_000)])
    colours.start("scorer")
    feed = eventually(lambda: (f := page.request("/api/predictions").json())["sampled"] and f)
    assert len(feed["predictions"]) == 50
    assert feed["searched"] <= 2000
    assert page.service.stop() == 0


def test_the_answers_fit_their_published_schemas(colours):
    colours.train([*MODEL_F, b"broken"])
    colours.score([{"id": 1, "colour": "red"}])
    page = Server(colours, "dashboard", "--port").ready()
    (served,) = eventually(lambda: page.request("/api/predictions").json()["predictions"])
    api = page.request("/openapi.json").json()
    del api["paths"]["/readyz"]
    for path, methods in api["paths"].items():
        ((method, route),) = methods.items()
        schema = route["responses"]["200"]["content"]["application/json"]["schema"]
        schema |= {"components": api["components"]}
        body = served if path == "/api/why" else {"colour": "red"}
        jsonschema.validate(page.request(path.format(id=1), method, json=body).json(), schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({}, schema)


def test_another_address_needs_a_token(offline):
    assert "needs a token" in offline.run("dashboard", "--host", "0.0.0.0", status=2).stderr


def test_a_token_guards_all_data(project):
    project.env["STREAM_NB_DASHBOARD__TOKEN_FILE"] = project.write("token", "open sesame\n")
    page = Server(project, "dashboard", "--port").ready()
    paths = page.request("/openapi.json").json()["paths"]
    del paths["/readyz"]
    assert len(paths) == 9
    for path, (method,) in paths.items():
        for token, refused in (("wrong", True), ("open sesame", False)):
            response = page.request(path, method, headers={"Authorization": f"Bearer {token}"})
            assert (response.status_code == 401) == refused
        assert page.request(path, method).status_code == 401
    assert "sesame" not in page.service.log
