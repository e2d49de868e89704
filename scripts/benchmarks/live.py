"""The running daemon beside its peers."""

import compileall
import json
import os
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho
from rig import PEERS, Command, Program, send_paced, started
from workload import VGATEWAYD, Workload

import vgatewayd
from vgatewayd.core.frames import Frames, frame, join

RATE = 8000
ROUTED_ID = 0x7F0
Row = tuple[str, str, str, str]  # the measure, ours, the other's, and the ratio


class Live:
    def __init__(self, workload: Workload, folder: Path, port: int, seconds: float) -> None:
        self._workload, self._folder, self._port, self._seconds = workload, folder, port, seconds

    def cpu(self) -> Iterator[Row]:
        costs, memory = [], []
        for command in (
            self._daemon(),
            self._peer("reader"),
            lambda paths: [*PEERS, "floor", *paths],
        ):
            with started(command) as program:
                send_paced(program.buses, [self._workload.frames], RATE, 3)
                before = program.cpu_s()
                sent, dropped = send_paced(
                    program.buses, [self._workload.frames], RATE, self._seconds
                )
                assert not dropped, "frames were dropped; is the machine busy?"
                costs.append((program.cpu_s() - before) / sent * 1e6)
                memory.append(program.resident_mb())
        with started(lambda paths: [*PEERS, "starter", "", *paths]) as program:
            imports_mb = program.resident_mb()
        ours, peer, floor = costs
        name = self._workload.name
        yield f"CPU a frame, {name}", f"{ours:.1f} µs", f"peer {peer:.1f} µs", f"{ours / peer:.2f}"
        yield "… and the floor", "", f"floor {floor:.1f} µs", f"{ours / floor:.1f}"
        share = f"{imports_mb / memory[0]:.0%} imports"
        yield f"Resident memory, {name}", f"{memory[0]:.0f} MB", f"{imports_mb:.0f} MB", share

    def top_rate(self) -> Iterator[Row]:
        frames = self._workload.frames
        ids, counts = np.unique(frames["id"], return_counts=True)
        shares = [ids[counts.argsort()[bus::4]] for bus in range(4)]
        streams = [frames[np.isin(frames["id"], share)] for share in shares]
        with (
            self._daemon_drops() as drops,
            started(self._daemon([f"ids = {share.tolist()}" for share in shares]), 4) as program,
        ):
            ours, limit = _top_rate(program, streams, drops)
        with started(self._peer("reader"), 4) as program:
            peer, _ = _top_rate(program, streams, [0])
        ratio = f"{ours / peer:.1f} ×{limit}"
        yield "Highest rate with no drop, four buses", f"{ours:,.0f}/s", f"{peer:,.0f}/s", ratio

    def delay(self) -> Iterator[Row]:
        route = f'[[route]]\nfrom = {{bus = "0", id = {ROUTED_ID}}}\nto = {{bus = "1"}}'
        daemon = self._daemon(["", f"ids = []\ntransmit = true\n{route}"])
        found, costs = [], []
        for command in daemon, lambda paths: [*PEERS, "forwarder", str(ROUTED_ID), *paths]:
            with started(command, 2) as program:
                self._delays_s(program, 2)
                before = program.cpu_s()
                # The median of five rounds, since the host stalls any process now and then.
                rounds = [self._delays_s(program, self._seconds / 5) for _ in range(5)]
                found.append(np.median([np.percentile(r, [50, 99]) for r in rounds], axis=0) * 1e6)
                frames = RATE * self._seconds + sum(map(len, rounds))
                costs.append((program.cpu_s() - before) / frames * 1e6)
        for name, ours, peer in zip(("p50", "p99"), *found, strict=True):
            yield (
                f"Delay of a routed frame, {name}",
                f"{ours:.0f} µs",
                f"{peer:.0f} µs",
                f"{ours / peer:.2f}",
            )
        ours, peer = costs
        yield (
            "CPU a frame, with that route",
            f"{ours:.1f} µs",
            f"{peer:.1f} µs",
            f"{ours / peer:.2f}",
        )

    def start(self) -> Iterator[Row]:
        """The second copy of the package is on a read-only mount, where a user may make one."""
        copy = self._folder / "read-only"
        shutil.copytree(Path(vgatewayd.__file__).parent, copy / "vgatewayd", dirs_exist_ok=True)
        compileall.compile_dir(copy, quiet=1)
        mount = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && cd "$0" && exec "$@"'
        confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, copy]
        commands = {"peer": self._peer("starter"), "Start to ready": self._daemon()}
        if not subprocess.run([*confined, "true"], capture_output=True).returncode:
            commands["… from a read-only install"] = lambda paths: [
                *confined,
                *self._daemon()(paths),
            ]
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(6):
            for name, command in commands.items():
                with started(command) as program:
                    times[name].append(program.start_s)
        peer = statistics.median(times.pop("peer")[1:])
        for name, ours in ((name, statistics.median(runs[1:])) for name, runs in times.items()):
            yield name, f"{ours:.2f} s", f"{peer:.2f} s", f"{ours / peer:.2f}"

    def silence(self) -> Iterator[Row]:
        with started(self._daemon()) as program:
            send_paced(program.buses, [self._workload.frames], RATE, 1)
            time.sleep(8)
            before = program.cpu_s()
            time.sleep(self._seconds)
            yield (
                "A silent bus",
                f"{(program.cpu_s() - before) / self._seconds:.3%} of a core",
                "",
                "",
            )

    def _peer(self, name: str) -> Command:
        return lambda paths: [*PEERS, name, self._workload.dbc, *paths]

    def _daemon(self, more: Sequence[str] = ("",)) -> Command:
        """`more` has further lines of the config for each bus."""

        def command(paths: list[str]) -> list[str | Path]:
            lines = [
                f'vehicle = "bench"\nstate_dir = "."\nmqtt.url = "mqtt://127.0.0.1:{self._port}"'
            ]
            lines += [f"model = {json.dumps(os.fspath(self._workload.model))}"]
            for index, (path, keys) in enumerate(zip(paths, more, strict=True)):
                lines += [f'[[bus]]\nname = "{index}"\ninterface = "socket"\nchannel = "{path}"']
                lines += [f"dbc = [{json.dumps(os.fspath(self._workload.dbc))}]", keys]
            config = Path(paths[0]).with_name("gateway.toml")
            config.write_text("\n".join(lines))
            return [*VGATEWAYD, "run", "--config", config]

        return command

    @contextmanager
    def _daemon_drops(self) -> Iterator[list[int]]:
        """A list that gains the daemon's own total of drops with each `stats`."""
        totals = [0]
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _c, _d, m: totals.append(
            sum(json.loads(m.payload)["drops"].values())
        )
        client.connect("127.0.0.1", self._port)
        client.subscribe("vgatewayd/bench/stats")
        client.loop_start()
        yield totals
        client.disconnect()

    def _delays_s(self, program: Program, duration_s: float) -> list[float]:
        """From before a frame is sent until the kernel stamps it on the other bus."""
        source, target = program.buses
        probe, sent_at, arrived = frame(ROUTED_ID, bytes(8)), [time.monotonic()], []
        random = np.random.default_rng(0)
        gaps_s = iter(random.uniform(0.002, 0.008, int(duration_s * 500)))
        next_at = 0.0

        def send_probe() -> None:
            nonlocal next_at
            if (now := time.monotonic()) >= next_at:
                arrived.append(target.read(time.monotonic()).copy())
                next_at = now + next(gaps_s)
                sent_at.append(time.monotonic())
                source.send(probe)

        send_paced([source], [self._workload.frames], RATE, duration_s, send_probe)
        time.sleep(0.2)
        times = join([*arrived, target.read(time.monotonic())])["time"]
        assert len(times) == len(sent_at) - 1, "a routed frame was lost"
        return (times - sent_at[1:]).tolist()


