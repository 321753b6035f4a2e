import pytest

from dfdx import progress
from tests.helpers import simulate


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    simulate(90).logdx.coefficients("y ~ x", by="g", method="firth")
    printed = capsys.readouterr()
    assert ("fits" in printed.err, bool(printed.err), printed.out) == (terminal, terminal, "")
