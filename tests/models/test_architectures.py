"""The property that defines each architecture, checked at random weights."""

import numpy as np
import pytest
import torch

from datamodules import Example, SplitDataModule, load_split
from datamodules.benchmarks.scan_language import meanings
from tests.helpers import small_split, smoke_config
from zoo.layers.autoregressive import Autoregressive
from zoo.layers.cache import Cache
from zoo.layers.dropout import Dropout
from zoo.models.cgps.lexicon import unmapped_target_words
from zoo.models.equivariant.group import Group, GroupConvolution
from zoo.models.evolved_transformer import DecoderCell, EncoderCell, EvolvedTransformer
from zoo.training.run import build_model


def fresh(name, split="scan_length", **settings):
    config = smoke_config(name, split, {f"model.{key}": v for key, v in settings.items()})
    return build_model(config, SplitDataModule(small_split())).eval()


def logits(model, source, target):
    return model(model.codec.encode([Example(source, target)]))[0]


def count(module):
    return sum(weight.numel() for weight in module.parameters())


@pytest.mark.parametrize(
    ("name", "settings", "reads_its_outputs"),
    [
        ("gru", {}, True),
        ("gru", {"es": False}, True),
        ("gru", {"et": False}, True),
        ("gru_dep", {}, False),
        ("lstm_attention", {}, True),
        ("lstm_attention", {"es": False}, False),
        ("cgps", {}, False),
        ("syntactic_attention", {}, False),
    ],
)
def test_dependence_on_previous_outputs(name, settings, reads_its_outputs):
    model = fresh(name, **settings)
    first, second = (logits(model, "jump twice", f"{act} I_JUMP") for act in ("I_JUMP", "I_RUN"))
    assert torch.equal(first, second) != reads_its_outputs


def test_et_alone_reaches_only_the_next_word():
    model = fresh("gru", es=False)
    first, second = (logits(model, "jump twice", f"{act} I_JUMP") for act in ("I_JUMP", "I_RUN"))
    assert (first != second).any(1).tolist() == [False, True, False]


def test_half_teacher_forcing_trains_both_ways():
    model = fresh("lstm", teacher_forcing=0.5)
    batch = model.codec.encode(small_split().train[-4:])
    assert len({round(model.loss(batch).item(), 5) for _ in range(20)}) == 2


@pytest.mark.parametrize("settings", [{}, {"cell": "gru", "et": True}])
def test_an_rnn_runs_free_as_its_decoder_does_word_by_word(settings):
    torch.manual_seed(0)
    model = fresh("lstm", layers=2, **settings).train()
    for weight in model.parameters():  # large enough that the words written vary
        torch.nn.init.normal_(weight, std=0.3)
    batch = model.codec.encode(small_split().train[::10])
    both = []
    for run in (type(model).free_running, Autoregressive.free_running):
        scores, _ = run(model, batch)
        both.append([scores, *torch.autograd.grad(scores.square().mean(), model.parameters())])
    assert both[0][0].argmax(-1).unique().numel() > 1
    torch.testing.assert_close(*both, atol=1e-4, rtol=1e-4)


def test_universal_steps_add_only_step_vectors():
    deep, shallow = (fresh("universal_transformer", decoder_layers=n) for n in (5, 2))
    assert count(deep) - count(shallow) == 3 * deep.config.width


def test_relative_encoder_ignores_absolute_position():
    model = fresh("relative_transformer")
    batch = model.codec.encode([Example("walk left twice", "I_WALK")])
    memory = model.encode(batch)["memory"]
    batch.source = torch.nn.functional.pad(batch.source, (3, 0))
    torch.testing.assert_close(model.encode(batch)["memory"][:, 3:], memory)
    batch.source = batch.source.flip(1)
    assert not torch.allclose(model.encode(batch)["memory"].flip(1)[:, 3:], memory, atol=1e-3)


