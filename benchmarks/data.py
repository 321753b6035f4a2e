"""Seeded inputs, and the stopwatch."""

import time

import numpy as np
import polars as pl

SHAPES = ["spread", "near zero", "tied", "sorted"]
FACTORS = "y ~ " + " + ".join(f"f{i}" for i in range(6))
FOUR = "y ~ x0 + x1 + x2 + x3"
CONTINUOUS = "y ~ " + " + ".join(f"x{i}" for i in range(20))


def expit(eta):
    """Not scipy's, whose import belongs to the time of a first call."""
    return 1 / (1 + np.exp(-eta))


def scores(rows, shape="spread", groups=1000, seed=0):
    rng = np.random.default_rng(seed)
    p = expit(rng.normal(-7, 2, rows) if shape == "near zero" else rng.normal(-1, 1.2, rows))
    p = {"tied": p.round(2).clip(0.01, 0.99), "sorted": np.sort(p)}.get(shape, p)
    y = (rng.random(rows) < p).astype(np.int64)
    return pl.DataFrame({"y": y, "p": p, "group": rng.integers(groups, size=rows)})


def factors(rows, seed=0):
    """Six factors of 2 to 7 levels: 5,040 patterns."""
    rng = np.random.default_rng(seed)
    codes = [rng.integers(levels, size=rows) for levels in range(2, 8)]
    eta = sum(rng.normal(0, 0.3, 7)[code] for code in codes) - 1
    names = [
        pl.Series(list("abcdefg")[:n], dtype=pl.Enum(list("abcdefg")[:n])) for n in range(2, 8)
    ]
    frame = pl.DataFrame({f"f{i}": names[i].gather(code) for i, code in enumerate(codes)})
    return frame.with_columns(y=(rng.random(rows) < expit(eta)).astype(np.int64))


def continuous(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(20, rows)) + 0.5 * rng.normal(size=rows)
    y = rng.random(rows) < expit(rng.normal(0, 0.25, 20) @ x - 1)
    return pl.DataFrame({f"x{i}": x[i] for i in range(20)} | {"y": y.astype(np.int64)})


def grouped(rows, groups, seed=0):
    """Sizes are log-normal: the largest group is typically 50 times the smallest."""
    rng = np.random.default_rng(seed)
    share = rng.lognormal(0, 0.5, groups)
    x = rng.normal(size=(4, rows))
    p = expit(np.array([0.6, -0.4, 0.3, 0.1]) @ x - 0.8)
    columns = {"group": rng.choice(groups, rows, p=share / share.sum()), "p": p}
    columns |= {f"x{i}": x[i] for i in range(4)}
    return pl.DataFrame(columns | {"y": (rng.random(rows) < p).astype(np.int64)})


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds(work, budget=0.7):
    """The best of several runs, after one to warm up, all in this process."""
    work()
    times = []
    while len(times) < 2 or (sum(times) < budget and len(times) < 200):
        times.append(once(work))
    return min(times)


def milliseconds(seconds):
    return f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
