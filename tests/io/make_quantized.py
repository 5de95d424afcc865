"""Writes quantized.gguf and quantized.safetensors, with gguf 0.19.0 and ml_dtypes as the references.

The first holds seeded blocks of each format, and metadata of each type. The second holds what the references unpack
those to, every FP8 value, and floats with what the references make of them in Q8_0 and Q4_0.
"""

import json
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np

HERE = Path(__file__).parent
Type = gguf.GGMLQuantizationType
# Where a block's f16 scales start. They are drawn as floats, so that they are finite.
SCALES = {"Q8_0": [0], "Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2]}
SCALES |= {"Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}
rng = np.random.default_rng(1)
expected = {}

writer = gguf.GGUFWriter(HERE / "quantized.gguf", "test")
writer.add_custom_alignment(64)
writer.add_int8("i8", -3)
writer.add_uint64("u64", 2**64 - 1)
writer.add_float32("f32", 0.5)
writer.add_bool("bool", True)
writer.add_array("numbers", [1, -2, 3])
writer.add_array("strings", ["é", "", "a\0b"])
for name, places in SCALES.items():
    size = gguf.GGML_QUANT_SIZES[Type[name]][1]
    blocks = rng.integers(0, 256, (2, 2, size), np.uint8)
    for place in places:
        blocks[..., place : place + 2] = rng.normal(0, 0.01, (2, 2, 1)).astype("<f2").view(np.uint8)
    writer.add_tensor(name, blocks.reshape(2, -1), raw_dtype=Type[name])
    expected[name] = ("F32", gguf.dequantize(blocks.reshape(2, -1), Type[name]))
writer.add_tensor("Q2_K", np.zeros((1, 84), np.uint8), raw_dtype=Type.Q2_K)
writer.add_tensor("F16", np.arange(24, dtype=np.float16).reshape(2, 3, 4))
writer.add_tensor("BF16", np.arange(6).astype(ml_dtypes.bfloat16).view(np.uint8), raw_dtype=Type.BF16)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

for name, dtype in {"F8_E4M3": ml_dtypes.float8_e4m3fn, "F8_E5M2": ml_dtypes.float8_e5m2}.items():
    codes = np.arange(256, dtype=np.uint8).reshape(16, 16)
    expected[f"packed {name}"] = (name, codes)
    expected[name] = ("F32", codes.view(dtype).astype(np.float32))

floats = rng.normal(0, 1, (4, 64)).astype(np.float32)
floats[0, :32] = 0
floats[0, 32:] = np.r_[127, np.arange(-15, 16) + 0.5]  # halves, at a scale of 1
floats[1, :2] = -9, 9  # a tie for the largest magnitude
expected["floats"] = ("F32", floats)
for name in "Q8_0", "Q4_0":
    expected[f"rounded {name}"] = ("F32", gguf.dequantize(gguf.quantize(floats, Type[name]), Type[name]))

header, data = {}, b""
for name, (dtype, array) in expected.items():
    header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
    data += array.tobytes()
text = json.dumps(header).encode()
(HERE / "quantized.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
