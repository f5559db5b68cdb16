import random

import pytest
import torch

import zoo
from datamodules import Example
from tests.models.pointer.fitting import COMMANDS, NAMES, data_of, fit
from zoo.models.pointer.aligned.language import Language
from zoo.models.pointer.aligned.notation import Role
from zoo.models.pointer.aligned.recombination import recombine
from zoo.models.pointer.encoder import Adapted
from zoo.models.pointer.model import Pointer
from zoo.models.pointer.words import join, split

RELATIONS = {"mother": "MUM", "boss": "CHIEF", "friend": "PAL"}
PEOPLE = {"me": "SELF", "you": "OTHER", "nobody": "NIL"}


def kinship(*words):
    *relations, person = words
    opened = "".join(f"{RELATIONS[word]} ( " for word in relations)
    return f"who is {' of '.join(words)}", f"ask ( {opened}{PEOPLE[person]}{' )' * len(words)}"


KINSHIP = [kinship(r, person) for r in RELATIONS for person in PEOPLE]
KINSHIP += [kinship(person) for person in PEOPLE] + [kinship("boss", "friend", "me")]


@pytest.fixture(scope="module")
def assistant():
    return fit(COMMANDS, 100, recombined_share=0.3, decoder="aligned", refusal_rate=0)


@pytest.mark.parametrize(
    "text",
    ["Call O'Brien at 9:15pm!", "给小明打电话", "प्रिया को कॉल करो", "โทรหาสมชาย 😀", 'a "b" (c)'],
)
def test_words_join_back_into_their_text(text):
    assert join(split(text)) == text


def test_marks_stay_with_their_letters_and_unspaced_scripts_split():
    assert [word.text for word in split("प्रिया को 小明 9pm")] == [
        "प्रिया",
        "को",
        "小",
        "明",
        "9",
        "pm",
    ]


@pytest.mark.parametrize(
    "source, target",
    [
        ("Call {}.", lambda name: f'call(contact="{name}")'),
        ("Call {}.", lambda name: f"call ( '{name.lower()}' )"),
        ("Call {}.", lambda name: f"(call (string {name.upper()}))"),
        ("Call {}.", lambda name: f"[IN:CALL Call [SL:WHO {name} ] . ]"),
        ("Call {}.", lambda name: f'{{"intent": "call", "who": ["{name}"]}}'),
        ("给{}打电话", lambda name: f"SELECT phone FROM t WHERE t.name = '{name}';"),
    ],
)
def test_copies_are_spelled_as_the_training_targets_spell_them(source, target):
    language = Language.induce([(source.format(name), target(name)) for name in NAMES])
    for name in ("Siobhan", "Zoë Ng"):
        pair = language.pair(source.format(name), target(name))
        copied = [pair.words[t.position - 1].text for t in pair.tokens if t.role == Role.COPY]
        assert name in " ".join(copied) and not language.transitions.unwritable(pair)
        assert language.write(pair) == target(name)


def inflected(count):
    """Pairs in which each of `count` verbs is met once, and its target has no ending."""
    verbs = [f"{a}{b}rk" for a in "bcdfghjl" for b in "aeiou"][:count]
    return [
        (f"{name} {verb}ed the TV", f"{verb} ( agent = {name} , theme = tv )")
        for verb, name in zip(verbs, NAMES * 2, strict=False)
    ]


def test_a_word_met_once_is_copied_as_its_stem_in_a_new_place(tmp_path):
    passives = [
        (f"the TV was {source.split()[1]} by Ann", f"{target.split()[0]} ( theme = tv , by = Ann )")
        for source, target in inflected(20)
    ]
    fit(inflected(40) + passives, 60, decoder="aligned").save(tmp_path / "m.ckpt")
    outputs = zoo.load(tmp_path / "m.ckpt").translate(["the TV was lurked by Ann"])
    assert outputs == ["lurk ( theme = tv , by = Ann )"]


def test_a_few_inflected_words_stay_symbols():
    assert Language.induce(inflected(40)).notation.stems["barked"] == "bark"
    assert not Language.induce(inflected(10)).notation.stems


def test_recombined_pairs_are_new_deeper_and_mean_what_they_say():
    language = Language.induce(KINSHIP)
    made = recombine([language.pair(*pair) for pair in KINSHIP], 100, False, seed=0)
    depths = set()
    for pair in made:
        words = [word.text for word in pair.words if word.text in RELATIONS | PEOPLE]
        assert language.write(pair) == kinship(*words)[1]
        assert join(pair.words) not in dict(KINSHIP)
        depths.add(len(words))
    assert len(made) == 100 and max(depths) > 3


def test_it_nests_deeper_than_training_did():
    sources, targets = zip(
        kinship("mother", "boss", "friend", "you"),
        kinship("friend", "mother", "mother", "nobody"),
        strict=True,
    )
    assert fit(KINSHIP, 80, recombined_share=0.5).translate(sources) == list(targets)


def test_it_copies_what_training_never_showed(assistant):
    assert assistant.translate(["Call Siobhan", "Weather in Île Rousse?", "Wait 712 seconds"]) == [
        'call(contact="Siobhan")',
        'weather(city="Île Rousse")',
        "timer(amount=712, unit=SEC)",
    ]
    assert 'copied from word 2, "Siobhan"' in assistant.explain("Call Siobhan")


