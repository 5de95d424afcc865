"""scikit-learn and SciPy, unchanged, give the same results for Tenon's arrays as for NumPy's."""

import importlib
import os
import unittest

import numpy as np
from package import tenon

os.environ["SCIPY_ARRAY_API"] = "1"  # which both read as they are imported
sklearn, decomposition, discriminant, linear_model, preprocessing, special, stats = map(
    importlib.import_module,
    [
        "sklearn",
        "sklearn.decomposition",
        "sklearn.discriminant_analysis",
        "sklearn.linear_model",
        "sklearn.preprocessing",
        "scipy.special",
        "scipy.stats",
    ],
)

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 3, 200)
X = RANDOM.normal(size=(200, 6)) * np.arange(1, 7) + LABELS[:, None] * RANDOM.normal(size=6)
Y = X @ RANDOM.normal(size=6) + RANDOM.normal(size=200)


class Clients(unittest.TestCase):
    def compare(self, programs):
        for name, program in programs.items():
            with self.subTest(name):
                expected = program(X.copy(), Y.copy(), LABELS.copy())
                with sklearn.config_context(array_api_dispatch=True):
                    result = program(*map(tenon.asarray, (X, Y, LABELS)))
                self.assertIsInstance(result, tenon.Array)
                np.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-11)

    def test_scikit_learn(self):
        analysis = discriminant.LinearDiscriminantAnalysis
        self.compare(
            {
                "PCA": lambda x, y, labels: decomposition.PCA(3, svd_solver="full").fit_transform(x),
                "PCA by eigh": lambda x, y, labels: decomposition.PCA(3, svd_solver="covariance_eigh")
                .fit(x)
                .transform(x),
                "Ridge": lambda x, y, labels: linear_model.Ridge(solver="svd").fit(x, y).predict(x),
                "LDA": lambda x, y, labels: analysis().fit(x, labels).predict_proba(x),
                "LDA's labels": lambda x, y, labels: analysis().fit(x, labels).predict(x),
                "StandardScaler": lambda x, y, labels: preprocessing.StandardScaler().fit_transform(x),
                "MinMaxScaler": lambda x, y, labels: preprocessing.MinMaxScaler().fit_transform(x),
                "MaxAbsScaler": lambda x, y, labels: preprocessing.MaxAbsScaler().fit_transform(x),
                "Normalizer": lambda x, y, labels: preprocessing.Normalizer().fit_transform(x),
            }
        )

    def test_scipy(self):
        self.compare(
            {
                "skew": lambda x, y, labels: stats.skew(x),
                "kurtosis": lambda x, y, labels: stats.kurtosis(x),
                "moment": lambda x, y, labels: stats.moment(x, 3),
                "sem": lambda x, y, labels: stats.sem(x),
                "zscore": lambda x, y, labels: stats.zscore(x),
                "describe": lambda x, y, labels: stats.describe(x).variance,
                "entropy": lambda x, y, labels: stats.entropy(abs(x)),
                "pearsonr": lambda x, y, labels: stats.pearsonr(x[:, 0], y).pvalue,
                "ttest_ind": lambda x, y, labels: stats.ttest_ind(x[:100, :], x[100:, :]).pvalue,
                "logsumexp": lambda x, y, labels: special.logsumexp(x, axis=1),
                "erf": lambda x, y, labels: special.erf(x),
                "ndtr": lambda x, y, labels: special.ndtr(x),
                "gammaln": lambda x, y, labels: special.gammaln(abs(x)),
                "xlogy": lambda x, y, labels: special.xlogy(x, abs(x)),
            }
        )


if __name__ == "__main__":
    unittest.main()
