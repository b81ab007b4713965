"""An OIDC token endpoint on loopback, and the keys with which a broker checks its tokens."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from stream_nb.broker.node import HOST

CLIENT_ID, CLIENT_SECRET, AUDIENCE = "nb", "s3cret-word", "kafka"


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class IdentityProvider:
    def __init__(self):
        self._key = rsa.generate_private_key(65537, 2048)
        self.life, self.forms = 60, []
        self.login = f"{CLIENT_ID}:{CLIENT_SECRET}"
        self.answer = None
        """A status and a body to give in place of a token."""

    def jwks(self):
        modulus = self._key.public_key().public_numbers().n.to_bytes(256)
        key = {"kty": "RSA", "kid": "1", "alg": "RS256", "n": _encoded(modulus), "e": "AQAB"}
        return json.dumps({"keys": [key]})

    def token(self, life):
        """A signed token and its expiry."""
        now = int(time.time())
        claims = {"sub": CLIENT_ID, "aud": AUDIENCE, "iss": "test", "iat": now}
        parts = ({"alg": "RS256", "kid": "1"}, claims | {"exp": now + life + 1})
        text = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
        signature = self._key.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256())
        return f"{text}.{_encoded(signature)}", now + life

    def _respond(self, authorization, form):
        self.forms.append(form)
        login = base64.b64encode(self.login.encode()).decode()
        if authorization != f"Basic {login}":
            return 401, {"error": "invalid_client"}
        issued = {"access_token": self.token(self.life)[0], "expires_in": self.life}
        return self.answer or (200, issued)

    @contextmanager
    def serving(self):
        respond = self._respond

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                form = parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())
                status, body = respond(self.headers["Authorization"], dict(form))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer((HOST, 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            self.settings = {
                "sasl_mechanism": "OAUTHBEARER",
                "oauth_token_url": f"http://{HOST}:{server.server_port}/token",
                "oauth_client_id": CLIENT_ID,
                "oauth_client_secret": CLIENT_SECRET,
            }
            try:
                yield self
            finally:
                server.shutdown()
