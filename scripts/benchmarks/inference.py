"""One window through each classifier: our kernel against ONNX Runtime, with the same weights."""

import timeit
from collections.abc import Callable
from time import process_time
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model import recurrent
from vgatewayd.diagnosis.model.forest import Forest, fault_log_odds
from vgatewayd.diagnosis.model.matmul import LEAK
from vgatewayd.diagnosis.model.vehicle_network import VehicleNetwork, vehicle_scores
from vgatewayd.learning.models.forest import Boosting, train_forest
from vgatewayd.learning.models.recurrent import initial_network as initial_recurrent
from vgatewayd.learning.models.vehicle_network import initial_network as initial_vehicle_network


class Timing(NamedTuple):
    ours_s: float  # CPU time of one call from Python
    onnx_s: float


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operation: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def start(self, feed: dict[str, Array], outputs: list[str]) -> Callable[[], list[Array]]:
        """A call of the graph on one thread, with all of ONNX Runtime's optimisations."""
        describe = helper.make_tensor_value_info
        graph = helper.make_graph(
            self.nodes,
            "classifier",
            [describe(name, TensorProto.FLOAT, array.shape) for name, array in feed.items()],
            [describe(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
        model = helper.make_model(graph, opset_imports=sets, ir_version=8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        return lambda: session.run(outputs, feed)

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(array, order="C"), name))
        return name


def time_recurrent(network: recurrent.Recurrent, lanes: int = 1) -> Timing:
    """The four gates go through ONNX Runtime as one stacked product for each layer."""
    count = network.first.shape[1] - network.last.shape[1]
    inputs, state = _noise(1, lanes, count), recurrent.fresh_state(network, lanes)
    recurrent.recurrent_scores(network, -inputs, state)
    feed = {"inputs": inputs[0], "score": state[0].copy(), "cell": state[1].copy()}
    graph = Graph()

    def layer(nodes: str, weights: Array, bias: Array) -> str:
        return graph.add("Add", graph.add("MatMul", nodes, weights), bias[:, None])

    nodes = layer(graph.add("Concat", "inputs", "score", axis=1), network.first, network.first_bias)
    hidden = zip(network.hidden.swapaxes(0, 1), network.hidden_bias.swapaxes(0, 1), strict=True)
    for weights, bias in [*hidden, (network.last.mT, network.last_bias)]:
        nodes = layer(graph.add("LeakyRelu", nodes, alpha=LEAK), weights, bias)

    def gate(index: int, activation: str = "Sigmoid") -> str:
        return graph.add(activation, graph.add("Gather", nodes, np.array(index)))

    added = graph.add("Mul", gate(recurrent.INPUT), gate(recurrent.CANDIDATE, "Tanh"))
    cell = graph.add("Add", graph.add("Mul", gate(recurrent.FORGET), "cell"), added)
    score = graph.add("Mul", gate(recurrent.OUTPUT), graph.add("Tanh", cell))
    theirs = graph.start(feed, [score, cell])
    return _race(lambda: recurrent.recurrent_scores(network, inputs, state), theirs)


def time_forest(forest: Forest, rows: int = 1) -> Timing:
    """ONNX Runtime gets each tree without the leaves that our layout repeats."""
    inputs = _noise(rows, forest.features.max() + 1)
    splits = forest.features.shape[1]
    votes = (2 * forest.leaves - 1) * (forest.alphas / forest.alphas.sum() * forest.sharpness)[
        :, None
    ]
    nodes, leaves = [], []

    def visit(tree: int, node: int, below: Array) -> None:
        if np.ptp(below) == 0:
            nodes.append((tree, node, "LEAF", 0, 0.0, 0, 0))
            leaves.append((tree, node, 0, float(below[0])))
            return
        split = int(forest.features[tree, node]), float(forest.thresholds[tree, node])
        nodes.append((tree, node, "BRANCH_LEQ", *split, 2 * node + 1, 2 * node + 2))
        for child, half in enumerate(np.split(below, 2), start=2 * node + 1):
            visit(tree, child, half)

    for tree, below in enumerate(votes.reshape(-1, splits + 1)):
        visit(tree, 0, below)
    columns = "treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"
    names = [f"nodes_{column}" for column in columns]
    names += [f"target_{column}" for column in ("treeids", "nodeids", "ids", "weights")]
    tables = dict(zip(names, [*zip(*nodes, strict=True), *zip(*leaves, strict=True)], strict=True))
    graph = Graph()
    vote = graph.add("TreeEnsembleRegressor", "inputs", domain="ai.onnx.ml", n_targets=1, **tables)
    return _race(lambda: fault_log_odds(forest, inputs), graph.start({"inputs": inputs}, [vote]))


def time_vehicle_network(network: VehicleNetwork) -> Timing:
    results, graph, nodes = _noise(1, network.first.shape[1]), Graph(), "results"
    layers = [network.first, *network.hidden, network.last]
    for weights, bias in zip(layers, [*network.bias, network.last_bias], strict=True):
        nodes = graph.add("Tanh", graph.add("Gemm", nodes, weights.T, bias))
    theirs = graph.start({"results": results}, [nodes])
    return _race(lambda: vehicle_scores(network, results), theirs)


def time_classifiers(inputs: int = 32, parts: int = 8) -> dict[str, Timing]:
    """Time classifiers of a usual size. The networks' time does not depend on their weights."""
    random = np.random.default_rng(0)
    rows = _noise(4000, inputs)
    faulty = rows[:, 0] * rows[:, 1] + rows[:, 2:].mean(axis=1) > 0.5
    return {
        "PSM": time_recurrent(initial_recurrent(inputs, 1, random)),
        "RPS": time_forest(train_forest(rows, faulty, boosting=Boosting(subset=1000))),
        "NNVS": time_vehicle_network(initial_vehicle_network(parts, random)),
    }


def _noise(*shape: int) -> Array:
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def _race(ours: Callable[[], Array], theirs: Callable[[], list[Array]]) -> Timing:
    """Check that both give the same answer, and take the best of alternating rounds."""
    np.testing.assert_allclose(ours().ravel(), theirs()[0].ravel(), atol=1e-4)
    rounds = [
        [timeit.timeit(call, timer=process_time, number=200) / 200 for call in (ours, theirs)]
        for _ in range(10)
    ]
    return Timing(*np.min(rounds, axis=0).tolist())


if __name__ == "__main__":
    for name, timing in time_classifiers().items():
        print(f"{name}: {timing.ours_s * 1e6:.1f} µs, ONNX Runtime {timing.onnx_s * 1e6:.1f} µs")
