"""How `long` is layered, and what a run that fits too little says."""

from dataclasses import dataclass

import pytest

import zoo
from datamodules.errors import UserError
from tests.helpers import cli, smoke_config
from zoo.config import RunName, resolve
from zoo.config.presets import fuller_preset


def recipe(model, preset, split="scan_length"):
    return resolve(RunName(model, split, preset, 0)).recipe()


def test_long_changes_cpu_unless_it_is_based_on_paper():
    assert recipe("graph", "long") == recipe("graph", "cpu")
    assert recipe("srn", "long") == recipe("srn", "paper") != recipe("srn", "cpu")
    assert recipe("lstm", "long") == recipe("lstm", "paper") | {
        "data.batch_size": 4,
        "optimizer.lr": 0.002,
        "trainer.max_steps": 25000,
        "trainer.val_every": 2500,
    }
    assert recipe("gru", "long") == recipe("gru", "paper") | {"trainer.max_steps": 12500}
    assert recipe("nsen", "long", "cfq_mcd1")["trainer.max_steps"] == 20000


@pytest.mark.parametrize(
    ("model", "preset", "fuller"),
    [
        ("nsen", "cpu", "long"),
        ("nsen", "long", "paper"),
        ("t5_small", "cpu", "paper"),
        ("pointer", "cpu", None),
        ("nsen", "paper", None),
    ],
)
def test_the_next_preset(model, preset, fuller):
    assert fuller_preset(model, preset) == fuller


def test_a_run_that_fits_too_little_says_so(smoke_run, capsys):
    cli("train", "--out", smoke_run, "--resume")
    assert "under half of its validation set right" in capsys.readouterr().out
    cli("evaluate", "nsen-scan_length", "--test-sample", 8)
    assert "under half" not in capsys.readouterr().out


@pytest.mark.parametrize("frozen", [False, True])
def test_a_plain_config_gains_the_settings_of_the_search(frozen):
    class Mine(zoo.Autoregressive):
        @dataclass(frozen=frozen)
        class Config:
            extra_layers: int = 0
            dropout: float = 0.5

    config = smoke_config(zoo.registry.name_of(Mine), settings={"model.beam_size": 3}).model
    assert (config.extra_layers, config.dropout, config.beam_size) == (0, 0.5, 3)
    assert Mine.Config(2).extra_layers == 2
    with pytest.raises(UserError, match="beam_size"):
        Mine.Config(beam_size=0)