def test_evolved_cells_have_the_published_shape():
    config = EvolvedTransformer.Config(width=128, heads=8, feed_forward=512)
    encoder, decoder = EncoderCell(config), DecoderCell(config)
    assert (count(encoder), count(decoder)) == (360_448, 474_944)
    block = encoder.convolve(torch.randn(1, 5, 128), torch.zeros(1, 1, 1, 5), Cache({}))
    assert block[..., :64].all() and not block[..., 64:].any()
    cache = Cache({"memory": torch.randn(1, 3, 128), "bias": torch.zeros(1, 1, 1, 3)})
    decoder(torch.randn(1, 1, 128), None, cache)
    assert {(1, 10, 128), (1, 6, 256)} <= {tuple(tensor.shape) for tensor in cache.state.values()}


def attention(model, source):
    state = {**model.encode(model.codec.encode([Example(source, "")])), "attention": None}
    model.decode(torch.full((1, 6), 2), state, 0)
    return state["attention"]


@pytest.mark.parametrize(
    ("name", "table"), [("cgps", "primitive"), ("syntactic_attention", "semantics")]
)
def test_meanings_do_not_steer_attention(name, table):
    model = fresh(name)
    before, output = attention(model, "jump left"), logits(model, "jump left", "I_JUMP")
    getattr(model, table).weight.data.normal_()
    assert torch.equal(attention(model, "jump left"), before)
    assert not torch.equal(logits(model, "jump left", "I_JUMP"), output)


def test_cgps_words_with_one_function_vector_are_interchangeable():
    model = fresh("cgps")
    assert not torch.equal(attention(model, "jump twice"), attention(model, "walk twice"))
    ids = model.codec.source.ids
    model.function.weight.data[ids["jump"]] = model.function.weight.data[ids["walk"]]
    assert torch.equal(attention(model, "jump twice"), attention(model, "walk twice"))


@pytest.mark.parametrize("part", ["primitive", "function"])
def test_each_part_of_the_entropy_regularization_has_its_own_switch(part):
    off = {f"{p}_{k}": 0.0 for p in ("primitive", "function") for k in ("noise", "penalty")}
    plain = fresh("cgps", **off).train()
    batch = plain.codec.encode([Example("jump twice", "I_JUMP I_JUMP")])
    assert plain.loss(batch) == plain.loss(batch)
    noisy = fresh("cgps", **{**off, f"{part}_noise": 1.0}).train()
    assert noisy.loss(batch) != noisy.loss(batch)
    assert noisy.eval().loss(batch) == plain.loss(batch)
    penalized = fresh("cgps", **{**off, f"{part}_penalty": 0.5})
    norm = getattr(plain, part)(batch.source).square().mean(-1).sum()
    torch.testing.assert_close(penalized.loss(batch), plain.loss(batch) + 0.5 * norm)


def test_cgps_has_the_same_gradient_when_finished_rows_leave():
    model = fresh("cgps", primitive_noise=0.0, function_noise=0.0)
    batch = model.codec.encode(
        [
            Example("jump twice", "I_JUMP I_JUMP"),
            Example("jump around left", " ".join(["I_TURN_LEFT I_JUMP"] * 4)),
            Example("jump twice and run twice", "I_JUMP I_JUMP I_RUN I_RUN"),
        ]
    )
    weights = list(model.parameters())
    whole, leaving = (
        torch.autograd.grad(model.train(mode).loss(batch), weights) for mode in (False, True)
    )
    torch.testing.assert_close(leaving, whole)
    assert torch.equal(model(batch)[0, -1], model(batch)[0, -2])  # its row had left


def test_cgps_without_separation_has_one_table():
    model = fresh("cgps", separate=False)
    assert model.primitive is model.function


def test_the_prefix_covers_outputs_that_no_input_word_maps_to():
    assert unmapped_target_words(load_split("scan_add_jump").train) == []
    people, verbs = ("M0", "M1", "M2"), {"sing": "music", "act": "film"}
    queries = [
        Example(f"did {person} {verb}", f"ASK {{ {person} {relation} }}")
        for person in people
        for verb, relation in verbs.items()
    ]
    for copies in range(1, 10_000, 1111):  # some sizes round a rate of 1 upwards
        assert unmapped_target_words(queries * copies) == ["ASK", "{", "}"]


