import pytorch_lightning as pl

import zoo
from datamodules import Split, SplitDataModule

NAMES = ["Ann", "Bo", "Cy", "Dee", "Eli", "Flo", "Gus", "Hal", "Ida", "Jo", "Kit", "Lou", "Max"]
NAMES += ["Ned", "Oz", "Pam", "Quin", "Rex", "Sal", "Tom"]
CITIES = ["Oslo", "Lima", "New York", "St. Louis", "São Paulo", "Rome", "Cape Town", "Kyiv", "Baku"]
COMMANDS = [
    *((f"Call {name}", f'call(contact="{name}")') for name in NAMES),
    *((f"Weather in {city}?", f'weather(city="{city}")') for city in CITIES),
    *((f"Wait {n} minutes", f"timer(amount={n}, unit=MIN)") for n in range(3, 40, 4)),
    *((f"Wait {n} seconds", f"timer(amount={n}, unit=SEC)") for n in range(2, 40, 4)),
]


def data_of(pairs):
    split = Split.from_pairs(train=pairs, dev=pairs[::5], test=pairs[::5])
    return SplitDataModule(split, validation="official_dev", epoch_steps=1000, sort_pool=1)


def fit(pairs, steps, model=None, **settings):
    pl.seed_everything(0, verbose=False)
    data = data_of(pairs)
    model = model or zoo.create("pointer", data, "smoke", **settings)
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    options = {"enable_checkpointing": False, "num_sanity_val_steps": 0, **quiet}
    pl.Trainer(max_steps=steps, accelerator="cpu", **options).fit(model, data)
    return model
