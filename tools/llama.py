"""A real llama.cpp server on loopback with SmolLM2-135M. It makes real tool calls, and its answers are junk.

llama.cpp comes from PATH, or else from conda-forge by micromamba. Both it and the model go into build/llama.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BUILD = Path(__file__).parents[1] / "build" / "llama"
PACKAGE = "llama.cpp=9222=cpu*"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = Path(__file__).with_name("llama-tools.jinja")
START_SECONDS = 120


def server() -> str:
    installed = BUILD / "env" / "bin" / "llama-server"
    if not (shutil.which("llama-server") or installed.exists()):
        if not shutil.which("micromamba"):
            sys.exit("Put llama.cpp's llama-server on PATH, or micromamba, which will fetch it.")
        options = ["--quiet", "--yes", "--prefix", BUILD / "env", "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", *options, PACKAGE], check=True)
    return shutil.which("llama-server") or str(installed)


def model() -> Path:
    path = BUILD / "smollm2-135m.gguf"
    if not path.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as draft:
            _convert(Path(draft, path.name))
            Path(draft, path.name).rename(path)
    return path


def _convert(path: Path) -> None:
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    source = Path(
        snapshot_download(REPOSITORY, allow_patterns=["*.safetensors", "config.json", "tokenizer.json"])
    )
    config, tokenizer = (
        json.loads((source / f"{name}.json").read_text()) for name in ("config", "tokenizer")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source / "model.safetensors").items():
        weights = tensor.float().numpy()
        if count := heads.get(name.split(".")[-2]):
            # transformers rotates the two halves of a head against each other, and llama.cpp adjacent pairs.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim > 1 else gguf.GGMLQuantizationType.F32
        name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def running(port: int) -> Iterator[str]:
    """Yields the value for OPENAI_BASE_URL."""
    command = [server(), "--model", model(), "--host", "127.0.0.1", "--port", str(port), "--parallel", "1"]
    command += ["--jinja", "--chat-template-file", TEMPLATE, "--ctx-size", "8192", "--threads", "1"]
    command += ["--temp", "0", "--n-predict", "80"]
    output, opener = BUILD / "output.txt", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with output.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while True:
                with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/health", timeout=5):
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"llama-server did not start: see {output}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    with running(parser.parse_args().port) as url, suppress(KeyboardInterrupt):
        print(f"export OPENAI_BASE_URL={url}", flush=True)
        while True:
            time.sleep(3600)
