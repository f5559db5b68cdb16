"""JSON and calls: valid, in the schema, and with values that are read."""

import json
import random
from datetime import date, timedelta

import pytest
import torch

import zoo
from datamodules import Example, Split
from datamodules.marks import NO_PARSE
from datamodules.notations import NOTATIONS
from tests.models.pointer.fitting import NAMES, data_of, fit
from zoo.bench import pointer as bench
from zoo.cli import main
from zoo.config import RunName, resolve

ROOMS = ["hall", "cellar", "kitchen", "office", "porch", "study"]
THINGS = ["milk", "eggs", "rye bread", "tea", "soap", "rice", "olive oil", "figs", "salt", "jam"]
WORDS = [
    "we",
    "won",
    "the",
    "game",
    "see",
    "you",
    "soon",
    "at",
    "home",
    "is",
    "a",
    "door",
    "code",
    "all",
    "set",
    "bring",
    "keys",
    "late",
]


def call(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def examples():
    chance = random.Random(0)
    for number, name in enumerate(NAMES):
        room, state = chance.choice(ROOMS), ("on", "off")[number % 2]
        amount, hour = chance.randint(2, 90) * 100, chance.randint(1, 11)
        body = " ".join(chance.sample(WORDS, chance.randint(2, 6)))
        items, ahead = chance.sample(THINGS, 1 + number % 3), number % 2
        yield f"turn {state} the {room} light", call("light", room=room, state=state)
        yield f"set the {room} to {hour + 10} degrees", call("heat", room=room, degrees=hour + 10)
        yield f"send {amount:,} dollars to {name}", call("pay", amount=amount, who=name)
        yield f"text {name} saying {body}", call("text", who=name, body=body)
        yield f"wake me at {hour}:15", call("alarm", time=f"{hour:02}:15")
        yield f"cancel my {hour} am alarm", "null"
        yield f"buy {' and '.join(items)}", call("buy", items=items)
        said = f"meet {name} {('today', 'tomorrow')[ahead]}"
        yield said, call("meet", who=name, day=f"2019-03-0{1 + ahead}")
    yield "set the hall to twenty degrees", call("heat", room="hall", degrees=20)


PAIRS = list(examples())
SETTINGS = {"recombined_share": 0.5, "dropout": 0.2, "beam": 6}


@pytest.fixture(scope="module")
def assistant():
    return fit(PAIRS, 250, **SETTINGS)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("set the office to 7 degrees", call("heat", room="office", degrees=7)),
        ("set the cellar to -5 degrees", call("heat", room="cellar", degrees=-5)),
        ("set the hall to 17,5 degrees", call("heat", room="hall", degrees=17.5)),
        ("wake me at 6:35", call("alarm", time="06:35")),
        ("wake me at half past seven", call("alarm", time="07:30")),
        ("Turn On The Hall Light", call("light", room="hall", state="on")),
        ("send 20 dollars to Marek.", call("pay", amount=20, who="Marek")),
        ("send 12.50 dollars to Hugo", call("pay", amount=12.5, who="Hugo")),
        ("send 125,000 dollars to Marek", call("pay", amount=125000, who="Marek")),
        (r"text Vera saying open C:\temp", call("text", who="Vera", body=r"open C:\temp")),
        (
            'text Vera saying the code is "violet"',
            call("text", who="Vera", body='the code is "violet"'),
        ),
        ("buy plums and tea and ink", call("buy", items=["plums", "tea", "ink"])),
    ],
)
def test_values_are_read_and_escaped(assistant, text, target):
    assert assistant.translate([text]) == [target]


def test_every_candidate_is_valid_and_keeps_to_what_training_showed(assistant):
    chance, words = random.Random(0), " ".join(source for source, _ in PAIRS[:16]).split()
    words += ['"', "\\", "{", "明", "😀", "sideways"]
    texts = [" ".join(chance.choices(words, k=chance.randint(1, 8))) for _ in range(60)]
    seen = [json.loads(target) for _, target in PAIRS if target != "null"]
    types = {(c["name"], k, isinstance(v, str)) for c in seen for k, v in c["arguments"].items()}
    calls = [json.loads(own.text) for row in assistant.parse(texts) for own in row]
    assert len(calls) > len(texts)
    for own in calls:
        assert {(own["name"], k, isinstance(v, str)) for k, v in own["arguments"].items()} <= types
        assert own["arguments"].get("state", "on") in ("on", "off")