def _top_rate(program: Program, streams: list[Frames], drops: list[int]) -> tuple[float, str]:
    """Bisects on trials that outlast the buffers, and says if the sender was the limit."""
    good, bad, limit, trial_s = 0.0, np.inf, "", 5
    send_paced(program.buses, streams, RATE, 2)
    while bad > 1.08 * good:
        rate = max(2 * good, 32_000) if bad == np.inf else (good + bad) / 2
        before = drops[-1]
        sent, dropped = send_paced(program.buses, streams, rate, trial_s)
        reports = len(drops)
        deadline = time.monotonic() + (11 if reports > 1 or not good else 1)
        while len(drops) == reports and time.monotonic() < deadline:
            send_paced(program.buses, streams, 400, 0.2)
        if dropped or drops[-1] > before:
            bad, limit = rate, ""
        elif sent < 0.98 * rate * trial_s:
            return max(good, sent / trial_s), " or more: the sender's limit"
        else:
            good = rate
    return good, limit


@contextmanager
def mosquitto(folder: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        raise SystemExit("The benchmark needs Mosquitto.")
    with subprocess.Popen(
        [program, "-c", folder / "mosquitto.conf"], stderr=subprocess.DEVNULL
    ) as broker:
        try:
            yield port
        finally:
            broker.terminate()
