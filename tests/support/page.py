"""The page's server in this process, over a model that no broker holds."""

import threading
from contextlib import contextmanager

from consumers.dashboard.api import create_app
from consumers.dashboard.live import Live
from consumers.runtime.listening import listen
from consumers.trainer import Trainer
from consumers.web.server import create_server
from stream_nb.service.settings import Settings
from tests.support import eventually
from tests.support.driver import Driver


def live_model(settings, events):
    driver, live = Driver(settings), Live(settings)
    assert not driver.run(Trainer, events).rejected
    live._store, live.loading = driver.store(), False
    idle = {"group": "g", "members": 1, "read": 0, "lag": 0}
    live.lags = live.lags.after(0, {"trainer": idle, "scorer": idle})
    return live


def small_model():
    settings = Settings(label="y", attributes={"x": "category"})
    return live_model(settings, [{"x": 1, "y": "a"}, {"x": 2, "y": "b"}])


@contextmanager
def serving(live):
    """Gives the port, on loopback."""
    server = create_server(create_app(live, None, ["127.0.0.1"]))
    with listen("127.0.0.1", 0, "--port") as listener:
        port = listener.getsockname()[1]
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            eventually(lambda: server.started, pause=0.01)
            yield port
        finally:
            server.should_exit = True
            thread.join()
