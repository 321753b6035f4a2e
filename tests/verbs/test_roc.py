from sklearn import metrics

from tests.helpers import close, run, simulate


def test_roc_matches_scikit_learn(kind):
    data = simulate(200).round({"p": 2})
    table = run(kind, data, "roc", "y", "p")
    close(
        table[["fpr", "tpr", "threshold"]][::-1].T,
        metrics.roc_curve(data.y, data.p, drop_intermediate=False),
    )
    close(table.precision[:-1], metrics.precision_recall_curve(data.y, data.p)[0][:-1])
