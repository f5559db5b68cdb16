"""The pretrained encoder: its pieces, its weights in a checkpoint, and its sense of scope."""

import copy
from unittest import mock

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

import zoo
from datamodules.marks import is_answer
from tests.models.pointer.fitting import COMMANDS, data_of, fit
from zoo.models.pointer import encoder, pieces, scope
from zoo.models.pointer.encoder import Adapted
from zoo.models.pointer.words import split


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizerFast

    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    folder = tmp_path_factory.mktemp("encoder")
    BertTokenizerFast(vocab={p: n for n, p in enumerate(pieces)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 40}
    config = BertConfig(vocab_size=len(pieces), num_hidden_layers=2, num_attention_heads=2, **sizes)
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("decoder", ["aligned", "typed"])
@pytest.mark.parametrize("rank", [0, 4, None])
def test_a_checkpoint_holds_its_encoder(tiny_encoder, tmp_path, rank, decoder):
    (link := tmp_path / "encoder").symlink_to(tiny_encoder)
    model = fit(COMMANDS, 20, encoder=str(link), encoder_rank=rank, decoder=decoder)
    changes = [layer.up for layer in model.modules() if isinstance(layer, Adapted)]
    is_adapted = rank or (rank is None and decoder == "aligned")
    assert len(changes) == (12 if is_adapted else 0) and all(change.any() for change in changes)
    assert model.side_information.startswith(f"pre-training ({link})")
    model.save(tmp_path / "m.ckpt")
    link.unlink()
    texts = ["Call Uma", "Call " + "Wolfeschlegelstein " * 3]  # more than one window
    assert zoo.load(tmp_path / "m.ckpt").parse(texts) == model.parse(texts)
    model.config.refusal_rate = 0  # or both could agree by refusing
    outputs = zoo.load(tmp_path / "m.ckpt", refusal_rate=0).translate(texts)
    assert outputs == model.translate(texts) and is_answer(outputs[0]) and "(" in outputs[1]


def test_an_input_unlike_the_training_ones_is_refused_unless_that_is_turned_off(tiny_encoder):
    model = fit(COMMANDS, 20, encoder=str(tiny_encoder))
    # The tiny encoder is random, so an input is made strange by moving training's vectors away.
    vectors, *rest = model.assets["scope"]
    assert len(vectors) == len(COMMANDS) and model.parse(["Call Ann"])[0]
    model.assets["scope"] = (-vectors, *rest)
    assert model.parse(["Call Ann"]) == [[]] and "out of scope" in model.why_refused("Call Ann")
    model.config.refusal_rate = 0
    assert model.parse(["Call Ann"])[0]


def test_a_missing_encoder_names_the_way_out(tmp_path):
    with pytest.raises(ValueError, match=r"--model\.encoder null"):
        zoo.create("pointer", data_of(COMMANDS), "smoke", encoder=str(tmp_path))


@pytest.mark.parametrize(
    ("splitter", "text", "covered"),
    [
        (
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            "call me at 9",
            [(n, n) for n in (1, 2, 3, 4)],
        ),
        (pre_tokenizers.Metaspace(), "提醒我 打电话", [(1, 3), (4, 6)]),
    ],
)
def test_the_encoder_gets_the_pieces_that_it_was_trained_on(splitter, text, covered):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitter
    trainer = trainers.BpeTrainer(special_tokens=["<s>", "</s>"], show_progress=False)
    tokenizer.train_from_iterator([text], trainer)
    tokenizer.post_processor = processors.BertProcessing(("</s>", 1), ("<s>", 0))
    [[window]] = pieces.whole(tokenizer, [split(text)])
    assert [piece.id for piece in window] == tokenizer.encode(text).ids
    end = len(split(text)) + 1
    assert [piece[1:] for piece in window] == [(0, 0), *covered, (end, end)]


def test_every_word_of_a_long_input_has_a_vector(tiny_encoder):
    description = encoder.describe(str(tiny_encoder), ["call"])
    reader = encoder.PretrainedEncoder(description, str(tiny_encoder), 0).eval()
    short, long = split("Call Uma"), split("Wolfeschlegelstein " * 9)
    vectors = reader([long, short])
    assert vectors[0].norm(dim=-1).all()
    torch.testing.assert_close(vectors[1, :4], reader([short])[0], atol=1e-5, rtol=0)


@pytest.mark.needs_hub
def test_a_language_in_latin_letters_gets_the_multilingual_encoder():
    assert encoder.choose([source for source, _ in COMMANDS]) == encoder.ENGLISH
    assert encoder.choose(["Schalte das Licht im Bad ein", "weck mich"]) == encoder.MULTILINGUAL


def test_the_encoder_can_read_the_inputs_script(tiny_encoder):
    assert encoder.choose(["给 Ann 打电话"]) == encoder.MULTILINGUAL
    with pytest.raises(ValueError, match=r"does not know 4 of the 7 pieces.*multilingual"):
        encoder.describe(str(tiny_encoder), ["给 Ann 打电话"])


@pytest.mark.parametrize("rank", [0, 4, None])
def test_the_layout_for_predicting_follows_the_weights(tiny_encoder, rank):
    description = encoder.describe(str(tiny_encoder), ["call"])
    reader, other = (encoder.PretrainedEncoder(description, str(tiny_encoder), rank) for _ in "ab")
    sentences = [split("Call Uma"), split("Wait 12 minutes and call Bo")]

    def moved(module):
        for weight in module.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        return module

    def check():
        with torch.no_grad():
            laid_out = reader(sentences)
        assert bool(reader._laid_out) == torch.backends.mkldnn.is_available()
        with torch.no_grad(), mock.patch.object(encoder.LaidOut, "suits", return_value=False):
            torch.testing.assert_close(
                laid_out, copy.deepcopy(reader)(sentences), atol=1e-4, rtol=0
            )

    torch.manual_seed(0)
    moved(reader).eval()
    check()
    reader.train()(sentences)
    moved(reader).eval()
    check()
    reader.load_state_dict(moved(other).state_dict())
    check()


def test_only_a_doubtful_input_is_read_by_the_second_encoder():
    class Reader:
        rank = None

        def __init__(self):
            self.asked = []

        def sentence_vectors(self, sentences, encoded=None):
            self.asked += sentences
            return torch.tensor([[1.0, 0.0] if s == "near" else [0.0, 1.0] for s in sentences])

    angles = torch.linspace(-0.3, 0.3, 30)
    known = torch.stack([angles.cos(), angles.sin()], 1).repeat(1, 2) / 2**0.5
    readers = [Reader(), Reader()]
    near, far = scope.Scope.of(known, []).strangeness(["near", "far"], {}, readers, 0.02)
    assert not near and "out of scope" in far and readers[1].asked == ["far"]
