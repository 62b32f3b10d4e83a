"""The front ends and default models beside their peers, in CPU time on one thread.

    python -m benchmarks.models

With RIGWATCH_DATASETS set, the default network and the original-size one are also trained and
tested on `cwru`.
"""

import os
import time
from pathlib import Path

import numpy as np
import pywt
import reservoirpy.nodes
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from daq_service.settings.bundles import load_bundle
from rigwatch_drivers.block import Channel
from rigwatch_models.monitor import SPEED_POINTS, Windows
from rigwatch_models.signal.reservoir import LANE, RIDGE, WASHOUT, Reservoir, draw_weights
from rigwatch_models.signal.wavelets import packet_energies

RATE_HZ, WINDOW, BATCH = 51_200, 8192, 32
FIVE = ("db7", "sym3", "coif4", "bior6.8", "rbio6.8")
SIGNALS = np.random.default_rng(0).standard_normal((BATCH, WINDOW), np.float32)


def ms_a_window(work, windows=BATCH, repeats=7):
    work()
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return 1000 * float(np.median(times)) / windows


def their_image(x, wavelet):
    tree = pywt.WaveletPacket(x, wavelet, "periodization", 6)
    return np.array([node.data for node in tree.get_level(6, "freq")])


def energies():
    def theirs():
        return np.array([[(their_image(x, w) ** 2).sum(axis=1) for w in FIVE] for x in SIGNALS])

    def ours():
        return packet_energies(SIGNALS, FIVE, 6)

    gap = np.abs(ours() / theirs().reshape(BATCH, -1) - 1).max()
    agreement = f"largest relative difference {gap:.0e}"
    return "320 wavelet energies", "PyWavelets", ms_a_window(ours), ms_a_window(theirs), agreement


def reservoir(units=100, leak=0.3):
    weights = draw_weights(units, 0.9, seed=0)
    ours = Reservoir(weights, leak)
    recurrent, bias, driving = np.split(weights.astype(float), [units, units + 1], axis=1)
    peer = reservoirpy.nodes.Reservoir(W=recurrent, Win=driving, bias=bias[:, 0], lr=leak)

    def their_states(x):
        """The same lanes, each from rest."""
        states = []
        for lane in x.reshape(-1, LANE, 1):
            states.append(peer.run(lane[:-1]))
            peer.reset()
        return np.array(states)

    def theirs():
        for x in SIGNALS[:4]:
            states = their_states(x)[:, WASHOUT - 1 :].reshape(-1, units)
            targets = x.reshape(-1, LANE)[:, WASHOUT:].reshape(-1, 1)
            reservoirpy.nodes.Ridge(ridge=RIDGE * len(states)).fit(states, targets)

    lanes = SIGNALS[0].reshape(1, -1, LANE).swapaxes(1, 2)
    our_states = np.array([rows[0, :units].copy() for rows in ours.run(lanes)]).transpose(2, 0, 1)
    gap = np.abs(our_states - their_states(SIGNALS[0])).max()
    times = ms_a_window(lambda: ours.readouts(SIGNALS)), ms_a_window(theirs, 4)
    return (
        f"{units} units and readout",
        "reservoirpy",
        *times,
        f"states within {gap:.0e}",
    )


def original_network(classes=10):
    """100 and 40 kernels of 5 x 5 and 1000 hidden units, on the 64 x 128 coefficients."""
    return nn.Sequential(
        *(nn.Conv2d(1, 100, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(100, 40, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(40 * 13 * 29, 1000), nn.ReLU(), nn.Linear(1000, classes)),
    )


def their_images(signals):
    return torch.from_numpy(np.array([their_image(x, "db5") for x in signals]))[:, None]


def starter_ms(name):
    monitor = load_bundle(f"starter:{name}").monitor(RATE_HZ, [Channel("", "accelerometer", "g")])
    windows = Windows(SIGNALS[:, None], np.full((BATCH, SPEED_POINTS), 720.0), np.full(BATCH, 30.0))
    return ms_a_window(lambda: monitor.score(windows))


def severity():
    network, levels = original_network().eval(), torch.linspace(0, 100, 10)

    @torch.inference_mode()
    def theirs():
        return network(their_images(SIGNALS)).softmax(dim=1) @ levels

    folder = os.environ.get("RIGWATCH_DATASETS")
    accuracy = cwru_accuracy(Path(folder, "cwru")) if folder else "accuracy not measured"
    peer = "PyWavelets and the original-size network in torch"
    times = starter_ms("gear-severity"), ms_a_window(theirs, repeats=3)
    return "Window to severity", peer, *times, accuracy


def cwru_accuracy(folder, epochs=6):
    """Both networks learn the same windows of loads 0 and 1, and are tested on load 2."""
    from daq_service.datasets.loading import load_examples
    from daq_service.datasets.request import DatasetRequest
    from rigwatch_models.training.methods import fit

    images, raw = (
        load_examples([folder], DatasetRequest(kind, where=("label!=normal",)))
        for kind in ("wavelet-image", "samples")
    )
    tested = images.column("load_hp") == "2"
    predictions = fit("wpd-dcnn", images.take(~tested)).predict(images.take(tested))
    ours = np.mean(predictions.labels == images.labels[tested])

    torch.manual_seed(0)
    x = their_images(raw.features)
    x /= x[~tested].std()
    y = torch.from_numpy(np.unique(raw.labels, return_inverse=True)[1])
    network = original_network(9)
    optimiser = torch.optim.Adam(network.parameters(), 3e-4, fused=True)
    trained = torch.from_numpy(np.flatnonzero(~tested))
    for _ in range(epochs):
        for rows in trained[torch.randperm(len(trained))].split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimiser.step()
    with torch.inference_mode():
        answers = torch.cat([network(part).argmax(dim=1) for part in x[tested].split(BATCH)])
    theirs = (answers == y[tested]).double().mean()
    return f"`cwru` load 2: {100 * ours:.1f} % right against {100 * theirs:.1f} %"


def main():
    torch.set_num_threads(1)
    print(f"| Work, in batches of {BATCH} | Beside | Ours, ms | Theirs, ms | Ratio | Agreement |")
    print("|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for measure in (energies, reservoir, severity):
            work, peer, ours, theirs, agreement = measure()
            times = f"{ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x"
            print(f"| {work} | {peer} | {times} | {agreement} |", flush=True)
        both = starter_ms("gear-severity") + starter_ms("gear-anomaly")
    cores = 56 * RATE_HZ / WINDOW * both / 1000
    print(f"\nBoth default models take {both:.2f} ms a window: {cores:.2f} cores for 56 channels.")


if __name__ == "__main__":
    main()
