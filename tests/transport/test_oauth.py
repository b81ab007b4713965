"""Getting and keeping tokens, without a broker. test_security.py logs in with them."""

import time

import pytest

from stream_nb.broker.node import HOST, free_port
from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.transport.oauth import Token, TokenSource, token_source
from stream_nb.transport.settings import KafkaSettings
from tests.support.identity import CLIENT_SECRET, IdentityProvider

SASL = {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}


@pytest.fixture
def identity(monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    with IdentityProvider().serving() as identity:
        yield identity


def get_token(**settings):
    return token_source(KafkaSettings(**SASL | settings)).token()


def test_a_token_is_kept_for_half_its_life_and_outlasts_an_outage(caplog):
    now, answers = 0, [Token("a", 100), Token("b", 150)]

    def fetch():
        if not answers:
            raise KafkaTrouble("Down.")
        return answers.pop(0)

    source, seen = TokenSource(fetch, lambda: now), {}
    for now in (0, 49, 50, 100, 101):
        seen[now] = source.token().value
    assert seen == {0: "a", 49: "a", 50: "b", 100: "b", 101: "b"}
    assert caplog.messages == ["Down. The current token lasts another 50 s."]
    now = 150
    with pytest.raises(KafkaTrouble, match="Down"):
        source.token()
    answers.append(Token("c", 300))
    with pytest.raises(KafkaTrouble, match="Down"):  # not asked again within a second
        source.token()
    now = 151
    assert source.token().value == "c"


def test_clients_share_a_token_whose_expiry_may_be_only_in_its_claims(identity):
    value, expires = identity.token(60)
    identity.answer = (200, {"access_token": value})
    for _ in range(2):
        assert get_token(**identity.settings, oauth_scope="a b") == (value, expires + 1)
    assert identity.forms == [{"grant_type": "client_credentials", "scope": "a b"}]


def test_only_a_refusal_by_the_endpoint_is_final(identity):
    with pytest.raises(StreamNBError, match=r"401 \('invalid_client'\)") as refused:
        get_token(**identity.settings | {"oauth_client_secret": "wrong-" + CLIENT_SECRET})
    assert not isinstance(refused.value, KafkaTrouble)
    assert CLIENT_SECRET not in str(refused.value)
    for identity.answer in [(503, {}), (429, {}), (200, "<html>"), (200, {"access_token": "x"})]:
        with pytest.raises(KafkaTrouble, match="The token endpoint"):
            get_token(**identity.settings, oauth_scope=str(identity.answer))  # a new source
    with pytest.raises(KafkaTrouble, match="Cannot reach the token endpoint"):
        get_token(**identity.settings | {"oauth_token_url": f"http://{HOST}:{free_port()}"})


def in_seconds():
    return "t", time.time() + 900


def in_milliseconds():
    return "t", int(time.time() + 900) * 1000


def without_expiry():
    return "ab"


def with_a_duration():
    return "t", 900


def failing():
    raise LookupError("no credentials")


@pytest.mark.parametrize("name", ["in_seconds", "in_milliseconds"])
def test_a_functions_expiry_is_in_either_unit(name):
    token = get_token(oauth_token_function=f"{__name__}:{name}")
    assert token.expires == pytest.approx(time.time() + 900, abs=60)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("without_expiry", "must return a pair"),
        ("with_a_duration", "since the epoch"),
        ("failing", "LookupError: no credentials"),
        ("absent", "Cannot load kafka.oauth_token_function"),
    ],
)
def test_a_faulty_function_is_named(name, message):
    with pytest.raises(StreamNBError, match=message):
        get_token(oauth_token_function=f"{__name__}:{name}")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (SASL, "either oauth_token_url or oauth_token_function"),
        (SASL | {"oauth_token_url": f"https://{HOST}/t"}, "needs oauth_client_id"),
        ({"sasl_mechanism": "OAUTHBEARER", "oauth_token_function": "a:b"}, "security_protocol"),
        ({"oauth_token_function": "a:b"}, "need sasl_mechanism"),
    ],
)
def test_incomplete_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        KafkaSettings(**settings)


def test_librdkafkas_oidc_properties_serve_both_clients(identity):
    oidc = {
        "method": "oidc",
        "token.endpoint.url": identity.settings["oauth_token_url"],
        "client.id": "nb",
        "client.secret": CLIENT_SECRET,
        "extensions": "logicalCluster=lkc-1, identityPoolId=p",
    }
    settings = KafkaSettings(**SASL, properties={"sasl": {"oauthbearer": oidc}})
    extensions = {"logicalCluster": "lkc-1", "identityPoolId": "p"}
    assert settings == KafkaSettings(**SASL | identity.settings, oauth_extensions=extensions)
    assert CLIENT_SECRET not in repr(settings)


def test_a_secret_is_sent_once_form_encoded_and_without_a_last_newline(identity):
    identity.login = "nb:a%2Bb%2Fc%3D"
    assert get_token(**identity.settings | {"oauth_client_secret": "a+b/c=\n"}).value
    identity.login = "nb:d+e"
    with pytest.raises(StreamNBError, match="401"):
        get_token(**identity.settings | {"oauth_client_secret": "d+e"})
    assert len(identity.forms) == 2
