import numpy as np
import pytest


def assert_is_gradient(gradient, loss, network):
    """Compare each array of a written gradient with a finite difference in a random direction."""
    random = np.random.default_rng(0)
    for name, array in network._asdict().items():
        step = 1e-7 * random.normal(size=array.shape)
        above, below = (loss(network._replace(**{name: array + by})) for by in (step, -step))
        expected = pytest.approx((above - below) / 2, rel=1e-4, abs=0)
        assert (getattr(gradient, name) * step).sum() == expected, name
