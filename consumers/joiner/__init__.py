from consumers.joiner.joiner import Joiner

__all__ = ["Joiner"]