def test_it_refuses_and_says_why(assistant, tmp_path, capsys):
    texts = ["xkcdv plomb", "cancel my 7 am alarm", "wake me at"]
    assert assistant.parse(texts[:2]) == [[], []]
    assistant.save(tmp_path / "m.ckpt")
    main(["predict", str(tmp_path / "m.ckpt"), "--json", *texts[:2]])
    strange, declined = map(json.loads, capsys.readouterr().out.splitlines())
    assert "out of scope" in strange["reason"] and "no call" in declined["reason"]
    assert strange["output"] is declined["output"] is None
    assert not any("alarm" in own.text for own in assistant.parse(texts[2:])[0])


def test_the_benchmark_counts_a_refusal_as_wrong_and_unsure(assistant):
    test = [*PAIRS[:3], ("xkcdv plomb", PAIRS[0][1])]
    found = bench.answers(assistant, Split.from_pairs(PAIRS, test=test), ["plomb", PAIRS[0][0]])
    assert [*found.values()] == [75, 100, 100, 25, 50]
    assert bench.speed(assistant, ["plomb"] * 5).keys() == {"parse_ms"}


def test_no_answer_is_right_only_where_the_target_has_no_call():
    is_correct = Split.from_pairs(PAIRS).is_correct
    assert is_correct(NO_PARSE, "null") and is_correct("None", "null")
    assert not is_correct(NO_PARSE, PAIRS[0][1]) and not is_correct(PAIRS[0][1], "null")
    assert not NOTATIONS["words"].same(NO_PARSE, "none")


def test_only_ones_own_data_is_refused_or_validated_on_its_dev_file():
    benchmark = resolve(RunName("pointer", "geoquery_nqg_tmcd", "cpu", 0))
    assert not benchmark.model.refusal_rate and benchmark.data.validation == "held_out"
    settings = {"wandb.mode": "disabled", "trainer.progress": False, "trainer.max_steps": 1}
    for dev, kind in ((PAIRS[:7], "official_dev"), ([], "held_out")):
        split = Split.from_pairs(PAIRS, PAIRS[:2], dev)
        record = zoo.train("pointer", split, preset="smoke", out=kind, settings=settings)
        assert record.validation == kind and (record.val_examples == 7) == bool(dev)


def test_steps_follow_the_data_unless_they_are_given():
    run = RunName("pointer", "geoquery_nqg_tmcd", "cpu", 0)
    steps = [resolve(run).trainer_for(pairs).max_steps for pairs in (50, 2000, 10**5)]
    assert steps[0] == 600 < steps[1] < steps[2] < 10**4
    assert resolve(run, {"trainer.max_steps": 900}).trainer_for(50).max_steps == 900


def test_tomorrow_is_after_the_pairs_day_in_scoring_and_after_today_in_use(assistant, tmp_path):
    def day(outputs):
        return json.loads(outputs[0])["arguments"]["day"]

    texts = ["meet Uma tomorrow"]
    assert day(assistant.best_outputs(texts)) == "2019-03-02"
    days = [date.today(), date.fromisoformat(day(assistant.translate(texts))), date.today()]
    assert days[1] - timedelta(1) in days
    assistant.save(tmp_path / "m.ckpt")
    assert day(zoo.load(tmp_path / "m.ckpt", today="2031-12-31").translate(texts)) == "2032-01-01"


def test_explain_names_the_words_behind_a_value(assistant):
    assert 'read from "half past seven" as clock' in assistant.explain("wake me at half past seven")


@pytest.mark.parametrize(
    "form",
    [
        '{{"intent":"call","who":"{0}"}}',
        '{{"arguments": {{"who": "{0}"}}, "name": "call"}}',
        '[{{"type": "function", "function": {{"name": "call", "arguments": {{"who": "{0}"}}}}}}]',
        "remind(task=call('{0}'), loud=True)",
    ],
)
def test_outputs_have_the_targets_style(form):
    model = fit([(f"Call {name}", form.format(name)) for name in NAMES], 30, **SETTINGS)
    assert model.translate(["Call Daruel"]) == [form.format("Daruel")]


