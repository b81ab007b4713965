"""`./run release`: checks that install packages, and so stay out of `./run test`."""

from tests.support import ROOT

GIT_URL = f"git+file://localhost{ROOT}"  # older pips want a host
