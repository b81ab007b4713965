"""Runs the search for settings with a progress bar, for `init` and `evaluate --compare`."""

from stream_nb.offline.trial.search import Found, Search

from ..terminal import progress_bar


def run_search(search: Search) -> Found:
    with progress_bar() as bar:
        task = bar.add_task("", total=len(search.steps), completed=-1)
        return search.run(lambda step: bar.update(task, advance=1, description=f"Trying {step}"))
