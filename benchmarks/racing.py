"""dfdx beside its peers, each in a fresh process, as rows of docs/performance.md."""

from benchmarks import data
from benchmarks.fresh import KINDS, Call, stored, timed


def heading():
    times = "Peer, ms", "dfdx, ms", "First call, ms"
    data.heading("Work", "Peer", *times, *KINDS, "Target")


def race(name, frame, ours, peers, must, agree=None):
    """The fastest of `peers` is the one to beat. Each takes the frame and returns its work.

    `agree` is given our table and each peer's answer, and raises if they differ.
    """
    with stored(frame) as path:
        race_on(path, name, ours, [(peers, must, agree)])


def race_on(path, name, ours, contests):
    """A row for each (peers, must, agree), against the same times of ours."""
    checks = any(agree for *_, agree in contests)
    own = {kind: timed(Call(ours, kind), path, checks and kind == "polars") for kind in KINDS}
    for peers, must, agree in contests:
        theirs = {peer: timed(prepare, path, bool(agree)) for peer, prepare in peers.items()}
        for each in theirs.values() if agree else ():
            agree(own["polars"].answer, each.answer)
        best = min(theirs, key=lambda peer: theirs[peer].best)
        result(name, best, theirs[best].best, own, must)
    return own


def result(name, peer, seconds, own, must):
    times = map(data.milliseconds, [seconds, own["polars"].best, own["polars"].first])
    ratios = [ratio(seconds / own[kind].best, must) for kind in KINDS]
    data.row(name, peer, *times, *ratios, f"{must}x")


def ratio(found, must):
    """A miss is marked, and has the digits to show it."""
    return f"{found:.1f}x" if found >= must else f"**{found:.2f}x, missed**"
