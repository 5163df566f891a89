"""Pixels in, pixels and numbers out. Nothing here imports Django."""

import os

# ONNX Runtime reads this when it is imported. Without it, it stores a device id under ~/.cache and
# sends usage events to Microsoft. Every entry point imports this package first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
