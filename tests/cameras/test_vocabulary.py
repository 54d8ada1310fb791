"""Detectors that take words. The real models are tiny and random, with their last tensors forced."""

import string

import pytest
from PIL import Image

from tests.cameras.conftest import encoded
from tests.cameras.test_frames import PIXELS, shot
from tests.support import values
from waylog import InvalidInputError, NotFoundError
from waylog.api.vocabulary import read_vocabulary
from waylog.models.vision import VisionModels
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import content_hash

LAYER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
WORDS = ("cup", "trash can", "café table")


@pytest.fixture
def recording(local, tmp_path):
    (tmp_path / "red.png").write_bytes(encoded(PIXELS))
    return local.file([shot(0), shot(2)])


def tiny_owl(folder, family):
    """Random weights in the architecture of Owlv2 or OwlViT, saved as the hub has them."""
    import transformers

    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    tokens = ["!", *letters, "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer({token: n for n, token in enumerate(tokens)}, [], pad_token="!")
    images = getattr(transformers, f"{family}ImageProcessor")(size={"height": 64, "width": 64})
    getattr(transformers, f"{family}Processor")(images, tokenizer).save_pretrained(folder)
    config = getattr(transformers, f"{family}Config")(
        text_config={**LAYER, "vocab_size": len(tokens)},
        vision_config={**LAYER, "image_size": 64, "patch_size": 16},
        projection_dim=16,
    )
    architecture = getattr(transformers, f"{family}ForObjectDetection")
    architecture(config).save_pretrained(folder)
    return architecture, tokenizer


def tiny_dino(folder):
    """The same for Grounding DINO, with room for 12 tokens. It knows BERT's separators by their ids."""
    import transformers

    known = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]", 1012: ".", 1029: "?"}
    known |= enumerate(["red", "box", "cup", "trash", "can", "tea", "##pot", "wall", "st", "bernard"], 200)
    tokenizer = transformers.BertTokenizer({known.get(n, f"[unused{n}]"): n for n in range(1030)})
    images = transformers.GroundingDinoImageProcessor(size={"shortest_edge": 96, "longest_edge": 128})
    transformers.GroundingDinoProcessor(images, tokenizer).save_pretrained(folder)
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(
            embed_dim=8, depths=[1] * 3, num_heads=[1] * 3, window_size=2, out_indices=[1, 2, 3]
        ),
        text_config={"model_type": "bert", **LAYER, "vocab_size": 1030},
        **{f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads")},
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
        d_model=32,
        num_queries=8,
        max_text_len=12,
    )
    transformers.GroundingDinoForObjectDetection(config).save_pretrained(folder)
    return transformers.GroundingDinoForObjectDetection, tokenizer


def force(monkeypatch, architecture, script):
    """Run the real `forward`, and then let it see nothing but what `script` writes into its outputs."""
    forward = architecture.forward

    def forced(self, **inputs):
        outputs = forward(self, **inputs)
        outputs.logits.clamp_(max=-9)
        script(inputs, outputs.logits, outputs.pred_boxes)
        return outputs

    monkeypatch.setattr(architecture, "forward", forced)


def shares(box, width, height):
    import torch

    left, top, right, bottom = box
    sides = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    return torch.tensor(sides) / torch.tensor([width, height] * 2)


def around_red(pixels):
    """The box around what is red in a model's input, as a perfect detector would give it."""
    rows, columns = (pixels[0] - pixels[1] > 1.4).nonzero().T.tolist()
    box = min(columns), min(rows), max(columns) + 1, max(rows) + 1
    return shares(box, pixels.shape[2], pixels.shape[1])


def seen(memory):
    return [
        [(label["text"], label["box"]) for label in event["labels"]] for event in values(memory, "labels")
    ]


@pytest.mark.models
@pytest.mark.parametrize("family", ["Owlv2", "OwlViT"])
def test_owl_puts_a_box_where_the_thing_is_in_a_picture_that_is_not_square(
    memory, recording, tmp_path, monkeypatch, family
):
    architecture, tokenizer = tiny_owl(folder := tmp_path / "owl", family)

    def script(inputs, logits, boxes):
        queries = [tokenizer.decode(ids, skip_special_tokens=True) for ids in inputs["input_ids"]]
        word = [query.strip("! ") for query in queries].index("red box")
        for n, pixels in enumerate(inputs["pixel_values"]):
            boxes[n, :2], logits[n, 0, word], logits[n, 1, 1 - word] = around_red(pixels), 0, -1  # A double.
            boxes[n, 2], logits[n, 2, word] = shares((0, 0, 9, 9), 64, 64), -2.5  # Too weak.
            if family == "Owlv2":
                boxes[n, 3], logits[n, 3, word] = shares((0, 50, 60, 64), 64, 64), 2  # In the padding.

    force(monkeypatch, architecture, script)
    assert (
        memory.ingest(recording, detector=folder, captioner="none", vocabulary="Red Box, cup").rejected == 0
    )
    assert seen(memory) == [[("Red Box", pytest.approx([30, 20, 40, 30], abs=1))]] * 2
    assert values(memory, "labels")[0]["labels"][0]["score"] == 0.5

    models = VisionModels(str(folder), "none", ["cup", "red box"])
    detector = models.detector(models.choose(None, None, has_detections=False).detector)
    [[*_, upright]] = detector.detect([Image.fromarray(PIXELS.transpose(1, 0, 2))])
    assert upright.box == pytest.approx([20, 30, 30, 40], abs=1)

    with pytest.raises(InvalidInputError, match="Give it a vocabulary"):
        memory.ingest(recording, detector=folder, captioner="none")
    with pytest.raises(InvalidInputError, match=r"1 to 14 tokens.*'cup box wall chair' has 15"):
        memory.ingest(recording, detector=folder, captioner="none", vocabulary="cup box wall chair")


