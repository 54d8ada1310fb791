import pytest

from tests.cameras import tum
from tests.cameras.conftest import encoded
from tests.cameras.test_frames import PIXELS, shot
from tests.support import values
from waylog import WaylogError

DETR, SMOL = "facebook/detr-resnet-50", "HuggingFaceTB/SmolVLM-256M-Instruct"


def tiny_florence(folder):
    """Random weights in Florence-2's architecture, saved as the hub has them."""
    import torch
    import transformers
    from tokenizers import pre_tokenizers

    vocabulary = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = transformers.RobertaTokenizer(
        {token: n for n, token in enumerate(vocabulary)}, [], extra_special_tokens={"image_token": "<image>"}
    )
    tokenizer.add_tokens([f"<loc_{n}>" for n in range(1000)], special_tokens=True)
    images = transformers.CLIPImageProcessor(
        size={"height": 64, "width": 64}, do_center_crop=False, image_seq_length=5
    )
    tasks = {"pure_text": {}, "description_with_bboxes": {}}
    transformers.Florence2Processor(images, tokenizer, post_processor_config=tasks).save_pretrained(folder)
    sides = {
        f"{side}_{name}": n
        for side in ("encoder", "decoder")
        for name, n in (("layers", 1), ("attention_heads", 1), ("ffn_dim", 16))
    }
    config = transformers.Florence2Config(
        text_config={"model_type": "bart", "vocab_size": len(tokenizer), "d_model": 16, **sides},
        vision_config={
            "depths": [1] * 4,
            "embed_dim": [8] * 4,
            "num_heads": [1] * 4,
            "num_groups": [1] * 4,
            "projection_dim": 16,
        },
        image_token_id=tokenizer.image_token_id,
    )
    torch.manual_seed(0)
    transformers.Florence2ForConditionalGeneration(config).save_pretrained(folder)
    return tokenizer


@pytest.mark.models
def test_florence_is_loaded_run_and_parsed(local, memory, tmp_path, monkeypatch):
    """Its words are forced through the real `generate`, as random weights have nothing to say."""
    from transformers import Florence2ForConditionalGeneration

    tokenizer, generate = tiny_florence(tmp_path / "florence"), Florence2ForConditionalGeneration.generate
    scripts = [
        ["red box<loc_468><loc_416><loc_625><loc_625>wall<loc_0><loc_0><loc_999><loc_999>", ""],
        ["A red box on a pale wall.", "A wall."],
    ]

    def forced(self, **inputs):
        said = [tokenizer(text)["input_ids"] for text in scripts.pop(0)]
        return generate(
            self, **inputs, prefix_allowed_tokens_fn=lambda n, ids: said[n][len(ids) - 1 :][:1] or [1]
        )

    monkeypatch.setattr(Florence2ForConditionalGeneration, "generate", forced)
    monkeypatch.setattr("waylog.models.vision.FLORENCE", str(tmp_path / "florence"))
    (tmp_path / "red.png").write_bytes(encoded(PIXELS))
    assert memory.ingest(local.file([shot(0), shot(2)])).rejected == 0
    first, second = values(memory, "labels")
    assert [(each["text"], each["score"]) for each in first["labels"]] == [("red box", None), ("wall", None)]
    assert (first["labels"][0]["box"], second["labels"]) == (pytest.approx([30, 20, 40, 30], abs=1), [])
    assert [each.text for each in memory.captions().captions] == ["A red box on a pale wall.", "A wall."]

    with pytest.raises(WaylogError, match="Cannot load the model"):
        memory.ingest(local.file([shot(4)]), detector=tmp_path)


@pytest.mark.models
@pytest.mark.drives
def test_a_real_desk_goes_from_pixels_to_answers(place, data):
    memory = place.memory()
    assert memory.ingest(place.file(tum.desk(data)), every=8, detector=DETR, captioner=SMOL).rejected == 0
    keyboard = memory.find("keyboard").objects[0]
    assert keyboard.position_source == "measured"
    assert 0.6 < keyboard.position[2] < 1.0  # On the desk.
    assert memory.captions("desk").captions
