"""The speed that the project aims for, and the table of what one run reached."""

from typing import NamedTuple

from benchmarks.tables import print_table


class Target(NamedTuple):
    name: str
    bound: float
    is_ceiling: bool = False

    def row(self, figure):
        met = figure <= self.bound if self.is_ceiling else figure >= self.bound
        wanted = f"at {'most' if self.is_ceiling else 'least'} {round(self.bound, 2):g}"
        return [self.name, f"{figure:.2f}", wanted, "yes" if met else "**no**"]


def print_targets(reached):
    if reached:
        rows = (target.row(figure) for target, figure in reached.items())
        print_table(["Measure", "Result", "Target", "Met"], rows)
