from .joiner import Joiner

__all__ = ["Joiner"]
