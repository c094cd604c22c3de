"""ONNX Runtime sessions: the choice of device, and the options that keep them quiet, exact and fast."""

import ctypes
import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from recipe_embed.errors import RecipeError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime as ort

ort.disable_telemetry_events()  # in case the program imported it first

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
SWAP_COMMANDS = 'pip uninstall -y onnxruntime onnxruntime-gpu && pip install "onnxruntime-gpu[cuda,cudnn]"'
Feeds = dict[str, NDArray[Any]]


def open_session(
    graph: Path, device: str, threads: int = 1, files: Mapping[str, Path] | None = None, *, saturates: bool = False
) -> ort.InferenceSession:
    """`files` are the graph's weight files by name, where they are not all beside it. See `Bundle.saturates`."""
    options = ort.SessionOptions()
    # One stream per core beats one stream over all cores, and a session with no pool starts no threads.
    options.intra_op_num_threads = threads
    # Otherwise a pool's threads keep their cores busy after a run, waiting for the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if saturates:  # switches x86 to uint8 x uint8, which is up to twice as slow
        options.add_session_config_entry("session.x64quantprecision", "1")
    # A memory plan is kept for every input shape ever seen, and ours keep changing.
    options.enable_mem_pattern = False
    # Its warnings are about its own optimiser. Failures still raise.
    options.log_severity_level = 3
    if files:  # ONNX Runtime opens no file outside the graph's folder, even by a link, so it is handed memory maps
        maps = [np.memmap(path, np.uint8, "r") for path in files.values()]
        options.add_external_initializers_from_files_in_memory(list(files), maps, list(map(len, maps)))
    if device == "cuda":
        with redirect_stdout(sys.stderr):  # it prints what it misses
            ort.preload_dlls()  # finds CUDA and cuDNN where pip put them
    session = ort.InferenceSession(
        graph,
        options,
        [CUDA if device == "cuda" else CPU],
        # On a CPU this fused kernel is slower than the Add and LayerNormalization that it replaces.
        disabled_optimizers=[] if device == "cuda" else ["SkipLayerNormFusion"],
        # Otherwise a CUDA failure, even inside run(), moves the session to the CPU with only a print.
        enable_fallback=False,
    )
    if device == "cuda" and CUDA not in session.get_providers():
        raise RuntimeError("ONNX Runtime could not load its CUDA provider")
    _open_sessions.add(session)
    return session


def _abandon_sessions() -> None:
    """A forked child must never free its parent's sessions: that would wait for threads that it does not have."""
    for session in list(_open_sessions):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


_open_sessions: WeakSet[ort.InferenceSession] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_sessions)


def choose_device(device: str, probe: Path) -> str:
    """Where to run. CUDA works if the graph at `probe` opens on it."""
    if device not in ("auto", "cpu", "cuda"):
        raise RecipeError(f"device: expected 'auto', 'cpu' or 'cuda', got {device!r}")
    if device == "cpu" or (device == "auto" and CUDA not in ort.get_available_providers()):
        return "cpu"
    problem = _cuda_problem(probe)
    if problem and device == "cuda":
        raise RecipeError(f"device='cuda' cannot be used: {problem}")
    return "cpu" if problem else "cuda"


def _cuda_problem(probe: Path) -> str | None:
    from importlib.metadata import distributions

    if CUDA not in ort.get_available_providers():
        if any(distributions(name="onnxruntime-gpu")):
            return f"onnxruntime and onnxruntime-gpu are both installed, and overwrite each other. Run: {SWAP_COMMANDS}"
        return f"this ONNX Runtime is built for the CPU alone. Run: {SWAP_COMMANDS}"
    if not _has_nvidia_driver():
        return "this machine has no NVIDIA driver, or its container was not given the GPU"
    try:
        open_session(probe, "cuda")
    except Exception as error:  # ONNX Runtime's errors share no base class
        needs = "It needs an NVIDIA GPU and driver, and the CUDA and cuDNN libraries"
        return f"{error}. {needs}, which this installs: {SWAP_COMMANDS}"
    return None


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


class HostRows:
    """A table of vectors that some graphs fill and another reads."""

    def __init__(self, array: NDArray[np.floating]) -> None:
        self.array = array

    def fill(self, start: int, session: ort.InferenceSession, feeds: Feeds) -> None:
        (vectors,) = session.run(["vectors"], feeds)
        self.array[start : start + len(vectors)] = vectors

    def feed(self, session: ort.InferenceSession, feeds: Feeds) -> NDArray[np.floating]:
        vectors: NDArray[np.floating] = session.run(["vectors"], {"texts": self.array, **feeds})[0]
        return vectors


class DeviceRows:
    """The same, kept on the device: BERT writes straight into the table, and the next graph reads it there."""

    def __init__(self, array: NDArray[np.floating], device: str) -> None:
        self._array, self._device = array, device
        self._value = ort.OrtValue.ortvalue_from_numpy(array, device)

    def fill(self, start: int, session: ort.InferenceSession, feeds: Feeds) -> None:
        binding = self._bound(session, feeds)
        shape = len(feeds["lengths"]), self._array.shape[1]
        address = self._value.data_ptr() + start * self._array.strides[0]
        binding.bind_output("vectors", self._device, 0, self._array.dtype.type, shape, address)
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()  # the next graph is another session, with a CUDA stream of its own

    def feed(self, session: ort.InferenceSession, feeds: Feeds) -> NDArray[np.floating]:
        binding = self._bound(session, feeds)
        binding.bind_ortvalue_input("texts", self._value)
        binding.bind_output("vectors")
        session.run_with_iobinding(binding)
        vectors: NDArray[np.floating] = binding.copy_outputs_to_cpu()[0]
        return vectors

    @staticmethod
    def _bound(session: ort.InferenceSession, feeds: Feeds) -> ort.IOBinding:
        binding = session.io_binding()
        for name, array in feeds.items():
            binding.bind_cpu_input(name, array)
        binding.synchronize_inputs()
        return binding
