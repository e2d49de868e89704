import numpy as np
import pytest
from safetensors.numpy import save_file

from vgatewayd.assist.steering.design import NetworkDesign, SteeringGeometry
from vgatewayd.assist.steering.header import SteeringHeader
from vgatewayd.assist.steering.model import SteeringModel, load_model
from vgatewayd.assist.steering.networks import initial_weights
from vgatewayd.assist.steering.pictures import HEIGHT, WIDTH
from vgatewayd.assist.steering.training import clone_driver, trim_bins
from vgatewayd.assist.steering.training_set import TrainingSet
from vgatewayd.core.errors import InputError


@pytest.mark.parametrize(("network", "count"), [("pilotnet", 252_219), ("dronet", 311_777)])
def test_a_network_has_the_papers_count_of_trainable_weights(network, count):
    weights = initial_weights(NetworkDesign(network=network), np.random.default_rng(0))
    trained = [array for name, array in weights.items() if not name.endswith(("mean", "variance"))]
    assert sum(array.size for array in trained) == count


def test_trimming_thins_driving_straight_and_keeps_the_turns():
    curvatures = np.concatenate([np.zeros(5000), np.linspace(0.01, 0.05, 300)])
    kept = curvatures[trim_bins(curvatures, 400, np.random.default_rng(0))]
    assert (np.sum(kept == 0), np.sum(kept > 0)) == (400, 300)


@pytest.mark.slow
@pytest.mark.parametrize(
    "design", [NetworkDesign(), NetworkDesign(network="dronet", activation="relu", dropout=0.2)]
)
def test_a_tiny_training_learns_to_steer_to_the_bright_side(design):
    sides = np.random.default_rng(0).choice([-1, 1], 100)
    crops = (100 - 80 * sides[:, None] * np.linspace(-1, 1, WIDTH)).astype(np.uint8)
    crops = np.tile(crops[:, None, :, None], (1, HEIGHT, 1, 3))
    header = SteeringHeader(design=design, car=SteeringGeometry(), angle="A.a", speed="A.v")
    _, report = clone_driver(
        TrainingSet(crops, sides * 0.02), header, steps=40, per_bin=400, mirror=True, seed=0
    )
    assert (report.training, report.validation) == (80, 20)
    assert report.validation_error < report.straight_error / 2


def test_a_file_that_is_no_whole_steering_model_is_refused(tmp_path, untrained_model):
    model = load_model(untrained_model)
    (tmp_path / "cut").write_bytes(untrained_model.read_bytes()[:-100])
    save_file({"other": np.zeros(1)}, tmp_path / "other")
    SteeringModel(model.header, model.weights | {"1.bias": np.full(24, np.nan)}).save(
        tmp_path / "nan"
    )
    causes = {"absent": "No such file", "cut": "not a steering", "other": "not a", "nan": "damaged"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path / name)
