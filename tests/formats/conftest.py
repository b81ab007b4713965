import pytest

from stream_nb.formats.events.codecs.framed import Framed
from stream_nb.transport.registry import Registry
from stream_nb.transport.registry_settings import RegistrySettings
from tests.support.framed import PROTOS
from tests.support.serializers import compile_protos


@pytest.fixture
def codec(registry):
    return Framed(Registry(RegistrySettings(url=registry.url)))


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    return compile_protos(tmp_path_factory.mktemp("protos"), PROTOS)