def test_a_words_syntactic_vector_ignores_the_word():
    model = fresh("syntactic_attention")
    ids = model.codec.source.encode(["walk and jump left", "walk and run left"])
    first, second = model.surroundings(torch.nn.functional.pad(ids, (1, 0), value=2))
    assert (first != second).any(1).tolist() == [False, True, True, False, True, False]


def test_equivariance():
    model = fresh("equivariant")
    for weight in model.parameters():
        weight.data.normal_(std=0.3)
    before, after = "jump left and walk", "run right and look"  # both cycles advance by one
    acts = ["I_JUMP", "I_RUN", "I_WALK", "I_LOOK", "I_TURN_RIGHT", "I_TURN_LEFT"]
    ids = torch.tensor([model.codec.target.ids[act] for act in acts])
    original, moved = (logits(model, command, meanings()[command]) for command in (before, after))
    torch.testing.assert_close(moved[:, ids[[1, 2, 3, 0, 5, 4]]], original[:, ids])
    assert not torch.allclose(moved, original, atol=1e-3)
    assert "jump run walk look" in model.side_information


def test_a_group_convolution_over_the_trivial_group_is_linear():
    layer = GroupConvolution(Group([]), 3, 5)
    assert torch.equal(layer.dense()[0], layer.weight)


def test_meta_seq2seq_reads_its_support_set_in_any_order():
    model = fresh("meta_seq2seq", "scan_add_jump")
    support, outputs = model.assets["support"], []
    swapped = [["jump", "I_RUN"], ["run", "I_JUMP"], *support[2:]]
    for pairs in (support, support[::-1], swapped):
        model.support = model._encode_support(pairs)
        outputs.append(logits(model, "jump twice", "I_JUMP I_JUMP"))
    torch.testing.assert_close(outputs[0], outputs[1])
    assert not torch.equal(outputs[0], outputs[2])


def test_meta_seq2seq_translates_with_another_support_set():
    model = fresh("meta_seq2seq", "scan_add_jump")
    read = []
    model.output_encoder.register_forward_pre_hook(lambda _, given: read.append(given[0]))
    model.translate(["jump"], support=[("jump", "I_LOOK")])
    model.translate(["jump"])
    given, own = map(model.codec.target.decode, read)
    assert given == ["I_LOOK"] and own[0] == "I_JUMP"
    with pytest.raises(ValueError, match="'dax'"):
        model.translate(["jump"], support=[("dax", "I_LOOK")])


@pytest.mark.parametrize("split", ["scan_add_jump", "scan_around_right", "scan_length"])
def test_episodes_never_show_a_test_pair(split):
    data = SplitDataModule(split)
    model = build_model(smoke_config("meta_seq2seq", split), data)
    draw, test = model.training_data(data.train), {example[:2] for example in data.split.test}
    pairs = set()
    for seed in range(150):
        episode = draw(np.random.default_rng(seed))
        targets = model.codec.target.decode(episode.target)
        pairs |= set(zip(model.codec.source.decode(episode.source), targets, strict=True))
        if split == "scan_length":
            lengths = [len(target.split()) for target in targets]
            assert max(lengths[:100]) < 12 <= min(lengths[100:]) and max(lengths) <= 22
    assert not pairs & test
    reused = bool({source for source, _ in pairs} & {source for source, _ in test})
    assert reused == ("test ones included" in model.side_information) == (split != "scan_length")


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.25), torch.ones(20_001, 4)
    dropped = dropout(ones)
    # A column is always the same 16 bits of a random number.
    assert torch.allclose((dropped == 0).float().mean(0), torch.tensor(0.25), atol=0.015)
    assert torch.allclose(dropped.mean(0), torch.tensor(1.0), atol=0.02)
    assert torch.equal(dropout.eval()(ones), ones)
