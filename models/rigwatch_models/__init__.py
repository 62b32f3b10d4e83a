"""Arrays in, results out: windows, wavelets, bundles, indicators, diagnostics and training."""

import os

# Unless this is set before it loads, ONNX Runtime sends usage reports to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
