"""Copy a Hub model into a folder, for llama.cpp's converter."""

import argparse
import json
import shutil
from pathlib import Path

from huggingface_hub import snapshot_download

POSITIONS = "model.vision_model.embeddings.position_embedding.weight"


def shrink_images(folder: Path, side: int) -> None:
    """Make a SmolVLM checkpoint see each picture as one tile of `side` pixels."""
    from safetensors.torch import load_file, save_file

    config = json.loads((folder / "config.json").read_text())
    vision = config["vision_config"]
    patches, step = vision["image_size"] // vision["patch_size"], vision["image_size"] // side
    weights = load_file(folder / "model.safetensors")
    # The positions that transformers gives the patches of a smaller picture.
    grid = weights[POSITIONS].unflatten(0, (patches, patches))
    weights[POSITIONS] = grid[::step, ::step].flatten(0, 1).contiguous()
    save_file(weights, folder / "smaller.safetensors")
    (folder / "smaller.safetensors").replace(folder / "model.safetensors")
    vision["image_size"] = side
    (folder / "config.json").write_text(json.dumps(config))

    path = folder / "preprocessor_config.json"
    sizes = {name: {"longest_edge": side} for name in ("size", "max_image_size")}
    path.write_text(json.dumps(json.loads(path.read_text()) | sizes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--image-side", type=int)
    arguments = parser.parse_args()
    cached = snapshot_download(arguments.model, allow_patterns=["*.json", "model.safetensors"])
    shutil.copytree(cached, arguments.folder, copy_function=shutil.copyfile)
    if arguments.image_side:
        shrink_images(arguments.folder, arguments.image_side)
