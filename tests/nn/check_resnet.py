"""Compares the logits of examples/resnet with PyTorch's, for the published weights of ResNet-50.

It needs torch, transformers and pillow, and downloads 100 MB, so it is no part of scripts/test.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download
from PIL import Image
from transformers import ConvNextImageProcessor, ResNetForImageClassification

TOLERANCE = 1e-3


def tenon_logits(program, folder, image, device):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "logits.npy"
        if isinstance(image, np.ndarray):
            np.save(Path(scratch) / "input.npy", image)
            image = Path(scratch) / "input.npy"
        subprocess.run([program, folder, image, "--device", device, "--logits", output], check=True)
        return np.load(output)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="a JPEG or PNG")
    parser.add_argument("--folder", help="of microsoft/resnet-50; downloaded by default")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    given = parser.parse_args()
    folder = given.folder or snapshot_download("microsoft/resnet-50", allow_patterns=["*.json", "model.safetensors"])
    program = given.build / "examples" / "resnet"

    processor = ConvNextImageProcessor.from_pretrained(folder)
    x = processor(Image.open(given.image).convert("RGB"), return_tensors="pt").pixel_values
    with torch.inference_mode():
        expected = ResNetForImageClassification.from_pretrained(folder).eval()(x).logits.numpy()

    difference = np.abs(tenon_logits(program, folder, x.numpy(), given.device) - expected).max()
    print(f"from the same tensor, logits differ by {difference:.1e} at most; the limit is {TOLERANCE:.0e}")
    # Decoders and resamplers differ in a pixel's last bit, so from the file only the verdict must agree.
    from_file = tenon_logits(program, folder, given.image, given.device)
    print(f"from the file, by {np.abs(from_file - expected).max():.1e}")
    print(f"the best class is {from_file.argmax()}, and PyTorch's is {expected.argmax()}")
    return int(not (difference <= TOLERANCE and from_file.argmax() == expected.argmax()))


if __name__ == "__main__":
    sys.exit(main())