def test_every_answer_is_well_formed_whatever_the_input(assistant):
    chance, words = random.Random(0), ["Call", "Wait", "in", '"', "(", ")", ",", "7", "明", "😀"]
    texts = [" ".join(chance.choices(words, k=chance.randint(1, 6))) for _ in range(60)]
    outputs = [c.text for candidates in assistant.parse(texts) for c in candidates]
    assert len(outputs) >= len(texts)
    for output in outputs:
        outside = "".join(output.split('"')[::2])
        assert output.count('"') % 2 == 0 and outside.count("(") == outside.count(")") > 0


def test_it_is_less_sure_of_nonsense(assistant):
    plain, nonsense = assistant.parse(["Call Ann", "purple 9 of, the"])
    assert plain[0].confidence > 0.9 > nonsense[0].confidence


def test_long_texts_are_refused(assistant):
    with pytest.raises(ValueError, match="at most 400 words and marks; input 1 has 401"):
        assistant.translate(["明" * 401])
    with pytest.raises(ValueError, match="training text that begins"):
        zoo.create("pointer", data_of([*COMMANDS, ("a", "b," * 501)]), "smoke")


def test_new_symbols_need_init_and_old_ones_keep_their_weights(assistant, tmp_path):
    assistant.save(tmp_path / "m.ckpt")
    more = [(f"Text {name}", f'text(contact="{name}")') for name in NAMES] + COMMANDS
    with pytest.raises(ValueError, match=r"no weights for 'text\('.*--init"):
        fit(more, 1, zoo.load(tmp_path / "m.ckpt").train())
    grown = zoo.create(
        "pointer",
        data_of(more),
        "smoke",
        decoder="aligned",
        trainer={"init": str(tmp_path / "m.ckpt")},
    )
    assert grown.parser.parse(["Call Uma"])[0][0].text == 'call(contact="Uma")'
    assert fit(more, 40, grown).translate(["Text Uma"]) == ['text(contact="Uma")']


def test_an_adapted_layer_trains_on_nearly_what_it_predicts():
    torch.manual_seed(0)
    layer, x = Adapted(torch.nn.Linear(8, 5).requires_grad_(False), 2), torch.randn(3, 4, 8)
    torch.nn.init.normal_(layer.up, std=0.3)
    exact = layer.frozen(x) + x @ layer.down @ layer.up
    torch.testing.assert_close(layer.eval()(x), exact)
    torch.testing.assert_close(layer.train()(x), exact, atol=0.03, rtol=0)


def test_it_suits_real_sentences_and_not_a_closed_vocabulary():
    assert Pointer.suits([Example(*pair) for pair in COMMANDS])
    assert not Pointer.suits([Example(*pair) for pair in KINSHIP])


def test_a_symbol_that_every_pair_has_is_still_linked_to_its_word():
    pairs = [(f"{word} of e0", f"{symbol} ( e0 )") for word, symbol in RELATIONS.items()]
    pairs += [
        (f"the {a} of {source}", f"{RELATIONS[a]} ( {target} )")
        for a in RELATIONS
        for source, target in pairs
    ]
    tokens = Language.induce(pairs).pair("boss of e0", "CHIEF ( e0 )").tokens
    assert [token.position for token in tokens if token.text == "e0"] == [3]


def test_a_label_that_never_followed_itself_costs_more_there():
    pairs = [(f"call {name}", f"[CALL call [WHO {name} ] ]") for name in NAMES]
    pairs += [(f"add {n} {n + 1}", f"[ADD add [N {n} ] [N {n + 1} ] ]") for n in range(9)]
    habits = Language.induce(pairs).habits
    assert habits.repeat_cost("[WHO") < habits.repeat_cost("[N") == 0


def test_a_transcripts_phrases_move_between_parents():
    pairs = [(f"call {name}", f"[CALL call [WHO {name} ] ]") for name in NAMES[:10]]
    pairs += [(f"text {name}", f"[TEXT text [WHO {name} ] ]") for name in NAMES[10:]]
    language = Language.induce(pairs)
    made = recombine([language.pair(*pair) for pair in pairs], 200, True, 0)
    assert "[TEXT text [WHO Ann ] ]" in {language.write(pair) for pair in made}


def test_one_word_that_stays_glued_is_an_exception_and_two_are_a_rule():
    def spaced(*glued):
        pairs = [(f"add 2{m} {n}", f"[ADD add 2 {m} {n} ]") for m in "+-?" for n in NAMES[:4]]
        language = Language.induce(pairs + [(f"add {w}", f"[ADD add {w} ]") for w in glued])
        return language.write(language.pair("add 5kg 7th", "[ADD add 5 kg 7 th ]"))

    assert spaced("4th", "6th") == "[ADD add 5 kg 7th ]"
    assert spaced("4th", "2nd") == "[ADD add 5kg 7th ]"


@pytest.mark.parametrize(
    "targets", [["if a:\n    call(a)"], [f"call('a  {n}')" for n in range(len(COMMANDS))]]
)
def test_targets_with_layout_are_refused_before_training(targets):
    with pytest.raises(ValueError, match="cannot write the training target"):
        fit([*COMMANDS, *(("Call a", target) for target in targets)], 1)
