"""Compares examples/llama with `transformers`, for the published SmolLM2-135M-Instruct or a folder of your own.

Tokens and greedy text must be equal, from the folder and from a GGUF file made of it, and so must the logits of a copy
in shards of FP8. It also prints how far Q8_0 and Q4_0 move the predictions.

It needs torch, transformers and gguf, and downloads 270 MB, so it is no part of scripts/test.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

TOLERANCE = 1e-3
PROMPTS = [
    "The history of the bicycle began in 1817, when",
    "Größe, naïve café: 日本語のテキスト, Привет, مرحبا 🙂👍🏽 ½ ٣٤ e\u0301",
    "def f(x):\r\n\t\treturn  x**2 + 1234.5   \n\n  12 I'LL we've\u00a0\u2003 <|endoftext|> <|im_",
]
MESSAGES = ["What is the capital of France?", "Übersetze ins Englische: „Grüße aus Köln“ ☕"]
Type = gguf.GGMLQuantizationType


def write_gguf(model, folder, path, kind):
    """As llama.cpp's converter does for SmolLM, with every matrix in one format."""
    c, source = model.config, json.loads((folder / "tokenizer.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(c.num_hidden_layers)
    writer.add_context_length(c.max_position_embeddings)
    writer.add_embedding_length(c.hidden_size)
    writer.add_feed_forward_length(c.intermediate_size)
    writer.add_head_count(c.num_attention_heads)
    writer.add_head_count_kv(c.num_key_value_heads)
    writer.add_layer_norm_rms_eps(c.rms_norm_eps)
    writer.add_rope_freq_base(c.rope_parameters["rope_theta"])
    ids, special = source["model"]["vocab"], {token["content"] for token in source["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(source["model"]["merges"])
    writer.add_eos_token_id(c.eos_token_id)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, c.num_hidden_layers)
    for name, parameter in model.named_parameters():
        w = parameter.detach().numpy()
        if "q_proj" in name or "k_proj" in name:
            w = w.reshape(-1, 2, c.head_dim // 2, w.shape[1]).swapaxes(1, 2).reshape(w.shape)
        own = kind if w.ndim == 2 else Type.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(w, own), raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_fp8_shards(model, folder, copy):
    """With a scale for each row of a layer's matrices. The model is left with the values that the files stand for."""
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("*.safetensors*"))
    tensors = {name: parameter.detach() for name, parameter in model.named_parameters()}
    for name in [name for name in tensors if "_proj" in name]:
        w = tensors[name]
        scale = w.abs().amax(1, keepdim=True) / 448
        tensors |= {name: (w / scale).to(torch.float8_e4m3fn), f"{name}_scale": scale}
        w.copy_(tensors[name].float() * scale)
    shards = {name: f"model-{i % 3}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file({name: w for name, w in tensors.items() if shards[name] == shard}, copy / shard)
    (copy / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    return copy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--examples", type=Path, default=Path("build/examples"))
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--keep", type=Path, help="a folder to leave the GGUF files in")
    a = parser.parse_args()
    patterns = ["*.json", "model.safetensors"]
    folder = a.folder or Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=patterns))
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    scratch = tempfile.TemporaryDirectory()
    files = {kind: (a.keep or Path(scratch.name)) / f"{kind}.gguf" for kind in ("F32", "Q8_0", "Q4_0")}
    for kind, path in files.items():
        write_gguf(model, folder, path, Type[kind])
    failures = 0

    def report(is_good, text):
        nonlocal failures
        failures += not is_good
        print("ok  " if is_good else "FAIL", text, flush=True)

    def tenon_logits(path, prompt):
        subprocess.run([a.examples / "llama_logits", path, prompt, f"{scratch.name}/out.npz"], check=True)
        return dict(np.load(f"{scratch.name}/out.npz"))

    def compare_text(ids, *arguments):
        new = model.generate(torch.tensor([ids]), max_new_tokens=a.tokens, do_sample=False)[0, len(ids) :].tolist()
        expected = tokenizer.decode(new[:-1] if new[-1] == model.config.eos_token_id else new)
        for path in folder, files["F32"]:
            command = [a.examples / "llama", path, *arguments, "--tokens", str(a.tokens)]
            text = subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace")
            report(text == expected, f"{path.name}: {text!r}")

    def compare_logits(prompt, *paths):
        ids = tokenizer.encode(prompt)
        expected = model(torch.tensor([ids])).logits[0].detach().numpy()
        for path in paths:
            found = tenon_logits(path, prompt)
            error = np.abs(found["logits"] - expected).max() if found["tokens"].tolist() == ids else np.inf
            report(error < TOLERANCE, f"{path.name}: {len(ids)} tokens, logits off by {error:.1e}")

    for prompt in PROMPTS:
        compare_logits(prompt, folder, files["F32"])
        compare_text(tokenizer.encode(prompt), prompt)
    for message in MESSAGES:
        chat = tokenizer.apply_chat_template([{"role": "user", "content": message}], add_generation_prompt=True)
        compare_text(chat["input_ids"], message, "--chat")

    text = " ".join(PROMPTS[:1] + MESSAGES)
    exact = torch.tensor(tenon_logits(folder, text)["logits"]).log_softmax(-1)
    for kind in "Q8_0", "Q4_0":
        rough = torch.tensor(tenon_logits(files[kind], text)["logits"]).log_softmax(-1)
        print(f"{kind}: mean KL divergence from f32 {(exact.exp() * (exact - rough)).sum(-1).mean():.4f}")
    compare_logits(text, write_fp8_shards(model, folder, (a.keep or Path(scratch.name)) / "FP8"))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
