"""Each choice of algorithm by size, forced on small data and compared with the other route."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfdx.glm import basis, newton, solver
from dfdx.glm.design import Design, Entry, Lookup
from dfdx.glm.newton import Counts
from dfdx.kernels.computing import computing
from tests.helpers import close, expit

LEVELS = 5


@pytest.fixture(autouse=True)
def _computing():
    with computing():
        yield


def build(columns, codes, sparse):
    """An intercept, the columns, a factor, and the factor times the first column."""
    entries = [Entry(0), *(Entry(1 + i, (column,)) for i, column in enumerate(columns))]
    first, level = len(entries), np.arange(LEVELS)
    for start, others in (first, ()), (first + LEVELS - 1, (columns[0],)):
        if sparse:
            shift = Lookup(np.maximum(level - 1, 0), codes)
            entries.append(Entry(start, (Lookup(1.0 * (level > 0), codes), *others), (shift,)))
        else:
            tables = enumerate(np.eye(LEVELS)[1:])
            entries += [Entry(start + i, (Lookup(table, codes), *others)) for i, table in tables]
    names = [""] * (first + 2 * (LEVELS - 1))
    return Design(entries, names, names, len(codes))


def draw(seed, *faults, rows=600):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    codes, n = rng.integers(0, LEVELS, rows), rng.integers(1, 4, rows)
    if "dominant level" in faults:
        codes[50:] = 2
    offset = rng.normal(size=rows) if "offset" in faults else None
    events = rng.binomial(n, expit(0.7 * x - 0.4 * z + 0.2 * codes - 0.5))
    if "separated" in faults:
        events[codes == seed % LEVELS] = 0
    columns = [x, z + 1e4 * ("far from zero" in faults)]
    if "aliased" in faults:
        columns.append(2 * x - (codes == 1))
    if "nearly aliased" in faults:
        columns.append(x + 1e-4 * rng.normal(size=rows))
    if "rare column" in faults:
        columns.append(1.0 * (np.arange(rows) // 3 == 6))
    return columns, codes, Counts(1.0 * n, 1.0 * events, offset)


@contextmanager
def route(name):
    """Force one switch. Gives whether designs are sparse."""
    with pytest.MonkeyPatch.context() as patch:
        if name in ("sampled basis", "all"):
            patch.setattr(basis, "SAMPLE_ROWS", 256)
        if name in ("sampled start and borrowed information", "all"):
            patch.setattr(newton, "SAMPLE_ROWS", 128)
        if name in ("blocks", "all"):
            patch.setattr(Design, "block_rows", 173)
        if name in ("unsorted", "all"):
            patch.setattr(solver, "_SORTED_VALUES", 0)
        yield name in ("sparse", "all")


FAULTS = ["dominant level", "offset", "separated", "far from zero", "aliased", "nearly aliased"]
ROUTES = ["sparse", "sampled basis", "sampled start and borrowed information", "blocks", "unsorted"]


@pytest.mark.parametrize("name", [*ROUTES, "all"])
@settings(max_examples=settings.default.max_examples // 2)
@given(
    st.integers(0, 2**32),
    st.sets(st.sampled_from([*FAULTS, "rare column"])),
    st.sampled_from(["mle", "mle", "firth"]),
)
def test_both_routes_fit_and_predict_alike(name, seed, faults, method):
    columns, codes, counts = draw(seed, *faults)
    new = draw(seed + 1, *faults)[:2]
    plain = solver.fit_counts(build(columns, codes, False), counts, method)
    expected = plain.predictor()(build(*new, False))
    with route(name) as sparse:
        forced = solver.fit_counts(build(columns, codes, sparse), counts, method)
        assert list(forced.status) == list(plain.status)
        for quantity in "estimate", "se", "eta", "subject_leverage":
            close(getattr(forced, quantity), getattr(plain, quantity), 1e-5)
        close(plain.predictor()(build(*new, sparse)), expected, 1e-9)
        predictor = forced.predictor()
    close(predictor(build(*new, False)), expected, 1e-5)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_products_of_a_block(sparse):
    columns, codes, counts = draw(0)
    levels = np.eye(LEVELS)[codes, 1:]
    matrix = np.column_stack([np.ones(600), *columns, levels, levels * columns[0][:, None]])
    block = build(columns, codes, sparse).take(np.arange(600)[::-1]).block(slice(0, 600))
    assert (block.sparse is not None) == sparse
    matrix, weights, beta = matrix[::-1], counts.n, np.arange(matrix.shape[1]) - 3.0
    gram = matrix.T @ (matrix * weights[:, None])
    close(block.times(beta), matrix @ beta)
    close(block.totals(weights), weights @ matrix)
    close(block.gram(weights), gram)
    close(block.quadratic(gram), (matrix @ gram @ matrix.T).diagonal())


def test_blocks_cover_every_row_once():
    design = Design.of(np.arange(500.0))
    with route("blocks"):
        own = basis.Basis.of(design)
        assert own.sum(lambda block, at: [1]) == [3]
        close(own.map(lambda block, at: block.dense[1]), np.arange(500))
        close(own.gram(), [[500, 124_750], [124_750, 41_541_750]])


@pytest.mark.parametrize(("faults", "from_all_rows"), [((), False), (("rare column",), True)])
def test_a_sample_settles_the_basis_only_if_it_has_full_rank(faults, from_all_rows):
    design = build(*draw(0, *faults)[:2], False)
    with route("sampled basis"):
        found = basis.find_basis(design)
    assert found.rank == design.width
    assert found.design is design
    assert (found.norms[0] == np.sqrt(600)) == from_all_rows


def test_a_sampled_start_is_near_the_fit_and_information_is_then_borrowed(monkeypatch):
    columns, _, counts = draw(0, rows=4000)
    own, borrowed, evaluate = basis.find_basis(Design.of(*columns)), [], newton.evaluate
    assert newton.first_guess(own, counts).information is None
    best = newton.maximise(own, counts, newton.first_guess(own, counts))

    def watched(*arguments):
        borrowed.append((state := evaluate(*arguments)).borrowed)
        return state

    monkeypatch.setattr(newton, "SAMPLE_ROWS", 1000)
    start = newton.first_guess(own, counts)
    close(start.beta, best.beta, 0.15)
    close(start.information.diagonal(), best.information.diagonal(), 0.2)
    monkeypatch.setattr(newton, "evaluate", watched)
    found = newton.maximise(own, counts, start)
    assert any(borrowed[1:])
    assert not found.borrowed
    close(found.beta, best.beta)
    close(found.information, best.information, 1e-6)


@pytest.mark.parametrize("faults", [(), ("separated", "offset"), ("aliased", "far from zero")])
def test_the_careful_routes_give_the_plain_fit(faults, monkeypatch):
    columns, codes, counts = draw(1, *faults)
    twice = np.tile(np.arange(600), 2)
    design, counts = build(columns, codes, True).take(twice), counts[twice]
    plain = solver.fit_counts(design, counts)
    fits = [solver._fit_sorted(design, counts)]  # noqa: SLF001
    monkeypatch.setattr(newton, "_MOST_STEPS", 0)
    for fit in (*fits, solver.fit_counts(design, counts)):
        for quantity in "estimate", "se", "eta", "subject_leverage":
            close(getattr(fit, quantity), getattr(plain, quantity), 1e-7)
