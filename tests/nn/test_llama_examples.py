"""examples/llama on a tiny model of random weights, as a folder and as GGUF, against the model written in NumPy."""

import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

EXAMPLES = Path(os.environ["TENON_BUILD"]) / "examples"
THOROUGH = os.environ["TENON_DEVICE"] == "host" or os.environ.get("TENON_TEST_FULL") == "1"
WIDTH, HEADS, KEY_HEADS, HEAD, LAYERS, CONTEXT, BASE = 32, 4, 2, 8, 2, 600, 500.0

PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
OTHERS = [byte for byte in range(256) if byte not in PRINTABLE]
SPELLINGS = [chr(byte if byte in PRINTABLE else 256 + OTHERS.index(byte)) for byte in range(256)]
MERGES = ["h e", "Ġ t", "t h", "Ġt he", "1 2", "Ã ©", "Ġ Ġ", "' s", "e Ġ"]
SPECIAL = ["<|im_start|>", "<|im_end|>"]
TOKENS = SPELLINGS + [merge.replace(" ", "") for merge in MERGES] + ["word"] + SPECIAL
START, END = len(TOKENS) - 2, len(TOKENS) - 1
TEMPLATE = "{% if x %}{{ '<|im_start|>system\nBe brief<|im_end|>\n' }}{% endif %}{{ '<|im_start|>' + role }}"

# By name in a folder: the name in GGUF, and the shape.
LAYER = {
    "input_layernorm": ("attn_norm", [WIDTH]),
    "self_attn.q_proj": ("attn_q", [HEADS * HEAD, WIDTH]),
    "self_attn.k_proj": ("attn_k", [KEY_HEADS * HEAD, WIDTH]),
    "self_attn.v_proj": ("attn_v", [KEY_HEADS * HEAD, WIDTH]),
    "self_attn.o_proj": ("attn_output", [WIDTH, HEADS * HEAD]),
    "post_attention_layernorm": ("ffn_norm", [WIDTH]),
    "mlp.gate_proj": ("ffn_gate", [64, WIDTH]),
    "mlp.up_proj": ("ffn_up", [64, WIDTH]),
    "mlp.down_proj": ("ffn_down", [WIDTH, 64]),
}
TENSORS = {
    "model.embed_tokens": ("token_embd", [len(TOKENS), WIDTH]),
    "lm_head": ("output", [len(TOKENS), WIDTH]),
    "model.norm": ("output_norm", [WIDTH]),
    **{
        f"model.layers.{i}.{k}": (f"blk.{i}.{name}", shape) for i in range(LAYERS) for k, (name, shape) in LAYER.items()
    },
}
# Multiples of 1/256 below 1/2, which Q8_0 holds exactly. The last token, which ends a text, is never the likeliest.
RNG = np.random.default_rng(1)
W = {k: RNG.integers(-127, 128, shape) / 256 + (len(shape) == 1) for k, (_, shape) in TENSORS.items()}
W["lm_head"][END] = 0
FREQUENCIES = BASE ** (-np.arange(0, HEAD, 2) / HEAD)