@pytest.mark.models
def test_grounding_dino_gives_whole_words_of_a_vocabulary_too_long_for_one_prompt(
    memory, recording, tmp_path, monkeypatch
):
    (architecture, tokenizer), prompts = tiny_dino(folder := tmp_path / "dino"), []

    def script(inputs, logits, boxes):
        prompts.append(tokens := tokenizer.convert_ids_to_tokens(inputs["input_ids"][0]))
        for n, pixels in enumerate(inputs["pixel_values"]):
            boxes[n, 0], boxes[n, 1] = around_red(pixels), shares((-5, 0, 20, 60), 64, 48)
            for position, token in enumerate(tokens):
                logits[n, 0, position] = {"red": 1, "box": 2, "cup": -1, "tea": 0, "##pot": 0}.get(token, -9)
                logits[n, 1, position] = {"trash": 3, "can": -2, "wall": -1}.get(token, -9)

    force(monkeypatch, architecture, script)
    words = "St. Bernard, red box, red cup, teapot, trash can, wall"
    assert memory.ingest(recording, detector=folder, captioner="none", vocabulary=words).rejected == 0
    expected = [("red box", pytest.approx([30, 20, 40, 30], abs=1)), ("trash can", [0, 0, 20, 48])]
    assert seen(memory) == [expected] * 2
    assert {" ".join(tokens) for tokens in prompts} == {
        "[CLS] st bernard . red box . red cup . [SEP]",
        "[CLS] tea ##pot . trash can . wall . [SEP]",
    }
    with pytest.raises(InvalidInputError, match="1 to 9 tokens"):
        memory.ingest(recording, detector=folder, captioner="none", vocabulary="cup " * 10)


@pytest.mark.usefixtures("finder")
def test_a_vocabulary_travels_with_its_frames_and_another_makes_another_detector(memory, recording):
    for words in ("orb, toy", "orb, toy", ["ball"]):
        memory.ingest(recording, detector="owl", vocabulary=words)
    assert [frame["vocabulary"] for frame in values(memory, "frames")] == [["orb", "toy"]] * 2 + [
        ["ball"]
    ] * 2
    assert [labels[0][0] for labels in seen(memory)] == ["orb", "orb", "ball", "ball"]
    assert len({event["model"] for event in values(memory, "labels")}) == 2
    assert memory.perceive("again", detector="other").rejects == 0


def test_a_vocabulary_is_no_part_of_a_frames_content():
    plain, with_words = FrameCaptured(b"", time=0), FrameCaptured(b"", vocabulary=["cup"], time=0)
    assert content_hash(plain) == content_hash(with_words)


@pytest.mark.usefixtures("finder")
def test_the_environments_vocabulary_goes_with_its_detector(local, recording, tmp_path, monkeypatch):
    monkeypatch.setenv("WAYLOG_DETECTOR", "owl")
    monkeypatch.setenv("WAYLOG_VOCABULARY", str(tmp_path / "words.txt"))
    memory = local.memory()
    assert memory.objects() == []
    with pytest.raises(NotFoundError, match="no vocabulary file"):
        memory.ingest(recording)
    (tmp_path / "words.txt").write_text("orb\n")
    memory.append({**shot(9, tmp_path / "red.png"), "vocabulary": ["not from JSON"]})
    memory.ingest(recording, detector="other")
    assert [labels[0][0] for labels in seen(memory)] == ["orb", "red ball", "red ball"]


@pytest.mark.usefixtures("finder")
@pytest.mark.parametrize(
    ("options", "cause"),
    [({"detector": "owl"}, "Give it a vocabulary"), ({"vocabulary": "cup"}, "takes no vocabulary")],
)
def test_a_detector_and_a_vocabulary_that_do_not_suit_are_refused_at_once(memory, recording, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.ingest(recording, **options)
    with pytest.raises(InvalidInputError, match=cause):
        memory.run(**options)
    assert values(memory, "frames") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "cup\r\ntrash can\r\n\r\ncafé table\r\nCup",
        "# Kitchen\n- cup  # Any kind.\n- trash_can\n3. café\xa0table\n",
        'cup;"trash can";café table;;\n',
        '[\n  "cup",\n  "trash can",\n  "café table"\n]',
        "cup. trash can . café table.",
    ],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "words").write_bytes(text.encode(encoding))
    assert read_vocabulary(path) == read_vocabulary(str(path)) == WORDS


def test_what_is_no_vocabulary_is_refused(tmp_path):
    (tmp_path / "words.docx").write_bytes(b"PK\x03\x04\x00\x00")
    for given, cause in [
        (" , ", "not 0"),
        ([f"thing {n}" for n in range(2001)], "not 2,001"),
        ("x" * 5000, "at most 100 characters"),
        (["cup", 3], "unlike 3"),
        ("cup, ???", "unlike '"),
        (tmp_path, "Cannot read"),
        (tmp_path / "words.docx", "plain text"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            read_vocabulary(given)
    with pytest.raises(NotFoundError, match=r"wrods\.txt"):
        read_vocabulary("wrods.txt")
