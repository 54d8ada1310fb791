"""The encoders themselves: SigLIP with and without torch, and a model of another architecture."""

import json

import numpy as np
import pytest

from tests.appearance.scenes import ROOM, embedded, photo, recording, shots
from tests.support import finish, values
from waylog.models.hub import model_folder
from waylog.models.image_embedding import DEFAULT_IMAGE_EMBEDDER

pytestmark = pytest.mark.models

TEXTS = ["a photo of red mug", "A Photo of the CAFÉ's 2 chairs!", "杯子", "a long text " * 40]
WITHOUT_TORCH = """
import json, sys
from waylog.models.image_embedding import ImageEmbedder
from waylog.models.siglip_text import SiglipText
model = ImageEmbedder(sys.argv[1])
size = len(model.embed_text("red mug"))
vectors = SiglipText(model.check_is_here()).embed_texts(sys.argv[2:]).tolist()
print(json.dumps([vectors, size, sorted({"torch", "transformers"} & set(sys.modules))]))
"""


def test_siglips_text_half_in_numpy_equals_that_of_transformers_and_imports_no_torch(local):
    from waylog.models.dual_encoder import DualEncoder

    model_folder(DEFAULT_IMAGE_EMBEDDER)
    process = local.start(DEFAULT_IMAGE_EMBEDDER, *TEXTS, program=("-c", WITHOUT_TORCH))
    expected = DualEncoder(DEFAULT_IMAGE_EMBEDDER).embed_texts(TEXTS)
    vectors, size, imported = finish(process)
    assert (size, imported) == (expected.shape[1], [])
    np.testing.assert_allclose(vectors, expected, atol=1e-3)


def tiny_clip(folder):
    """Random weights in CLIP's architecture, saved as the hub has them."""
    import torch
    import transformers
    from tokenizers import pre_tokenizers

    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer({token: n for n, token in enumerate(tokens)}, [])
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    transformers.CLIPProcessor(images, tokenizer).save_pretrained(folder)
    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    ids = {f"{kind}_token_id": getattr(tokenizer, f"{kind}_token_id") for kind in ("bos", "eos", "pad")}
    config = transformers.CLIPConfig(
        text_config={**small, **ids, "vocab_size": len(tokenizer)},
        vision_config={**small, "image_size": 32, "patch_size": 8},
        projection_dim=24,
    )
    torch.manual_seed(0)
    transformers.CLIPModel(config).save_pretrained(folder)
    return str(folder)


def test_a_clip_in_a_folder_goes_from_pixels_to_answers(local, memory, tmp_path, monkeypatch):
    """Random weights know no words, but like pictures still have like vectors."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    clip = tiny_clip(tmp_path / "clip")
    assert memory.ingest(recording(local, shots([1, 5], *ROOM)), image_embedder=clip).rejected == 0
    assert (values(memory, "labels")[0]["image_model"], embedded(memory)[0] > 2) == (clip, True)
    by_text = memory.find("box")
    assert ([box.label for box in by_text.objects[:2]], by_text.left_out) == (["box", "box"], None)
    for box in ROOM[1:]:
        by_picture = memory.find(image=photo(box.colour, box.shape))
        assert box.is_at([*by_picture.objects, *by_picture.similar][0].position)


@pytest.mark.drives
def test_siglip_finds_a_mug_in_a_real_kitchen_with_no_detector(local, memory, data):
    kitchen = data / "rooms/kitchen"
    frames = [
        frame | {"detections": [], **{name: str(kitchen / frame[name]) for name in ("image", "depth")}}
        for frame in map(json.loads, (kitchen / "frames.jsonl").read_text().splitlines()[:3])
    ]
    assert memory.ingest(local.file(frames), every=0, image_embedder=DEFAULT_IMAGE_EMBEDDER).rejected == 0
    inventory = json.loads((kitchen / "inventory.json").read_text())["objects"]
    [truth] = [thing["centre"] for thing in inventory if thing["name"] == "white mug"]
    results = memory.find("white mug")
    mug = [*results.objects, *results.similar][0]
    assert (mug.matched_by, mug.position) == ("appearance", pytest.approx(truth, abs=0.2))
    assert (memory.objects(), memory.find("giraffe").objects) == ([], [])
    assert memory.find(image=memory.crop(mug.id)).objects[0].position == pytest.approx(truth, abs=0.2)