def reference_logits(ids, frequencies=FREQUENCIES):
    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * W[name]

    def heads(x, name):
        x = (x @ W[name].T).reshape(len(ids), -1, HEAD).swapaxes(0, 1)
        return x.repeat(HEADS // len(x), 0)

    def turned(x):
        pairs = (x[..., : HEAD // 2] + 1j * x[..., HEAD // 2 :]) * np.exp(1j * np.outer(range(len(ids)), frequencies))
        return np.concatenate([pairs.real, pairs.imag], -1)

    x = W["model.embed_tokens"][list(ids)]
    for layer in (f"model.layers.{i}." for i in range(LAYERS)):
        q, k, v = (heads(norm(x, layer + "input_layernorm"), f"{layer}self_attn.{name}_proj") for name in "qkv")
        shares = np.tril(np.exp(turned(q) @ turned(k).swapaxes(1, 2) / HEAD**0.5))
        mixed = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(len(ids), -1)
        x = x + mixed @ W[layer + "self_attn.o_proj"].T
        gate, up = (norm(x, layer + "post_attention_layernorm") @ W[f"{layer}mlp.{n}_proj"].T for n in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ W[layer + "mlp.down_proj"].T
    return norm(x, "model.norm") @ W["lm_head"].T


def continuation(ids, count):
    for _ in range(count):
        ids = [*ids, int(reference_logits(ids)[-1].argmax())]
    return ids[-count:]


def bytes_of(ids):
    return bytes(SPELLINGS.index(character) for i in ids for character in TOKENS[i])


def write_folder(folder, tokenizer=(), **changes):
    config = {"model_type": "llama", "hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    config |= {"num_key_value_heads": KEY_HEADS, "max_position_embeddings": CONTEXT, "rms_norm_eps": 1e-5}
    config |= {"rope_theta": BASE, "eos_token_id": END, **changes}
    steps = [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel", "add_prefix_space": False}]
    tokenizer = {
        "model": {"type": "BPE", "vocab": {token: i for i, token in enumerate(TOKENS[:START])}, "merges": MERGES},
        "added_tokens": [{"id": TOKENS.index(token), "content": token} for token in SPECIAL],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        **dict(tokenizer),
    }
    folder.mkdir(exist_ok=True)
    for name, value in ("config", config), ("tokenizer", tokenizer), ("tokenizer_config", {"chat_template": TEMPLATE}):
        (folder / f"{name}.json").write_text(json.dumps(value))
    save_file({f"{name}.weight": w.astype(np.float32) for name, w in W.items()}, folder / "model.safetensors")
    return folder


def packed(value):
    """A value's type in GGUF, and its bytes."""
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        return 9, struct.pack("<IQ", packed(value[0])[0], len(value)) + b"".join(packed(item)[1] for item in value)
    return (6, struct.pack("<f", value)) if isinstance(value, float) else (4, struct.pack("<I", value))


def write_gguf(path, pre="smollm", divisors=None):
    sizes = {"embedding_length": WIDTH, "block_count": LAYERS, "context_length": CONTEXT, "rope.freq_base": BASE}
    attention = {"head_count": HEADS, "head_count_kv": KEY_HEADS, "layer_norm_rms_epsilon": 1e-5}
    words = {"model": "gpt2", "pre": pre, "tokens": TOKENS, "merges": MERGES, "bos_token_id": START}
    words |= {"eos_token_id": END, "token_type": [3 if token in SPECIAL else 1 for token in TOKENS]}
    metadata = {"general.architecture": "llama", "tokenizer.chat_template": TEMPLATE}
    for prefix, group in ("llama", sizes), ("llama.attention", attention), ("tokenizer.ggml", words):
        metadata |= {f"{prefix}.{key}": value for key, value in group.items()}
    tensors = {TENSORS[name][0]: w for name, w in W.items()} | ({"rope_freqs": np.array(divisors)} if divisors else {})
    header, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)), b""
    for key, value in metadata.items():
        header += packed(key)[1] + struct.pack("<I", packed(value)[0]) + packed(value)[1]
    for name, w in tensors.items():
        if name.endswith(("attn_q", "attn_k")):
            w = w.reshape(-1, 2, HEAD // 2, WIDTH).swapaxes(1, 2).reshape(w.shape)
        header += packed(f"{name}.weight")[1]
        header += struct.pack(f"<I{w.ndim}QIQ", w.ndim, *w.shape[::-1], 8 if w.ndim == 2 else 0, len(data))
        if w.ndim == 2:
            data += b"".join(struct.pack("<e32b", 1 / 256, *block) for block in (w * 256).astype(int).reshape(-1, 32))
        else:
            data += w.astype("<f4").tobytes()
        data += bytes(-len(data) % 32)
    path.write_bytes(header + bytes(-len(header) % 32) + data)
    return path


@unittest.skipUnless(THOROUGH and (EXAMPLES / "llama").exists(), "it compiles many kernels, or is not built")
class Llama(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.folder, self.gguf = write_folder(self.scratch / "model"), write_gguf(self.scratch / "model.gguf")

    def llama(self, *arguments, status=0):
        done = subprocess.run([EXAMPLES / "llama", *arguments], capture_output=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr.decode() if status else done.stdout

    def check(self, model, prompt, pieces, frequencies=FREQUENCIES):
        subprocess.run([EXAMPLES / "llama_logits", model, prompt, self.scratch / "out.npz"], check=True)
        with np.load(self.scratch / "out.npz") as found:
            self.assertEqual([TOKENS[i] for i in found["tokens"]], pieces.split())
            np.testing.assert_allclose(found["logits"], reference_logits(found["tokens"], frequencies), atol=1e-4)

    def test_tokens_and_logits(self):
        for model in self.folder, self.gguf:
            prompt = "the the   12é's<|im_end|>word\n日"
            self.check(model, prompt, "t he Ġthe ĠĠ Ġ 1 2 Ã© 's <|im_end|> w o r d Ċ æ Ĺ ¥")
        self.check(self.folder, "  \u2003  \u180e's", "ĠĠ â Ģ ĥ Ġ Ġ á ł İ ' s")  # the second is no white space

    def test_the_tokenizer_and_the_rope_of_llama_3(self):
        # In 64 positions the pairs turn 10.2, 2.15, 0.46 and 0.10 times.
        blend = (64 * FREQUENCIES[1] / (2 * np.pi) - 1) / 3
        divisors = [1, 1 / (blend + (1 - blend) / 8), 8, 8]
        scaling = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
        steps = [{"type": "Split", "pattern": {"Regex": r"\p{N}{1,3}"}, "behavior": "Isolated"}]
        tokenizer = json.loads((self.folder / "tokenizer.json").read_text())
        tokenizer["pre_tokenizer"]["pretokenizers"] = [*steps, {"type": "ByteLevel", "use_regex": False}]
        tokenizer["model"] |= {"ignore_merges": True, "merges": [merge.split() for merge in MERGES]}
        tokenizer["post_processor"] = {"processors": [{"single": [{"SpecialToken": {"id": SPECIAL[0]}}, {}]}]}
        write_folder(self.folder, tokenizer, rope_scaling=scaling | {"original_max_position_embeddings": 64})
        for model in self.folder, write_gguf(self.gguf, "llama-bpe", divisors):
            self.check(model, "word1212", "<|im_start|> word 12 1 2", FREQUENCIES / divisors)

    def test_weights_of_8_bits_are_scaled(self):
        tensors = {f"{name}.weight": w.astype(np.float32) for name, w in W.items()}
        for name, shape in ("model.layers.0.mlp.up_proj", [64, 1]), ("lm_head", []):
            scale = np.resize([1, -1], shape).astype(np.float32) / 256
            tensors |= {f"{name}.weight": (W[name] / scale).astype(np.int8), f"{name}.weight_scale": np.array(scale)}
        save_file(tensors, self.folder / "model.safetensors")
        self.check(self.folder, "abc", "a b c")
        for part, cause in ("weight_scale", "one for each row"), ("weight_scale_inv", "blocks"), ("bias", "biases"):
            save_file(tensors | {f"lm_head.{part}": np.ones(3, np.float32)}, self.folder / "model.safetensors")
            self.assertIn(cause, self.llama(self.folder, "a", status=1))

    def test_greedy_text(self):
        chat = [START, *b"system\nBe brief", END, 10, START, *b"user\nab", END, 10, START, *b"assistant\n"]
        for model in self.folder, self.gguf:
            self.assertEqual(self.llama(model, "abc", "--tokens", "12"), bytes_of(continuation(b"abc", 12)))
            self.assertEqual(self.llama(model, "ab", "--chat", "--tokens", "6"), bytes_of(continuation(chat, 6)))
            for name in "f16", "bf16":
                text = self.llama(model, "abc", "--tokens", "2", "--type", name)
                self.assertEqual(text, bytes_of(continuation(b"abc", 2)))

    def test_text_ends_at_its_last_token_or_with_the_context(self):
        prompt = "abc" * (CONTEXT // 3 - 1)
        self.assertEqual(self.llama(self.gguf, prompt), bytes_of(continuation(prompt.encode(), 4)))
        first, second = continuation(b"abc", 2)
        self.assertEqual(self.llama(write_folder(self.folder, eos_token_id=[END, second]), "abc"), bytes_of([first]))

    def test_a_temperature_samples(self):
        texts = {self.llama(self.folder, "abc", "--temperature", "5", "--tokens", "20") for _ in range(4)}
        self.assertGreater(len(texts), 1)

    def test_mistakes_name_their_cause(self):
        for flags in ["--tokens", "1.5"], ["--temperature", "-1"], ["--type", "i8"], ["more"]:
            self.assertIn("usage", self.llama(self.folder, "a", *flags, status=2))
        for prompt, cause in ("", "empty"), (b"a\xff", "UTF-8"), ("a" * (CONTEXT + 1), "601 tokens"):
            self.assertIn(cause, self.llama(self.folder, prompt, status=1))
        self.assertIn("config.json", self.llama(self.scratch, "a", status=1))
        self.assertIn('"qwen2"', self.llama(write_gguf(self.gguf, "qwen2"), "a", status=1))
        for changes, cause in [
            ({"model_type": "gpt2"}, '"gpt2"'),
            ({"num_attention_heads": 0}, "num_attention_heads"),
            ({"num_key_value_heads": 4}, "k_proj.weight does not fit"),
            ({"num_hidden_layers": 3}, "model.layers.2"),
            ({"rope_scaling": {"type": "yarn"}}, '"yarn"'),
            ({"tokenizer": {"pre_tokenizer": {"type": "Metaspace"}}}, "Metaspace"),
        ]:
            self.assertIn(cause, self.llama(write_folder(self.folder, **changes), "a", status=1))


if __name__ == "__main__":
    unittest.main()