def tool(name, required=(), **properties):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


FEW = [pair for pair in PAIRS if '"heat"' in pair[1]]
ROOM = {"type": "string", "enum": [*ROOMS, "attic"]}
HEAT = tool("heat", ["degrees"], room=ROOM, degrees={"type": "integer", "maximum": 30})


def test_a_schema_file_adds_and_forbids(tmp_path):
    tools = [HEAT, tool("vent", ["open"], open={"type": "boolean"})]
    (schema := tmp_path / "tools.json").write_text(json.dumps(tools))
    fit(FEW, 40, schema=str(schema), **SETTINGS).save(tmp_path / "m.ckpt")
    schema.unlink()
    model = zoo.load(tmp_path / "m.ckpt", margin=1000, beam=30, refusal_rate=0)
    assert model.translate(["set the Attic to 9 degrees"]) == [
        call("heat", room="attic", degrees=9)
    ]
    assert zoo.load(tmp_path / "m.ckpt").parse(["set the lift to 9 degrees"]) == [[]]
    rows = model.parse(
        [f"set the {r} to {n} degrees" for r, n in (("lift", 9), ("hall", 9.5), ("hall", 31))], 30
    )
    calls = [json.loads(own.text) for row in rows for own in row]
    assert {own["name"] for own in calls} == {"heat", "vent"}
    for arguments in (own["arguments"] for own in calls if own["name"] == "heat"):
        assert arguments["degrees"] == 9 and arguments.get("room") != "lift"


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("[{", "cannot be read as JSON"),
        ("{}", "must hold a list of tools"),
        ('[{"type": "function"}]', "tool 1 of .* needs a name"),
        (json.dumps([tool("heat", room={"type": "text"})]), "the parameters of heat"),
        (json.dumps([tool("heat", room={"$ref": "https://example.org/x"})]), "does not define"),
        (json.dumps([tool("vent")]), "breaks model.schema: it has no tool 'heat'"),
        (json.dumps([tool("heat", room=ROOM)]), "breaks model.schema: .*'degrees'"),
    ],
)
def test_a_bad_schema_is_refused(tmp_path, tools, message):
    (schema := tmp_path / "tools.json").write_text(tools)
    with pytest.raises(ValueError, match=message):
        fit(FEW, 1, schema=str(schema))


def test_fine_tuning_keeps_the_old_functions_and_learns_new_ones(assistant, tmp_path):
    assistant.save(tmp_path / "m.ckpt")
    more = [(f"ring {name}", call("ring", who=name)) for name in NAMES] + PAIRS[:16]
    with pytest.raises(ValueError, match=r"no weights for 'ring'.*--init"):
        fit(more, 1, zoo.load(tmp_path / "m.ckpt").train())
    start = {"init": str(tmp_path / "m.ckpt")}
    grown = zoo.create("pointer", data_of(more), "smoke", trainer=start, **SETTINGS).eval()
    assert grown.parser.outputs(["wake me at 6:35"], None)[0][0][0] == call("alarm", time="06:35")
    assert fit(more, 40, grown.train()).translate(["ring Uma"]) == [call("ring", who="Uma")]


@pytest.mark.parametrize("pairs", [PAIRS[:16], FEW])
def test_every_weight_that_learns_gets_a_gradient_as_ddp_demands(pairs):
    model = fit(pairs, 1).train()
    with torch.autocast("cpu"):
        model.loss(model.codec.encode([Example(*pairs[0])])).backward()
        assert model.parse([pairs[0][0]])[0]
    assert all(weight.grad is not None for weight in model.parameters() if weight.requires_grad)


def test_a_target_that_nests_too_deeply_is_left_out():
    deep = ("Call " * 5, "(" * 490 + "1" + ")" * 490)
    model = fit([*((f"Call {name}", f'call(who="{name}")') for name in NAMES), deep], 2)
    assert model.parser.language.schema.longest < 10


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
