"""What the peers need before they are timed: their models, and Optimum's own environment."""

import site
import subprocess
import sys
import venv
from pathlib import Path

from huggingface_hub import hf_hub_download
from peers import MINILM, MINILM_ONNX, ONNX_FP32, ONNX_INT8, silence_openvino, text_feeder
from workload import as_text, recipes_from

_TOKENIZER = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
_POOLING = ["modules.json", "sentence_bert_config.json", "1_Pooling/config.json"]
_SAMPLES = 32  # to calibrate on
_EXPORT = """
import sys
from optimum.onnxruntime import AutoQuantizationConfig, ORTModelForFeatureExtraction, ORTQuantizer
model = ORTModelForFeatureExtraction.from_pretrained(sys.argv[1], export=True)
ORTQuantizer.from_pretrained(model).quantize(AutoQuantizationConfig.avx512_vnni(is_static=False), sys.argv[2])
"""


def minilm() -> str:
    return _download(MINILM, [*_TOKENIZER, *_POOLING, "vocab.txt", "model.safetensors"])


def minilm_onnx() -> str:
    return _download(MINILM_ONNX, [*_TOKENIZER, ONNX_FP32, ONNX_INT8])


def openvino_model(path: Path) -> str:
    """MiniLM through NNCF's static quantization. OpenVINO is slow on ONNX Runtime's dynamic kind."""
    if not path.exists():
        silence_openvino()
        import nncf
        import openvino

        folder = minilm_onnx()
        samples = nncf.Dataset(list(map(as_text, recipes_from(None, _SAMPLES))), text_feeder(folder))
        model = openvino.Core().read_model(Path(folder, ONNX_FP32))
        path.parent.mkdir(parents=True, exist_ok=True)
        quantized = nncf.quantize(model, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=_SAMPLES)
        openvino.save_model(quantized, path, compress_to_fp16=False)
    return str(path)


def optimum_python(environment: Path) -> Path:
    """optimum-onnx needs an older transformers, so it lives apart. It borrows the rest, torch included, from here."""
    python = environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        print(f"setting up {environment}", file=sys.stderr)
        venv.create(environment, symlinks=sys.platform != "win32")
        packages = Path(_output(python, "import sysconfig; print(sysconfig.get_path('purelib'))"))
        (packages / "borrowed.pth").write_text("".join(f"{folder}\n" for folder in site.getsitepackages()))
    if not _output(python, "import importlib.util as u; print(u.find_spec('optimum') or '')"):
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-warn-conflicts", "optimum-onnx==0.1.0"], check=True)
    return python


def optimum_model(python: Path, folder: Path) -> str:
    """MiniLM through Optimum's stock export and dynamic quantization."""
    if not (folder / "ort_config.json").exists():  # written after the graph
        subprocess.run([python, "-W", "ignore", "-c", _EXPORT, minilm(), folder], check=True)
    return str(folder)


def _download(repository: str, files: list[str]) -> str:
    paths = [hf_hub_download(repository, file) for file in files]
    return str(Path(paths[0]).parent)


def _output(python: Path, program: str) -> str:
    return subprocess.check_output([python, "-c", program], text=True).strip()
